import { appendFileSync, statSync } from "node:fs";
import { join } from "node:path";
import type { Refusal } from "../../../network/refusals.ts";
import { replaceFile } from "../../../protocol/replace-file.ts";
import { readIfPresent } from "../state-files.ts";

/** Puts a line in the sandbox's log of refusals. */
export type Report = (text: string) => void;

const mostKept = 200;
const mostBytes = 512 << 10;

const lines = (refusals: Refusal[]) => refusals.map(({ at, text }) => `\n${at} ${text};`).join("");

/** The last of each, oldest first. */
export function latest(refusals: Refusal[]): Refusal[] {
  const byTime = refusals.toSorted((one, other) => one.at - other.at);
  const last = new Map(byTime.map((refusal) => [refusal.text, refusal]));
  return byTime.filter((refusal) => last.get(refusal.text) === refusal).slice(-mostKept);
}

/** A sandbox's refusals, in a file of bounded size. Its writer is the relay while there is one, and otherwise the daemon. */
export class RefusalLog {
  readonly #path: string;

  constructor(folder: string) {
    this.#path = join(folder, "refusals.log");
  }

  read(): Refusal[] {
    const found = readIfPresent(this.#path)?.matchAll(/^(\d+) (.*);$/gm) ?? [];
    return latest([...found].map(([, at, text = ""]) => ({ at: Number(at), text })));
  }

  add(refusals: Refusal[]): void {
    if (refusals.length === 0) return;
    appendFileSync(this.#path, lines(refusals));
    if (statSync(this.#path).size > mostBytes) replaceFile(this.#path, lines(this.read()));
  }
}
