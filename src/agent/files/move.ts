import { lstatSync, renameSync, type Stats } from "node:fs";
import { chmod, chown, link, mkdir, rm, rmdir } from "node:fs/promises";
import type { Requests } from "../../protocol/calls.ts";
import { BaseforkError, hasErrno } from "../../protocol/errors.ts";
import { under, walk } from "../../protocol/walk.ts";
import type { Call } from "../call.ts";
import { noteChange } from "../freshness/file-calls.ts";
import { badPath, locate, locateExisting } from "../workspace/paths.ts";
import { makeParents } from "../workspace/place.ts";
import { stagingPath } from "../workspace/staging.ts";
import { onDisk } from "../workspace/tree.ts";

/** A link stands for itself, even with a slash after it, so that its target is never moved or removed instead. */
const itself = (path: string) => path.replace(/(?<=[^/])\/+$/, "");

function locateEntry(path: string) {
  const entry = locateExisting(itself(path), { follow: false });
  if (entry.inside === "") throw badPath(path, "is the workspace itself", "Name something inside it.");
  return entry;
}

export async function moveFile({ from, to, overwrite }: Requests["moveFile"], call: Call) {
  const source = locateEntry(from);
  const moveHere = (path: Buffer) => {
    const { inside, stats } = locate(itself(to), { follow: false });
    if (inside.startsWith(`${source.inside}/`)) throw badPath(to, `is inside ${from}`, "Choose a place outside it.");
    const hasFolder = stats?.isDirectory() || source.stats.isDirectory();
    if (stats && (hasFolder || !overwrite)) {
      throw new BaseforkError("already_exists", `${to} already exists.`, {
        hint: hasFolder ? "Give the whole new path, or remove it first." : "Pass `overwrite` to replace it.",
      });
    }
    makeParents(inside);
    renameSync(path, onDisk(inside));
    noteChange("added", inside);
    noteChange("removed", source.inside);
  };
  try {
    moveHere(onDisk(source.inside));
  } catch (error) {
    if (!hasErrno(error, "EXDEV")) throw error;
    // Overlayfs may refuse to rename a folder from a lower layer. The original stays whole until its twin is in place.
    const twin = Buffer.from(stagingPath());
    try {
      await linkTree(onDisk(source.inside), twin, call.signal);
      moveHere(twin);
    } finally {
      await rm(twin, { recursive: true, force: true });
    }
    await rm(onDisk(source.inside), { recursive: true });
  }
  return {};
}

async function linkTree(from: Buffer, to: Buffer, signal: AbortSignal): Promise<void> {
  const makeFolder = async (path: Buffer, { uid, gid, mode }: Stats) => {
    await mkdir(path);
    await chown(path, uid, gid);
    await chmod(path, mode);
  };
  await makeFolder(to, lstatSync(from));
  for (const { path, stats } of walk(from)) {
    signal.throwIfAborted();
    await (stats.isDirectory() ? makeFolder(under(to, path), stats) : link(under(from, path), under(to, path)));
  }
}

export async function removeFile({ path, recursive }: Requests["removeFile"]) {
  const { inside, stats } = locateEntry(path);
  try {
    await (stats.isDirectory() && !recursive ? rmdir(onDisk(inside)) : rm(onDisk(inside), { recursive }));
  } catch (error) {
    if (recursive || !hasErrno(error, "ENOTEMPTY")) throw error;
    throw badPath(path, "is a folder that is not empty", "Pass `recursive` to remove it with all that it holds.");
  }
  noteChange("removed", inside);
  return {};
}
