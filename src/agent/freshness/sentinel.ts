import * as fs from "node:fs";
import { dirname } from "node:path";
import { layout } from "../../protocol/layout.ts";
import { unlessGone } from "../../protocol/walk.ts";
import { sentinelMark } from "./sentinel-mark.ts";

/** Where a sentinel's file goes, what it holds, the address that serves it, and the file or folder to remove. */
export interface SentinelPlan {
  file: string;
  source(nonce: string): string;
  url: string;
  trace: string;
}

/** Lists the traces of the sentinels that exist, so that a fork or a restart of the sandbox can clear them. */
const journal = `${layout.agentState}/sentinels`;
const live = new Set<Sentinel>();
/** Removing one makes the server compile, which must not get in the way of the first request. */
const lingerMs = 2_000;

export const newNonce = () => crypto.randomUUID().slice(-12);

/** Middleware usually skips paths that start with "api". */
export const newSentinelName = () => `api-${sentinelMark}${newNonce()}`;

/**
 * A file that a dev server serves back. Its watcher reports changes in order, so once a nonce that was written last comes
 * back, every earlier change has been seen.
 */
export class Sentinel {
  readonly plan: SentinelPlan;
  #removal: NodeJS.Timeout | undefined;

  constructor(plan: SentinelPlan) {
    this.plan = plan;
    live.add(this);
    record();
  }

  /** Undoes `retire`. */
  keep(): void {
    clearTimeout(this.#removal);
    this.#removal = undefined;
  }

  /** Returns the new nonce. */
  write(): string {
    const nonce = newNonce();
    fs.mkdirSync(dirname(this.plan.file), { recursive: true });
    fs.writeFileSync(this.plan.file, this.plan.source(nonce));
    return nonce;
  }

  get exists(): boolean {
    return live.has(this);
  }

  /** It goes in a moment, or before anything that could see it. */
  retire(): void {
    this.#removal ??= setTimeout(() => this.remove(), lingerMs);
  }

  remove({ onlyIfRetired = false } = {}): void {
    if (onlyIfRetired && !this.#removal) return;
    clearTimeout(this.#removal);
    if (!live.delete(this)) return;
    erase([this.plan.trace]);
  }
}

function record(): void {
  const traces = [...live].map(({ plan }) => plan.trace);
  if (traces.length === 0) fs.rmSync(journal, { force: true });
  else fs.writeFileSync(journal, traces.join("\0"));
}

function erase(paths: string[]): void {
  try {
    for (const path of paths)
      if (path.includes(sentinelMark)) unlessGone(() => fs.rmSync(path, { recursive: true, force: true }));
    record();
  } catch {
    // A read-only folder or a full disk must not end the agent. No listing shows what is left.
  }
}

/** Before a command, which might list the workspace or build it. */
export function removeRetiredSentinels(): void {
  for (const sentinel of live) sentinel.remove({ onlyIfRetired: true });
}

/** As the agent starts. */
export function recoverSentinels(): void {
  const listed = unlessGone(() => fs.readFileSync(journal, "utf8"));
  if (listed === undefined) return;
  erase(listed.split("\0"));
}
