import * as fs from "node:fs";
import { parentsOf } from "../../protocol/file-tree.ts";
import { agentVariables, layout } from "../../protocol/layout.ts";
import type { RawPath } from "../../protocol/manifest.ts";
import { onDisk, WorkspaceTree } from "./tree.ts";

/* The steps of a commit. Each may be repeated, from wherever it was cut off. */

const inPlaceBytes = 1 << 20;

/** A rename can't cross mounts, even two of one filesystem. */
const wholeRoot = Buffer.from(process.env[agentVariables.wholeRoot] ?? "");
const onOneMount = (path: Buffer) => Buffer.concat([wholeRoot, path]);

/** Makes the missing folders above `path`, owned by the sandbox's user. */
export function makeParents(path: RawPath, tree = new WorkspaceTree()): void {
  for (const parent of parentsOf(path)) {
    if (tree.isFolder(parent)) continue;
    fs.mkdirSync(onDisk(parent));
    fs.chownSync(onDisk(parent), layout.user.uid, layout.user.gid);
  }
}

/** For a commit that was cut off: a kill between the two steps of `makeParents` leaves an empty folder that is root's. */
export function finishParents(paths: readonly RawPath[]): void {
  const tree = new WorkspaceTree();
  for (const parent of new Set(paths.flatMap(parentsOf))) {
    if (!tree.isFolder(parent) || tree.stat(parent)?.uid !== 0 || fs.readdirSync(onDisk(parent)).length > 0) continue;
    fs.chownSync(onDisk(parent), layout.user.uid, layout.user.gid);
  }
}

/** Puts what is staged at `path`, with the current time, over whatever is in its way. */
export function place(staged: Buffer, path: RawPath, tree: WorkspaceTree): void {
  const source = fs.lstatSync(staged, { throwIfNoEntry: false });
  if (!source) return;
  const obstacle = tree.obstacle(path);
  if (obstacle) fs.unlinkSync(onDisk(obstacle));
  const target = onDisk(path);
  const found = tree.stat(path);
  if (!found) makeParents(path, tree);
  else if (found.isDirectory() && !source.isDirectory()) fs.rmSync(target, { recursive: true });
  else if (overwrite(staged, source, target, found)) {
    fs.unlinkSync(staged);
    return;
  }
  const now = new Date();
  fs.lutimesSync(staged, now, now);
  fs.renameSync(onOneMount(staged), onOneMount(target));
}

/** A watcher that follows an inode, as `node --watch` does, goes deaf when a file is renamed over the one it watches. */
function overwrite(staged: Buffer, source: fs.Stats, target: Buffer, found: fs.Stats): boolean {
  const isSmall = Math.max(found.size, source.size) <= inPlaceBytes;
  if (!source.isFile() || !found.isFile() || found.nlink > 1 || !isSmall) return false;
  let file: number | undefined;
  try {
    file = fs.openSync(target, fs.constants.O_WRONLY | fs.constants.O_NOFOLLOW | fs.constants.O_NONBLOCK);
    fs.writeFileSync(file, fs.readFileSync(staged));
    if (source.size < found.size) fs.ftruncateSync(file, source.size);
    if (found.mode !== source.mode) fs.fchmodSync(file, source.mode & 0o777);
    return true;
  } catch {
    // It is a running program, or the disk is full. A rename works in both cases.
    return false;
  } finally {
    if (file !== undefined) fs.closeSync(file);
  }
}
