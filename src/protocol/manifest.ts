import type { Hash } from "node:crypto";
import { closeSync, constants, openSync, readlinkSync, readSync, type Stats } from "node:fs";

/**
 * A path relative to a project's root, with one character for each byte (latin1), so that a name which isn't UTF-8
 * survives strings and JSON.
 */
export type RawPath = string & { readonly brand: "RawPath" };

export const toRawPath = (text: string) => Buffer.from(text).toString("latin1") as RawPath;

export const displayPath = (path: RawPath) => Buffer.from(path, "latin1").toString();

/** Without the invisible characters that HFS+ on macOS passes over when it compares names. */
export const withoutIgnorable = (path: string) =>
  path.replace(/\xe2\x80[\x8c-\x8f\xaa-\xae]|\xe2\x81[\xaa-\xaf]|\xef\xbb\xbf/g, "");

/** A path from an agent or a client must fit a disk, stay below its root, and keep out of what Git would take for `.git`. */
export const isPlainPath = (path: string) =>
  !/(^|\/)(\.{0,2}|\.git[. ]*|git~1)(\/|$)|\0|[^\0-\xff]/i.test(withoutIgnorable(path)) &&
  !/(^|\/)[^/]{256}/.test(path);

/** What to hand to `node:fs` for `path` under `root`. */
export const pathOnDisk = (root: string, path: RawPath) => Buffer.from(`${toRawPath(root)}/${path}`, "latin1");

/** A file's permission bits in octal, or `link` for a symbolic link. */
export type FileMode = string;

/** `<mode>:<SHA-256 of the bytes, or of a link's text>`. Two files with one id are interchangeable. */
export type FileId = `${FileMode}:${string}`;

/** A tree of files. Folders are implied by the paths. */
export type Manifest = ReadonlyMap<RawPath, FileId>;

/** Bounds the memory of a manifest that is being received. Paths are far shorter than this on average. */
export const mostManifestBytes = (mostFiles: number) => mostFiles * 400 + 1_000_000;

export const fileMode = (stats: Stats): FileMode =>
  stats.isSymbolicLink() ? "link" : (stats.mode & 0o777).toString(8);

// Loaded on first use: it would add milliseconds to every start of the agent and of the CLI.
export const contentHash = (): Hash => process.getBuiltinModule("node:crypto").createHash("sha256");

export const fileId = (mode: FileMode, content: Hash): FileId => `${mode}:${content.digest("base64url")}`;

export const hashIn = (id: FileId) => id.slice(id.indexOf(":") + 1);

/** Flags for a path that may have become a link, or a pipe on which `open` would wait for ever. */
export const readNoFollow = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

const readBuffer = Buffer.allocUnsafeSlow(1 << 18);

/** The id of the regular file or link that `stats` (from `lstat`) describes. A link is never followed. */
export function readFileId(path: Buffer, stats: Stats): FileId {
  const content = contentHash();
  if (stats.isSymbolicLink()) return fileId("link", content.update(readlinkSync(path, "buffer")));
  const file = openSync(path, readNoFollow);
  try {
    for (let size = readSync(file, readBuffer); size > 0; size = readSync(file, readBuffer)) {
      content.update(readBuffer.subarray(0, size));
    }
  } finally {
    closeSync(file);
  }
  return fileId(fileMode(stats), content);
}
