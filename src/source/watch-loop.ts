import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Warning } from "../api/warning.ts";
import { hasCode } from "../protocol/errors.ts";
import type { RawPath } from "../protocol/manifest.ts";
import type { Source } from "./source.ts";
import { SourceWatcher } from "./watcher.ts";

/** An editor's save is a few system calls, and must not be read between them. */
const settleMs = 4;
/** Everything is looked at now and then, for what the watcher missed, using about 2% of the time. */
const fullLook = { leastMs: 2_000, mostMs: 10_000, restFactor: 50 };

/** Paces `--watch`, on whichever machine has the worktree: when to sync, and what becomes of a sync that fails. */
export class WatchLoop implements Disposable {
  readonly #watcher: SourceWatcher;
  readonly #warn: (warning: Warning) => void;
  /** Whether each was renamed. */
  readonly #touched = new Map<RawPath, boolean>();
  #listed: Source["paths"] = new Set();
  #wake = new AbortController();
  #lookAt = 0;
  #isOverLimit = false;
  /** What the last sync failed with. */
  #obstacle: string | undefined;

  constructor(root: string, warn: (warning: Warning) => void) {
    this.#warn = warn;
    this.#watcher = new SourceWatcher(root, (path, renamed) => {
      this.#touched.set(path, renamed || this.#touched.get(path) === true);
      this.#wake.abort();
    });
  }

  get isLookDue(): boolean {
    return performance.now() >= this.#lookAt;
  }

  /** Whether the last sync failed. Until one succeeds, each must be of the whole source. */
  get isHeldUp(): boolean {
    return this.#obstacle !== undefined;
  }

  /** Reads the whole source with `read`, and from then on watches its folders. */
  async look<Found extends { source: Source }>(read: () => Promise<Found>): Promise<Found> {
    const startedAt = performance.now();
    this.#lookAt = startedAt + fullLook.leastMs;
    const found = await read();
    const now = performance.now();
    this.#lookAt = Math.max(this.#lookAt, now + Math.min((now - startedAt) * fullLook.restFactor, fullLook.mostMs));
    this.follow(found.source);
    return found;
  }

  follow({ paths }: Source): void {
    this.#listed = paths;
    if (this.#watcher.follow(paths) || this.#isOverLimit) return;
    this.#isOverLimit = true;
    this.#warn({
      code: "watch_limit",
      message: "Some folders are only looked at every few seconds. Raise fs.inotify.max_user_watches.",
    });
  }

  /** Waits until source may have changed, or a look is due, and returns the paths that were touched. */
  async next(signal?: AbortSignal): Promise<RawPath[]> {
    using _ = signal && addAbortListener(signal, () => this.#wake.abort());
    for (;;) {
      this.#wake = new AbortController();
      signal?.throwIfAborted();
      const restMs = Math.max(0, this.#lookAt - performance.now());
      if (this.#touched.size === 0) await sleep(restMs, undefined, { signal: this.#wake.signal }).catch(() => {});
      await sleep(settleMs, undefined, { signal });
      // Writes to a file that isn't source, such as a log, change nothing.
      const paths = [...this.#touched].flatMap(([path, renamed]) => (renamed || this.#listed.has(path) ? path : []));
      this.#touched.clear();
      if (paths.length > 0 || this.isLookDue) return paths;
    }
  }

  /** A failure that the user's next edit may mend is a warning, given once. */
  async attempt<Result>(sync: () => Promise<Result>): Promise<Result | undefined> {
    try {
      const result = await sync();
      this.#obstacle = undefined;
      return result;
    } catch (error) {
      if (!hasCode(error, "conflict", "source_unreadable", "source_changed", "invalid_profile")) throw error;
      if (error.message !== this.#obstacle) this.#warn({ code: error.code, message: `${error.message} ${error.hint}` });
      this.#obstacle = error.message;
      return undefined;
    }
  }

  [Symbol.dispose](): void {
    this.#watcher[Symbol.dispose]();
  }
}
