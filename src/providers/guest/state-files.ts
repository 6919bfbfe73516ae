import { readdirSync, readFileSync } from "node:fs";
import { open } from "node:fs/promises";
import { hasErrno } from "../../protocol/errors.ts";
import { replaceFile } from "../../protocol/replace-file.ts";

export function readIfPresent(path: string): string | undefined {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    if (hasErrno(error, "ENOENT")) return undefined;
    throw error;
  }
}

export function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder);
  } catch (error) {
    if (hasErrno(error, "ENOENT")) return [];
    throw error;
  }
}

/** An empty file counts as absent: that is what a power cut leaves of a new record that was not yet on the disk. */
export function readRecord<T>(path: string): T | undefined {
  const text = readIfPresent(path);
  return text ? (JSON.parse(text) as T) : undefined;
}

export const writeRecord = (path: string, record: unknown) => replaceFile(path, JSON.stringify(record));

/** Waits until these files, or these folders' lists of names, are on the disk. One that is gone needs nothing. */
export async function flush(...paths: string[]): Promise<void> {
  for (const path of paths) {
    try {
      const handle = await open(path, "r");
      await handle.sync().finally(() => handle.close());
    } catch (error) {
      if (!hasErrno(error, "ENOENT")) throw error;
    }
  }
}
