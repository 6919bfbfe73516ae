import { FileTree } from "../../protocol/file-tree.ts";
import { layout } from "../../protocol/layout.ts";
import { pathOnDisk, type RawPath } from "../../protocol/manifest.ts";

export const onDisk = (path: RawPath) => pathOnDisk(layout.workspace, path);

export class WorkspaceTree extends FileTree {
  constructor() {
    super(layout.workspace);
  }
}
