import { text } from "node:stream/consumers";
import type Docker from "dockerode";
import type { Resources } from "../../protocol/resources.ts";
import {
  allowanceOn,
  diskGraceBytes,
  type Machine,
  memoryAboveLimit,
  refuseUnenforceableOn,
  stoppedByLimit,
} from "../guest/allowance.ts";
import { readRecord, writeRecord } from "../guest/state-files.ts";
import { except } from "./client.ts";
import type { Engine } from "./engine.ts";
import { isRunning, park, runOf } from "./runs.ts";

const cpuPeriod = 100_000;
/** A sandbox is measured again once a disk this fast could have filled the room that it had left. */
const bytesPerMs = 500_000;
const leastWaitMs = 1_000;
const eventDelayMs = 200;

interface LimitRecord {
  asked?: Resources;
  /** Until the next start or stop. */
  stoppedForDisk?: boolean;
  /** What it used when it was stopped for that, until it is next seen below its limit. */
  overDiskBytes?: number;
}

/** Holds sandboxes to their resources: CPU, memory and processes through the engine, and disk by measuring. */
export class Limiter {
  readonly #engine: Engine;
  readonly #watches = new Map<string, NodeJS.Timeout>();
  readonly #stopping = new Map<string, Promise<void>>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** The sandbox's limits, as the engine takes them. Those that its kernel lacks are left out. */
  async settings(id: string, asked = this.#record(id).asked ?? {}): Promise<Docker.HostConfig> {
    const { MemoryLimit, SwapLimit, PidsLimit, CpuCfsQuota } = await this.#engine.facts();
    const { memoryBytes, processes, cpus } = await this.#allowed(asked);
    return {
      ...(MemoryLimit && { Memory: memoryBytes, MemorySwap: SwapLimit ? memoryBytes : -1 }),
      ...(PidsLimit && { PidsLimit: processes }),
      ...(CpuCfsQuota && { CpuPeriod: cpuPeriod, CpuQuota: cpus ? Math.max(1000, Math.round(cpus * cpuPeriod)) : -1 }),
    };
  }

  async set(id: string, container: Docker.ContainerInspectInfo, asked: Resources): Promise<void> {
    refuseUnenforceableOn(await this.#machine(), asked, this.#engine.host.resources);
    await this.#apply(container, await this.settings(id, asked));
    if (JSON.stringify(asked) === JSON.stringify(this.#record(id).asked ?? {})) return;
    this.#update(id, { asked });
    if (this.#watches.has(id)) this.#schedule(id, 0);
  }

  /** Before a start. The host's settings may have changed since the last. */
  async begin(id: string, container: Docker.ContainerInspectInfo): Promise<void> {
    await this.#apply(container, await this.settings(id));
    this.end(id);
  }

  /** Watches a running sandbox's disk, unless it is watched. */
  watch(id: string): void {
    if (!this.#watches.has(id)) this.#schedule(id, leastWaitMs);
  }

  /** Before the sandbox is stopped or deleted. */
  unwatch(id: string): void {
    clearTimeout(this.#watches.get(id));
    this.#watches.delete(id);
  }

  /** Waits for a stop at the disk limit. It takes several calls, whose last would freeze a run that began meanwhile. */
  async settled(id: string): Promise<void> {
    await this.#stopping.get(id)?.catch(() => {});
  }

  end(id: string): void {
    if (this.#record(id).stoppedForDisk) this.#update(id, { stoppedForDisk: false });
  }

  /** For a sandbox that doesn't run: throws if a limit ended it. */
  async throwIfReached(id: string, container: Docker.ContainerInspectInfo): Promise<void> {
    const { asked = {}, stoppedForDisk } = this.#record(id);
    const { diskBytes, memoryBytes } = await this.#allowed(asked);
    if (stoppedForDisk) throw stoppedByLimit("disk", diskBytes);
    if (await this.#ranOutOfMemory(id, container)) throw stoppedByLimit("memory", memoryBytes);
  }

  /** The size of the container's own layer, which the engine walks. */
  async measure(id: string): Promise<(Docker.ContainerInspectInfo & { SizeRw?: number }) | undefined> {
    const inspect = (api: Docker) => api.getContainer(this.#engine.nameOf(id)).inspect({ size: true } as object);
    return this.#engine.call("measure a sandbox", inspect, { deadlineMs: 600_000 }).catch(except(404));
  }

  /** The container's own flag is cleared as the engine starts it again. */
  async #ranOutOfMemory(id: string, { Id, State }: Docker.ContainerInspectInfo): Promise<boolean> {
    const [since = Number.NaN, ended = 0] = [runOf(this.#engine, id), State.FinishedAt].map((at) =>
      Date.parse(at ?? ""),
    );
    if (!(since <= ended)) return false;
    const filters = JSON.stringify({ container: [Id], event: ["oom"] });
    const query = { since: since / 1000, until: (ended + eventDelayMs) / 1000, filters };
    return (await this.#engine.call("list its events", async (api) => text(await api.getEvents(query)))).trim() !== "";
  }

  async #apply({ Id, HostConfig }: Docker.ContainerInspectInfo, settings: Docker.HostConfig): Promise<void> {
    if (Object.entries(settings).every(([key, value]) => HostConfig[key as keyof Docker.HostConfig] === value)) return;
    await this.#engine
      .call("set a sandbox's limits", (api) => api.getContainer(Id).update(settings))
      .catch((error) => {
        throw /current usage|resource busy/.test(error.message) ? memoryAboveLimit(settings.Memory ?? 0, error) : error;
      });
  }

  #schedule(id: string, ms: number): void {
    clearTimeout(this.#watches.get(id));
    const timer = setTimeout(async () => {
      const isCurrent = () => this.#watches.get(id) === timer;
      const next = await this.#check(id, isCurrent).catch(() => 10 * leastWaitMs);
      if (!isCurrent()) return;
      if (next === undefined) this.#watches.delete(id);
      else this.#schedule(id, next);
    }, ms);
    this.#watches.set(id, timer.unref());
  }

  /** Stops the sandbox if it is over its limit. Otherwise, if it runs, says how long to leave it alone. */
  async #check(id: string, isCurrent: () => boolean): Promise<number | undefined> {
    const began = performance.now();
    const { asked = {}, overDiskBytes } = this.#record(id);
    const [{ diskBytes }, found] = await Promise.all([this.#allowed(asked), this.measure(id)]);
    if (!found || !isRunning(this.#engine, id, found) || !isCurrent()) return undefined;
    const { SizeRw: bytes = 0 } = found;
    const isOver = bytes > diskBytes;
    if (overDiskBytes && !isOver) this.#update(id, { overDiskBytes: undefined });
    const room = (overDiskBytes && isOver ? overDiskBytes + diskGraceBytes : diskBytes) - bytes;
    if (room >= 0) return Math.min(Math.max(leastWaitMs, room / bytesPerMs, 4 * (performance.now() - began)), 300_000);
    try {
      this.#update(id, { stoppedForDisk: true, overDiskBytes: bytes });
    } finally {
      const stopping = park(this.#engine, id, found).finally(() => this.#stopping.delete(id));
      this.#stopping.set(id, stopping);
      await stopping;
    }
    return undefined;
  }

  async #machine(): Promise<Machine> {
    const { MemTotal, MemoryLimit, PidsLimit, CpuCfsQuota } = await this.#engine.facts();
    const able = { cpus: CpuCfsQuota, memoryBytes: MemoryLimit, processes: PidsLimit, diskBytes: true };
    const lack = { reason: "the Docker engine has no cgroup for it", fix: "`docker info` says why, in its warnings." };
    return { memoryBytes: MemTotal, obstacle: (field) => (able[field] ? undefined : lack) };
  }

  async #allowed(asked: Resources) {
    return allowanceOn(await this.#machine(), asked, this.#engine.host.resources);
  }

  #record(id: string): LimitRecord {
    return readRecord(this.#engine.path("sandboxes", id, "limits.json")) ?? {};
  }

  #update(id: string, change: LimitRecord): void {
    writeRecord(this.#engine.path("sandboxes", id, "limits.json"), { ...this.#record(id), ...change });
  }
}
