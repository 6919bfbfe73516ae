import { lstatSync, readlinkSync, type Stats } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { BaseforkError } from "../../protocol/errors.ts";
import { layout } from "../../protocol/layout.ts";
import { displayPath, type RawPath, toRawPath } from "../../protocol/manifest.ts";
import { unlessGone } from "../../protocol/walk.ts";
import { WorkspaceTree } from "./tree.ts";

const root = layout.workspace;
const mostLinks = 40;
const longest = { name: 255, path: 4000 };

export const escapes = (path: string) =>
  new BaseforkError("path_escapes", `Path escapes the project: ${path}`, {
    hint: `Use a path under ${root}, with no link that leads out of it.`,
  });

export const badPath = (path: string, reason: string, hint: string) =>
  new BaseforkError("invalid_argument", `${path} ${reason}.`, { hint });

export const missing = (what: string, path: string) =>
  new BaseforkError("not_found", `There is no ${what} ${path}.`, { hint: `Paths are relative to ${root}.` });

/** Refuses what Linux would, which it only finds out once the folders above exist. */
export function checkName(path: string): void {
  const isLong = path.length > longest.path || path.split("/").some((name) => name.length > longest.name);
  if (!isLong && !path.includes("\0")) return;
  const hint = `A name has at most ${longest.name} bytes and no NUL, and a path at most ${longest.path} bytes.`;
  throw badPath(displayPath(path as RawPath), "is not a valid name", hint);
}

/**
 * Where a user's `path` leads, relative to the workspace and with its links resolved, and what is there, if anything.
 * Throws if that is outside. With `follow` off, a link at the very end stands for itself.
 */
export function locate(path: string, { follow = true } = {}): { inside: RawPath; stats: Stats | undefined } {
  let resolved = isAbsolute(path) ? "/" : root;
  let links = 0;
  const parts = toRawPath(path).split("/");
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    resolved = join(resolved, part);
    checkName(resolved);
    const onDisk = Buffer.from(resolved, "latin1");
    if (!follow && parts.length === 0) break;
    if (!unlessGone(() => lstatSync(onDisk, { throwIfNoEntry: false }))?.isSymbolicLink()) continue;
    if (++links > mostLinks) throw badPath(path, "leads into a loop of links", "Remove one of them.");
    const target = readlinkSync(onDisk, "latin1");
    resolved = isAbsolute(target) ? "/" : dirname(resolved);
    parts.unshift(...target.split("/"));
  }
  if (resolved !== root && !resolved.startsWith(`${root}/`)) throw escapes(path);
  const inside = relative(root, resolved) as RawPath;
  const tree = new WorkspaceTree();
  if (tree.obstacle(inside)) throw badPath(path, "lies under a file, not a folder", "Check the path's folders.");
  return { inside, stats: tree.stat(inside) };
}

/** Like `locate`, for something that must exist. */
export function locateExisting(path: string, options?: { follow: boolean }) {
  const { inside, stats } = locate(path, options);
  if (!stats) throw missing("file or folder", path);
  return { inside, stats };
}

/** Like `locate`, for a regular file, or the place for a new one. */
export function locateFile(path: string) {
  const { inside, stats } = locate(path);
  if (stats ? stats.isFile() : !path.endsWith("/")) return { inside, stats };
  const reason = !stats || stats.isDirectory() ? "is a folder" : "is a device, socket or pipe";
  throw badPath(path, reason, "Give the path of a regular file.");
}

export function locateFolder(path: string): RawPath {
  const { inside, stats } = locateExisting(path);
  if (!stats.isDirectory()) throw badPath(path, "is not a folder", "Give the path of a folder.");
  return inside;
}
