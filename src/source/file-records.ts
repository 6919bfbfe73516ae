import type { Stats } from "node:fs";
import { isFileOrLink } from "../protocol/file-tree.ts";
import { contentHash, type FileId, fileId, type RawPath } from "../protocol/manifest.ts";
import type { DiskView } from "./disk.ts";
import { inSlices } from "./slices.ts";
import { type Stamp, sameStamp, settlesAt, settlesForGitAt } from "./stamp.ts";

/** What is known of one version of a file. It holds for as long as the file keeps this stamp. */
export interface FileRecord extends Stamp {
  id: FileId | undefined;
  isLfsPointer: boolean | undefined;
  /** An index that holds this same stamp. While Git finds the file as that index has it, the file is unchanged. */
  indexVersion: symbol | undefined;
}

/** Git's word that, from the time `at` on, it found the files of these indexes as they have them, but for `changed`. */
export interface GitWitness {
  readonly at: number;
  readonly changedByIndex: Map<symbol, ReadonlySet<RawPath>>;
}

/** The records of the files under one root. */
export class FileRecords {
  readonly #records = new Map<RawPath, FileRecord>();

  get size() {
    return this.#records.size;
  }

  /** The record of a file that the witness shows to be unchanged, at no cost in system calls. */
  vouchedFor(path: RawPath, witness: GitWitness | undefined): FileRecord | undefined {
    const record = this.#records.get(path);
    const changed = record?.indexVersion && witness?.changedByIndex.get(record.indexVersion);
    return changed && !changed.has(path) ? record : undefined;
  }

  /** The record for a fresh `lstat`; undefined unless that found a regular file or a link. */
  update(path: RawPath, stats: Stats | undefined): FileRecord | undefined {
    if (!stats || !isFileOrLink(stats)) return undefined;
    const known = this.#records.get(path);
    if (known && sameStamp(known, stats)) return known;
    const { dev, ino, mode, size, mtimeMs, ctimeMs } = stats;
    const record = {
      dev,
      ino,
      mode,
      size,
      mtimeMs,
      ctimeMs,
      id: undefined,
      isLfsPointer: undefined,
      indexVersion: undefined,
    };
    this.#records.set(path, record);
    return record;
  }

  /** Forgets files that are no longer listed, once there are enough of them to be worth a pass. */
  async prune(listed: ReadonlySet<RawPath>) {
    if (this.size <= listed.size * 1.25) return;
    await inSlices(this.#records.keys(), (path) => listed.has(path) || this.#records.delete(path));
  }
}

/**
 * Lets Git watch a file of this index from now on, if that is certain to show every change. Git must have found it
 * unchanged, have seen this very file (no folder above it moved since), and the second of its ctime must have ended.
 */
export function entrustToGit(disk: DiskView, path: RawPath, record: FileRecord, index: symbol, witness: GitWitness) {
  const unchanged = witness.changedByIndex.get(index)?.has(path) === false;
  const settled = Math.max(settlesForGitAt(record), disk.parentsSettleAt(path) ?? Infinity) < witness.at;
  if (unchanged && settled) record.indexVersion = index;
}

/** Reads a file for its id, which `record` keeps if no later change could go unseen. Undefined if it has vanished. */
export async function readId(disk: DiskView, path: RawPath, record: FileRecord): Promise<FileId | undefined> {
  const settled = settlesAt(record) < Date.now();
  const file = disk.open(path);
  if (!file) return undefined;
  const hash = contentHash();
  await inSlices(file.content, (chunk) => hash.update(chunk));
  const id = fileId(file.mode, hash);
  if (settled && sameStamp(record, file.stats)) record.id = id;
  return id;
}

const pointerStart = "version https://git-lfs.github.com/spec/v1\noid sha256:";

/** Whether the file is the stand-in that Git LFS leaves for content that wasn't downloaded. */
export function isLfsPointer(disk: DiskView, path: RawPath, record: FileRecord): boolean {
  // Only the digits of its last line, "size N", vary a pointer's length.
  if (record.size < 126 || record.size > 140) return false;
  if (record.isLfsPointer === undefined) {
    const [start] = disk.open(path)?.content ?? [];
    record.isLfsPointer = start?.toString("latin1").startsWith(pointerStart) ?? false;
  }
  return record.isLfsPointer;
}
