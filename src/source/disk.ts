import { closeSync, fstatSync, lstatSync, openSync, readlinkSync, readSync, type Stats } from "node:fs";
import { BaseforkError, hasErrno } from "../protocol/errors.ts";
import { isFileOrLink } from "../protocol/file-tree.ts";
import { displayPath, fileMode, pathOnDisk, type RawPath, readNoFollow } from "../protocol/manifest.ts";
import type { SourceFile } from "./source.ts";
import { settlesAt } from "./stamp.ts";

const chunkBytes = 1 << 18;

/** One short look at the files under a root. No link is followed, whether it ends a path or stands for a folder. */
export class DiskView {
  readonly #root: string;
  readonly #folders = new Map<string, number | undefined>();

  constructor(root: string) {
    this.#root = root;
  }

  stat(path: RawPath): Stats | undefined {
    return this.parentsSettleAt(path) === undefined ? undefined : this.#lstat(path);
  }

  /** When the last change to any folder above `path` settles; undefined unless they all are real folders. */
  parentsSettleAt(path: RawPath): number | undefined {
    const folder = path.slice(0, Math.max(0, path.lastIndexOf("/"))) as RawPath;
    if (this.#folders.has(folder)) return this.#folders.get(folder);
    const above = folder === "" ? 0 : this.parentsSettleAt(folder);
    const stats = above === undefined ? undefined : this.#lstat(folder);
    const time = stats?.isDirectory() ? Math.max(above ?? 0, settlesAt(stats)) : undefined;
    this.#folders.set(folder, time);
    return time;
  }

  /** Undefined unless `path` is a regular file or a link. `stats` describes what was opened. */
  open(path: RawPath): (SourceFile & { stats: Stats }) | undefined {
    const found = this.stat(path);
    if (!found || !isFileOrLink(found)) return undefined;
    return unlessVanished(path, () => {
      const onDisk = pathOnDisk(this.#root, path);
      if (found.isSymbolicLink()) return { mode: "link", stats: found, content: [readlinkSync(onDisk, "buffer")] };
      const file = openSync(onDisk, readNoFollow);
      const stats = fstatSync(file);
      if (stats.isFile()) return { mode: fileMode(stats), stats, content: chunks(path, file, stats.size) };
      closeSync(file);
      return undefined;
    });
  }

  #lstat(path: RawPath) {
    return unlessVanished(path, () => lstatSync(pathOnDisk(this.#root, path), { throwIfNoEntry: false }));
  }
}

/** The result of `read`, or undefined if `path` is gone. Any other failure is `source_unreadable`. */
export function unlessVanished<Result>(path: RawPath, read: () => Result): Result | undefined {
  try {
    return read();
  } catch (cause) {
    if (hasErrno(cause, "ENOENT", "ENOTDIR", "ELOOP")) return undefined;
    const reason = hasErrno(cause, "EACCES", "EPERM") ? "permission denied" : (cause as Error).message;
    throw new BaseforkError("source_unreadable", `Can't read ${displayPath(path) || "the project"}: ${reason}.`, {
      hint: "Make it readable, or add it to `exclude` in the profile.",
      cause,
    });
  }
}

/** Not a generator, which would leave the file open after a `return` that comes before the first `next`. */
function chunks(path: RawPath, file: number, expectedBytes: number): IterableIterator<Buffer> {
  let open = true;
  let position = 0;
  const close = (): IteratorResult<Buffer> => {
    if (open) closeSync(file);
    open = false;
    return { done: true, value: undefined };
  };
  return {
    [Symbol.iterator]() {
      return this;
    },
    return: close,
    next() {
      if (!open) return close();
      const chunk = Buffer.allocUnsafe(Math.min(chunkBytes, Math.max(Math.abs(expectedBytes - position), 64)));
      let size: number | undefined;
      try {
        size = unlessVanished(path, () => readSync(file, chunk));
      } finally {
        if (!size) close();
      }
      position += size ?? 0;
      return size ? { done: false, value: chunk.subarray(0, size) } : close();
    },
  };
}
