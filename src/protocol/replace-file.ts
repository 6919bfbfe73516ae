import { renameSync, writeFileSync } from "node:fs";

/** Replaces a file in one step, so that neither a reader nor a kill finds half of it. */
export function replaceFile(path: string, content: string): void {
  writeFileSync(`${path}.new`, content);
  renameSync(`${path}.new`, path);
}
