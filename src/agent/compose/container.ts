import { Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type { Reply, ServiceStatus } from "../../protocol/calls.ts";
import { atMost, withDeadline } from "../../protocol/deadline.ts";
import { withoutHeaders } from "../../protocol/engine-stream.ts";
import { ask, type ContainerRecord, inspectContainer, open } from "../engine/api.ts";
import { currentMasker } from "../environment.ts";
import { watchLimits } from "../limits.ts";
import { appendLog } from "../logs.ts";
import { portsOf, publishNames } from "./addresses.ts";
import { stopContainer } from "./stop.ts";

/** Many stacks count on `restart:` while they come up, so only a container that keeps dying has failed. */
const toleratedRestarts = 4;

/** One Compose service, from the moment that Compose has started its containers. The engine restarts those that ask for it. */
export class Container {
  readonly fingerprint: string;
  readonly ids: string[];
  readonly #name: string;
  readonly #copies: Promise<void>[];
  #isStopped = false;
  #looking: Promise<ServiceStatus> | undefined;
  #restartsBefore = 0;
  /** The start of the run in which `checkHealth` passed. */
  #healthyRun: string | undefined;

  constructor(name: string, ids: string[], fingerprint: string, sinceMs: number) {
    this.#name = name;
    this.ids = ids;
    this.fingerprint = fingerprint;
    // A failure here means that the engine has gone, which `status` shows.
    this.#copies = ids.map((id) => this.#copyLog(id, sinceMs).catch(() => {}));
  }

  /** Whether it runs, or has done its job. If so, its earlier restarts no longer count. */
  async isUp(): Promise<boolean> {
    const { state } = await this.status();
    this.#restartsBefore = Math.max(0, ...(await this.#records()).map(({ RestartCount }) => RestartCount));
    return state === "running" || state === "completed";
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    // Without an engine there is no container left to stop.
    await Promise.allSettled(this.ids.map(stopContainer));
    await Promise.all([...this.#copies, publishNames(this.#name)]);
  }

  /** Everything that waits for a service asks at once, and shares one look. */
  async status(): Promise<ServiceStatus> {
    const blank = { name: this.#name, lastExitCode: null, ports: [] };
    if (!this.#isStopped) {
      this.#looking ??= this.#look(blank).finally(() => {
        this.#looking = undefined;
      });
    }
    const found = await this.#looking;
    return found && !this.#isStopped ? found : { ...blank, state: "stopped" };
  }

  async #look(blank: Omit<ServiceStatus, "state">): Promise<ServiceStatus> {
    const records = await this.#records();
    if (records.length < this.ids.length) return { ...blank, state: "stopped", lastExitCode: 137 };
    const failed = records.find(({ State }) => State.Restarting || (!State.Running && State.ExitCode !== 0));
    if (failed?.State.Restarting) {
      const keepsDying = failed.RestartCount - this.#restartsBefore > toleratedRestarts;
      return { ...blank, state: "restarting", lastExitCode: keepsDying ? failed.State.ExitCode : null };
    }
    const record = failed ?? records.find(({ State }) => State.Running);
    if (!record) return { ...blank, state: "completed" };
    if (failed) {
      await atMost(500, Promise.all(this.#copies));
      return { ...blank, state: "stopped", lastExitCode: failed.State.ExitCode };
    }
    const { Health, StartedAt } = record.State;
    const container = {
      ports: await portsOf(this.#name, record),
      exposed: Object.keys(record.Config.ExposedPorts ?? {}).flatMap((key) =>
        key.endsWith("/tcp") ? Number.parseInt(key, 10) : [],
      ),
      health: Health?.Status === "starting" && this.#healthyRun === StartedAt ? "healthy" : (Health?.Status ?? null),
      healthOutput: currentMasker().mask(Health?.Log?.at(-1)?.Output ?? ""),
      runningMs: Date.now() - Date.parse(StartedAt),
    };
    return { ...blank, state: "running", container };
  }

  /** Runs the health check now. The engine only runs it once an interval has passed, which is often many seconds. */
  async checkHealth(signal: AbortSignal): Promise<Reply<"checkHealth">> {
    const [record] = await this.#records();
    const { Test: [kind, ...words] = [], Timeout } = record?.Config.Healthcheck ?? {};
    const Cmd = kind === "CMD-SHELL" ? ["/bin/sh", "-c", ...words] : words;
    let output = "";
    try {
      const body = { Cmd, AttachStdout: true, AttachStderr: true };
      const run = await ask<{ Id: string }>("POST", `/containers/${record?.Id}/exec`, { body });
      const deadline = withDeadline(signal, Math.ceil((Timeout || 30e9) / 1e6));
      const response = await open("POST", `/exec/${run?.Id}/start`, { body: {}, signal: deadline });
      for await (const text of Readable.from(withoutHeaders(response)).setEncoding("utf8"))
        if (output.length < 100_000) output += text;
      const passed = (await ask<{ ExitCode: number | null }>("GET", `/exec/${run?.Id}/json`))?.ExitCode === 0;
      if (passed) this.#healthyRun = record?.State.StartedAt;
      return { passed, output: currentMasker().mask(output).slice(0, 1000) };
    } catch {
      return { passed: false, output: "it gave no answer" };
    }
  }

  async #records(): Promise<ContainerRecord[]> {
    const records = await Promise.all(this.ids.map((id) => inspectContainer(id).catch(() => undefined)));
    return records.filter((record) => record !== undefined);
  }

  /** Follows one container through its restarts. */
  async #copyLog(id: string, sinceMs: number): Promise<void> {
    let since = sinceMs;
    let copiedRun: string | undefined;
    for (let record = await inspectContainer(id); record; record = await inspectContainer(id)) {
      const { StartedAt, Running, ExitCode } = record.State;
      if (StartedAt === copiedRun) {
        if (this.#isStopped) return;
        if (!Running)
          return appendLog(this.#name, Buffer.from(`[basefork] ${this.#name} exited with code ${ExitCode}\n`));
        await sleep(100);
        continue;
      }
      if (copiedRun && !this.#isStopped) await publishNames(this.#name, record);
      copiedRun = StartedAt;
      const limitsReached = watchLimits();
      const response = await open("GET", `/containers/${id}/logs?follow=1&stdout=1&stderr=1&since=${since / 1000}`);
      const masking = currentMasker().stream();
      for await (const bytes of record.Config.Tty ? response : withoutHeaders(response)) {
        appendLog(this.#name, masking.push(bytes));
      }
      appendLog(this.#name, masking.end());
      // The engine has no memory controller, and so never reports a kill for memory.
      if (!this.#isStopped) appendLog(this.#name, Buffer.from(limitsReached()));
      since = Date.now();
    }
  }
}
