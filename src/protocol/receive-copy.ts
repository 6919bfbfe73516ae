import * as fs from "node:fs";
import { checkReplaceable } from "./copy.ts";
import { decodeFiles, type FileHeader, malformed, type StreamedFile } from "./file-stream.ts";
import type { Frame } from "./frames.ts";
import { displayPath, type RawPath } from "./manifest.ts";
import { joinRaw, under } from "./walk.ts";

interface Receiver {
  /** Sees each header before anything is written for it, and may refuse it. */
  admit(header: FileHeader): void;
  owner?: { uid: number; gid: number };
}

/**
 * Builds a copy, whose sender is not trusted, at the new path `staged`. No path leaves it or passes through a link.
 * Returns the modes that its folders are yet to get, outermost first, since a mode may shut the receiver out.
 */
export async function stageCopy(frames: AsyncIterable<Frame>, staged: Buffer, { admit, owner }: Receiver) {
  const folderModes = new Map<RawPath, number>();
  const seen = new Set<RawPath>();
  for await (const file of decodeFiles(frames)) {
    const { path } = file;
    const slash = path.lastIndexOf("/");
    const isPlain = slash !== 0 && !path.includes("\0") && !/^\.{0,2}$/.test(path.slice(slash + 1));
    const parent = path.slice(0, Math.max(slash, 0)) as RawPath;
    if (seen.size === 0 ? path !== "" : !isPlain || !folderModes.has(parent) || seen.has(path)) {
      throw malformed(`${JSON.stringify(displayPath(path))} has no place in the copy`);
    }
    seen.add(path);
    admit(file);
    if (file.folder) folderModes.set(path, Number.parseInt(file.mode, 8));
    const created = under(staged, path);
    await create(created, file);
    if (owner) fs.lchownSync(created, owner.uid, owner.gid);
  }
  if (seen.size === 0) throw malformed("it is empty");
  return folderModes;
}

/** Each of these fails if the path is taken, so nothing is ever written through a link. */
async function create(path: Buffer, { folder, mode, content }: StreamedFile): Promise<void> {
  if (folder) return void fs.mkdirSync(path, 0o700);
  if (mode === "link") {
    const pieces: Buffer[] = [];
    for await (const bytes of content) pieces.push(bytes);
    return fs.symlinkSync(Buffer.concat(pieces), path);
  }
  const file = fs.openSync(path, "wx", 0o600);
  try {
    for await (const bytes of content) fs.writeFileSync(file, bytes);
    fs.fchmodSync(file, Number.parseInt(mode, 8));
  } finally {
    fs.closeSync(file);
  }
}

/**
 * The paths to rename from `staged` to `target`. It goes into the real folders that are there already, and takes those
 * out of `folderModes`. Throws if anything is in the way.
 */
export function planMerge(staged: Buffer, target: Buffer, folderModes: Map<RawPath, number>): RawPath[] {
  const plan = (path: RawPath): RawPath[] => {
    const there = under(target, path);
    const found = fs.lstatSync(there, { throwIfNoEntry: false });
    checkReplaceable(there.toString(), found, folderModes.has(path));
    if (!found?.isDirectory()) return [path];
    fs.accessSync(there, fs.constants.W_OK);
    folderModes.delete(path);
    return fs.readdirSync(under(staged, path), "latin1").flatMap((name) => plan(joinRaw(path, name)));
  };
  return plan("" as RawPath);
}

export function setFolderModes(top: Buffer, folderModes: Map<RawPath, number>): void {
  for (const [path, mode] of [...folderModes].reverse()) fs.chmodSync(under(top, path), mode);
}
