import { setTimeout as sleep } from "node:timers/promises";
import type { ServiceSpec } from "../../protocol/calls.ts";
import { Job } from "../commands/job.ts";
import { relayOutput } from "../commands/output.ts";
import { outsideOf } from "../compose/inside.ts";
import { withoutSentinelLines } from "../freshness/sentinel-mark.ts";
import { watchLimits } from "../limits.ts";
import { appendLog } from "../logs.ts";

const stopGraceMs = 5_000;
/** The wait before a restart doubles, and starts over once the service has stayed up for `stableMs`. */
const backoff = { firstMs: 500, mostMs: 30_000, stableMs: 10_000 };

/** Keeps one command running until it is stopped. */
export class Service {
  state: "running" | "restarting" | "stopped" = "running";
  lastExitCode: number | null = null;
  job: Job | undefined;
  readonly #spec: ServiceSpec;
  readonly #stopping = new AbortController();
  readonly #ended: Promise<void>;

  constructor(spec: ServiceSpec) {
    this.#spec = spec;
    this.#ended = this.#supervise();
  }

  stop(): Promise<void> {
    this.#stopping.abort();
    return this.#ended;
  }

  async #supervise(): Promise<void> {
    const { signal } = this.#stopping;
    for (let waitMs = backoff.firstMs; !signal.aborted; waitMs = Math.min(waitMs * 2, backoff.mostMs)) {
      this.state = "running";
      const startedAt = performance.now();
      const limitsReached = watchLimits();
      const exitCode = await this.#runOnce().catch((error: Error) => {
        this.#note(error.message);
        return 126;
      });
      if (signal.aborted) break;
      if (performance.now() - startedAt > backoff.stableMs) waitMs = backoff.firstMs;
      this.state = "restarting";
      this.lastExitCode = exitCode;
      appendLog(this.#spec.name, Buffer.from(limitsReached()));
      this.#note(`${this.#spec.name} exited with code ${exitCode}`);
      await sleep(waitMs, undefined, { signal }).catch(() => {});
    }
    this.state = "stopped";
  }

  async #runOnce(): Promise<number> {
    const { name, stopSignal } = this.#spec;
    const { signal } = this.#stopping;
    // Its stdin stays open: some dev servers quit when that closes.
    const job = await Job.start(await outsideOf({ ...this.#spec, stdin: true }));
    this.job = job;
    let stop = () => {};
    const ended = new Promise<void>((resolve) => {
      stop = resolve;
      if (signal.aborted) resolve();
      void job.exited.then(() => resolve());
    }).then(() => job.stop(stopSignal, stopGraceMs, { inContainer: this.#spec.container !== undefined }));
    signal.addEventListener("abort", stop);
    await Promise.all(
      [job.stdout, job.stderr].map((pipe) =>
        relayOutput(pipe, ended, (bytes) => appendLog(name, withoutSentinelLines(bytes))),
      ),
    );
    await ended;
    signal.removeEventListener("abort", stop);
    job.stdin?.destroy();
    this.job = undefined;
    return job.exited;
  }

  #note(message: string): void {
    appendLog(this.#spec.name, Buffer.from(`[basefork] ${message}\n`));
  }
}
