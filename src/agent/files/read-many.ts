import type { Requests } from "../../protocol/calls.ts";
import { copyFrames, isGitName } from "../../protocol/copy.ts";
import type { CopySummary } from "../../protocol/file-replies.ts";
import { batched, fileFrames } from "../../protocol/file-stream.ts";
import { isFileOrLink } from "../../protocol/file-tree.ts";
import { frameJson } from "../../protocol/frames.ts";
import { displayPath, type RawPath } from "../../protocol/manifest.ts";
import { joinRaw } from "../../protocol/walk.ts";
import type { Call } from "../call.ts";
import { escapes, locate, locateExisting } from "../workspace/paths.ts";
import { onDisk, WorkspaceTree } from "../workspace/tree.ts";

async function sendAll(frames: Iterable<Buffer>, call: Call): Promise<void> {
  for (const batch of batched(frames)) {
    await call.send(batch);
    call.signal.throwIfAborted();
  }
}

export async function readPaths({ root = "." }: Requests["readPaths"], call: Call) {
  const folder = locate(root).inside;
  const paths: RawPath[] = [];
  for await (const frame of call.frames) paths.push(...(frameJson(frame) as RawPath[]));

  function* frames() {
    for (const path of paths) {
      if (path.split("/").includes("..")) throw escapes(displayPath(path));
      const inside = joinRaw(folder, path);
      const stats = new WorkspaceTree().stat(inside);
      if (stats && isFileOrLink(stats)) yield* fileFrames(onDisk(inside), path, stats.isSymbolicLink());
    }
  }
  await sendAll(frames(), call);
  return {};
}

export async function copyOut({ source }: Requests["copyOut"], call: Call): Promise<CopySummary> {
  const top = onDisk(locateExisting(source, { follow: false }).inside);
  const summary: CopySummary = { files: 0, bytes: 0, skipped: [] };
  await sendAll(copyFrames(top, summary, isGitName), call);
  return summary;
}
