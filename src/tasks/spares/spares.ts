import { freemem } from "node:os";
import type { SpareInfo } from "../../api/spares.ts";
import { hasCode } from "../../protocol/errors.ts";
import type { Manifest } from "../../protocol/manifest.ts";
import { spoilsData } from "../../services/container-source.ts";
import { needsAddresses } from "../../services/environment.ts";
import { isServiceFailure } from "../../services/failure.ts";
import { digestOf } from "../../store/ids.ts";
import type { ProjectRow, Recipe } from "../../store/rows.ts";
import { changedPaths } from "../../sync/workspace.ts";
import { type Account, sharedAccount } from "../../usage/accounts.ts";
import { enforces } from "../provider-fit.ts";
import { type Mould, Spare, type SpareSandbox, type SpareTools } from "./spare.ts";

export interface SpareSettings {
  /** Across all projects. */
  most: number;
  /** A base's spares end after this long without a claim. */
  idleMs: number;
  /** With less memory than this available, spares end, and with less than twice this, none is started. */
  leastFreeBytes: number;
}

/** The spares of one repository or template, for the base that it last needed. */
interface Pool {
  mould: Mould;
  account: Account;
  /** Changes whenever its spares would be made differently. */
  signature: string;
  wanted: number;
  hot: boolean;
  usedAt: number;
  /** No spare is started before this time, or the next claim. */
  restUntil: number;
  spares: Spare[];
}

/** A refill waits until no task has been brought up for this long, but no longer than `overdueMs` once it is due. */
const quietMs = 700;
const overdueMs = 30_000;
/** After a failure that isn't the project's own, such as a full disk. */
const retryMs = 60_000;

/** Keeps spares ready for the bases in use. They are made one at a time, and only while no task is being brought up. */
export class Spares {
  readonly #tools: SpareTools;
  readonly #settings: SpareSettings;
  readonly #report: (error: unknown) => void;
  readonly #pools = new Map<string, Pool>();
  readonly #ending = new Set<Promise<void>>();
  #isRefilling = false;
  #isClosed = false;
  #activations = 0;
  #quietAt = 0;
  #dueSince: number | undefined;

  constructor(tools: SpareTools, settings: SpareSettings, report: (error: unknown) => void) {
    this.#tools = tools;
    this.#settings = settings;
    this.#report = report;
  }

  /** Keeps spares of this base from now on, in place of those of any other base of the same scope. */
  keepFor(project: ProjectRow, mould: Mould, wanted: number): void {
    const { base, plan, profile } = mould;
    const signature = digestOf(base.id, wanted, profile.pool, behaviourOf(mould));
    const current = this.#pools.get(plan.scope);
    if (this.#isClosed || current?.signature === signature || !this.#tools.store.checkpoints.get(base.id)) return;
    void this.end(plan.scope);
    if (wanted === 0) return;
    // An address belongs to one task, so nothing that is given one can run ahead.
    const canRunAhead = ![profile.env, ...profile.services.map(({ env }) => env)].some(needsAddresses);
    const hasWork = profile.services.length + profile.taskSetup.length > 0;
    this.#pools.set(plan.scope, {
      mould: { provider: mould.provider, base, plan, profile },
      account: sharedAccount("spares", this.#tools.store.projects.get(project.id) ?? project),
      signature,
      wanted,
      // Work done ahead of need must have no effect outside.
      hot: (profile.pool.hot ?? !plan.withSecrets) && canRunAhead && hasWork && enforces(mould.provider, "none"),
      usedAt: performance.now(),
      restUntil: 0,
      spares: [],
    });
    this.#refillSoon();
  }

  mouldOf(scope: string): Mould | undefined {
    return this.#pools.get(scope)?.mould;
  }

  has(scope: string, baseId?: string): boolean {
    const pool = this.#pools.get(scope);
    return pool !== undefined && (baseId ?? pool.mould.plan.id) === pool.mould.plan.id;
  }

  /**
   * Hands over a spare of this base that fits the task, if there is one. A hot one fits if the task would have run the
   * same steps on the same inputs, and the same services, and brings no file that those steps wrote. Whoever gets it adopts
   * its sandbox or discards that.
   */
  async claim(
    mould: Mould,
    { recipe, wanted }: { recipe: Recipe; wanted: Manifest },
    { ownSecrets }: { ownSecrets: boolean },
  ): Promise<SpareSandbox | undefined> {
    const pool = this.#pools.get(mould.plan.scope);
    if (pool?.mould.base.id !== mould.base.id) return undefined;
    pool.restUntil = 0;
    const fits = ({ hot, sandbox }: Spare) =>
      sandbox !== undefined &&
      (!hot ||
        (digestOf(behaviourOf(mould)) === digestOf(behaviourOf(pool.mould)) &&
          !(ownSecrets && recipe.profile.taskSetup.length > 0) &&
          !spoilsData(recipe.profile, () => changedPaths(sandbox.workspace.synced, wanted)) &&
          sandbox.written.every((path) => wanted.get(path) === sandbox.workspace.synced.get(path)) &&
          Object.entries(sandbox.doneSteps).every(([id, hash]) => recipe.stepHashes[id] === hash)));
    // The oldest is the warmest. It leaves the pool before anything is awaited, so no other task can get it.
    const index = pool.spares.findIndex(fits);
    const [spare] = index < 0 ? [] : pool.spares.splice(index, 1);
    // Tasks that a spare doesn't fit don't keep it alive.
    if (spare || !pool.spares.some(({ sandbox }) => sandbox)) pool.usedAt = performance.now();
    if (!spare) return undefined;
    try {
      const sandbox = await spare.release();
      if (await sandbox.agent.isReachable()) return sandbox;
    } catch {
      // It has died, and the task forks cold.
    }
    this.#discard(spare);
    return undefined;
  }

  /** Holds refills back until the result is disposed of, and a little longer. */
  giveWay(): Disposable {
    this.#activations++;
    return {
      [Symbol.dispose]: () => {
        this.#activations--;
        this.#refillSoon();
      },
    };
  }

  /** Call it every second or so. */
  upkeep(): void {
    const { idleMs, leastFreeBytes } = this.#settings;
    for (const [scope, { usedAt, account }] of this.#pools) {
      if (performance.now() - usedAt > idleMs || this.#tools.quotas.isUsedUp(account)) void this.end(scope);
    }
    const stocked = [...this.#pools.values()].filter((pool) => pool.spares.length > 0 && isOnHost(pool));
    if (stocked.length > 0 && freemem() < leastFreeBytes) {
      const [leastUsed] = stocked.sort((a, b) => a.usedAt - b.usedAt) as [Pool];
      // The memory that it frees would let its successor start, over and over.
      leastUsed.restUntil = Number.POSITIVE_INFINITY;
      this.#discard(leastUsed.spares.pop() as Spare);
    }
    void this.#refill();
  }

  /** Ends the spares of a scope. Resolves once they are gone. */
  async end(scope: string): Promise<void> {
    for (const spare of this.#pools.get(scope)?.spares.splice(0) ?? []) this.#discard(spare);
    this.#pools.delete(scope);
    await Promise.all(this.#ending);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all([...[...this.#pools.keys()].map((scope) => this.end(scope)), ...this.#ending]);
  }

  /** One scope's spares, or all. */
  describe(scope?: string): Promise<SpareInfo[]> {
    const pools = [...this.#pools].filter(([own]) => (scope ?? own) === own).map(([, pool]) => pool);
    const described = pools.flatMap(({ account: { project, template }, spares }) =>
      spares.map(async ({ hot, refillMs, sandbox }): Promise<SpareInfo> => {
        const memory = await sandbox?.agent.call("memory", {}, { deadlineMs: 2_000 }).catch(() => undefined);
        const state = refillMs === undefined ? "warming" : "ready";
        return { project, template, state, hot, memoryBytes: memory?.bytes ?? null, refillMs: refillMs ?? null };
      }),
    );
    return Promise.all(described);
  }

  #refillSoon(): void {
    this.#quietAt = performance.now() + quietMs;
    setTimeout(() => this.#refill(), quietMs + 1).unref();
  }

  async #refill(): Promise<void> {
    const pools = [...this.#pools.values()];
    const count = pools.reduce((sum, { spares }) => sum + spares.length, 0);
    const now = performance.now();
    const [pool] = pools
      .filter(({ spares, wanted, restUntil }) => spares.length < wanted && restUntil <= now)
      .filter(({ account }) => !this.#tools.quotas.isUsedUp(account))
      .sort((a, b) => b.usedAt - a.usedAt);
    if (this.#isRefilling || !pool || count >= this.#settings.most) return;
    if (isOnHost(pool) && freemem() < 2 * this.#settings.leastFreeBytes) return;
    this.#dueSince ??= now;
    if ((this.#activations > 0 || now < this.#quietAt) && now - this.#dueSince < overdueMs) return;

    this.#dueSince = undefined;
    this.#isRefilling = true;
    const spare = new Spare(this.#tools, pool.mould, pool.account, pool.hot);
    pool.spares.push(spare);
    try {
      await spare.warmed;
    } catch (error) {
      this.#report(error);
      if (pool.spares.includes(spare)) this.#discard(...(pool.spares.splice(pool.spares.indexOf(spare), 1) as [Spare]));
      // What can't get healthy with no egress stays cold.
      if (pool.hot && (isServiceFailure(error) || hasCode(error, "step_failed", "step_timeout"))) pool.hot = false;
      else pool.restUntil = performance.now() + retryMs;
    }
    this.#isRefilling = false;
    await this.#refill();
  }

  #discard(spare: Spare): void {
    const ending = spare
      .discard()
      .catch(this.#report)
      .finally(() => this.#ending.delete(ending));
    this.#ending.add(ending);
  }
}

const isOnHost = ({ mould }: Pool) => mould.provider.capabilities.onHost;

/** What a hot spare has acted on, apart from the source. */
const behaviourOf = ({ profile }: Mould) => [
  profile.env,
  profile.compose,
  profile.services,
  profile.previews,
  profile.taskSetup.map((step) => ({ ...step, inputs: null })),
];
