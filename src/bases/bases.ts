import { type Limits, limitsOn } from "../api/limits.ts";
import type { BaseReport, StepLogs, StepReport } from "../api/plan.ts";
import { FencedProvider } from "../operations/fenced-provider.ts";
import { busy, type Lease, type Leases } from "../operations/leases.ts";
import { Operation } from "../operations/operation.ts";
import type { Profile } from "../profile/profile.ts";
import { BaseforkError, hasCode } from "../protocol/errors.ts";
import type { Provider } from "../providers/contract.ts";
import type { Delivery } from "../secrets/delivery.ts";
import type { Source } from "../source/source.ts";
import { stepTitle } from "../steps/run-step.ts";
import type { CheckpointRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import type { Account } from "../usage/accounts.ts";
import type { Usage } from "../usage/usage.ts";
import { buildBase } from "./build.ts";
import type { BasePlan } from "./plan.ts";
import { explainSteps } from "./reasons.ts";

/** A base that somebody needs, and all that it takes to build it. */
export interface WantedBase {
  provider: Provider;
  plan: BasePlan;
  profile: Profile;
  source: Source;
  /** Whose usage its provisioning is. */
  account(): Account;
  /** Reads the granted values afresh: a run may outlive the operation that began it. */
  secrets(): Delivery;
}

interface Provisioned {
  checkpoint: CheckpointRow;
  steps: StepReport[];
}

/** One provisioning, shared by all who need its base. It is cancelled when the last of them is. */
interface SharedRun {
  plan: BasePlan;
  operation: Operation;
  result: Promise<Provisioned>;
  waiters: number;
}

export class Bases {
  readonly #store: Store;
  readonly #leases: Leases;
  readonly #limits: Limits;
  readonly #usage: Usage;
  readonly #pins = new Set<{ plan: BasePlan }>();
  readonly #runs = new Map<string, SharedRun>();
  readonly #purges = new Set<Promise<unknown>>();

  constructor(store: Store, leases: Leases, limits: Limits, usage: Usage) {
    this.#usage = usage;
    this.#store = store;
    this.#leases = leases;
    this.#limits = limits;
  }

  /** Takes no lock, and changes nothing. */
  report(plan: BasePlan): { base: BaseReport; steps: StepReport[] } {
    const base = this.#store.bases.get(plan.id);
    const { steps, cachedCount } = this.#progress(plan);
    const live = steps.map((step, index) => {
      const stored = base?.progress[index];
      return stored && (base.state === "provisioning" || stored.state === "failed") ? stored : step;
    });
    const ready = base?.state !== "provisioning" && cachedCount === plan.steps.length && this.#checkpoint(plan.id);
    return {
      base: { id: plan.id, state: ready ? "ready" : (base?.state ?? "none"), error: base?.error?.message ?? null },
      steps: withoutInternal(plan, live),
    };
  }

  /** A step that another base ran with the same inputs has that run's log. */
  logs(plan: BasePlan): StepLogs {
    const bases = this.#store.bases.list({ scope: plan.scope });
    const running = this.#runs.get(plan.id)?.operation;
    return Object.fromEntries(
      plan.steps.flatMap(({ step, hash, internal }) => {
        const log = running?.outputOf(`step:${step.id}`) || bases.findLast(({ logs }) => hash in logs)?.logs[hash];
        return internal || log === undefined ? [] : [[step.id, log]];
      }),
    );
  }

  /** The base's checkpoint, provisioned first if need be. One that a crash interrupted goes on only with `resume`. */
  async ensure(wanted: WantedBase, operation: Operation, { resume }: { resume?: boolean }): Promise<Provisioned> {
    const { plan } = wanted;
    const checkpoint = this.#checkpoint(plan.id);
    if (checkpoint) this.#store.write(() => this.#store.bases.update(plan.id, { wantedAt: Date.now() }));
    if (checkpoint) return { checkpoint, steps: withoutInternal(plan, this.#progress(plan).steps) };

    let run = this.#runs.get(plan.id);
    if (run && !operation.waits) throw busy("The base", run.operation);
    if (!run && !resume && this.#store.bases.get(plan.id)?.state === "interrupted") {
      throw new BaseforkError("base_interrupted", "Provisioning was interrupted when the daemon stopped.", {
        hint: "Run `basefork provision --resume` to continue from the last finished step.",
      });
    }
    if (!run || run.operation.signal.aborted) {
      this.#usage.quotas.assert(wanted.account(), "provisioning");
      run = this.#begin(wanted, operation.title);
    }
    return this.#join(run, operation);
  }

  /**
   * Gives `fork` the base's checkpoint, as `ensure` does, and keeps `gc` from it meanwhile. If the checkpoint that this
   * stood on turns out to have been deleted behind our back, the base is built again and `fork` gets one more try.
   */
  async use(
    wanted: WantedBase,
    operation: Operation,
    options: { resume?: boolean },
    fork: (base: CheckpointRow) => Promise<void>,
  ): Promise<void> {
    const pin = { plan: wanted.plan };
    this.#pins.add(pin);
    using _ = { [Symbol.dispose]: () => void this.#pins.delete(pin) };
    let footing = this.#checkpoint(wanted.plan.id) ?? this.#furthestStep(wanted.plan).checkpoint;
    const attempt = async () => {
      footing = (await this.ensure(wanted, operation, options)).checkpoint;
      await fork(footing);
    };
    await attempt().catch(async (error) => {
      if (!footing || !hasCode(error, "not_found")) throw error;
      await this.forgetMissing(wanted);
      if (this.#store.checkpoints.get(footing.id)) throw error;
      await attempt();
    });
  }

  /** Those of a scope that are pinned, or being built. */
  plansInUse(scope: string): BasePlan[] {
    return [...this.#pins, ...this.#runs.values()].flatMap(({ plan }) => (plan.scope === scope ? plan : []));
  }

  /**
   * Deletes a scope's bases, or only those that a step could have left a secret in, and its package cache. On this host,
   * the files of a whole scope go in the background.
   */
  async purge(which: { scope: string; withSecrets?: true }, provider: Provider, operation: Operation): Promise<void> {
    const { scope } = which;
    const store = this.#store;
    const runs = () => [...this.#runs.values()].filter(({ plan }) => plan.scope === scope);
    for (const run of runs()) if (run.plan.withSecrets || !which.withSecrets) run.operation.cancel();
    await operation.until(Promise.allSettled(runs().map(({ result }) => result)));
    let leave = () => {};
    const left = new Promise<void>((resolve) => (leave = resolve));
    const purging = this.#leases.hold(`cache:${scope}`, "The package cache", operation, (lease) => {
      const bases = store.bases.list(which);
      const checkpoints = store.checkpoints.list(which);
      if (bases.length + checkpoints.length === 0) return Promise.resolve();
      const owned = checkpoints.map(({ id }) => ({ kind: "checkpoint", id }) as const);
      const deletion = new FencedProvider(provider, store, lease).discardAll(
        [...owned, { kind: "cache", id: scope }],
        () => {
          for (const { id } of bases) store.bases.delete(id);
          store.forgetCheckpoints("checkpoints", checkpoints);
        },
      );
      // Unlinking a large base takes seconds. The journal has it by now, and sees it through a failure or a crash.
      if (provider.capabilities.onHost && !which.withSecrets && store.journal.get(scope)) leave();
      return deletion;
    });
    const ended: Promise<unknown> = purging.catch(() => {}).finally(() => this.#purges.delete(ended));
    this.#purges.add(ended);
    await Promise.race([purging, left]);
  }

  /** Resolves once the files of the bases that were purged are gone. */
  async purged(): Promise<void> {
    await Promise.all(this.#purges);
  }

  /** Forgets the scope's checkpoints that the provider no longer has, as after a `docker image prune`. */
  async forgetMissing({ provider, plan }: WantedBase): Promise<void> {
    const store = this.#store;
    const known = store.checkpoints.list({ scope: plan.scope });
    if (known.length === 0) return;
    const present = new Set((await provider.list()).checkpoints);
    const missing = known.filter(({ id }) => !present.has(id));
    store.write(() => store.forgetCheckpoints("checkpoints", missing));
  }

  #checkpoint(hash: string): CheckpointRow | undefined {
    return this.#store.checkpoints.find({ hash });
  }

  /** The last checkpoint along this plan, and how many steps it holds. */
  #furthestStep({ steps }: BasePlan) {
    const cachedCount = steps.findLastIndex(({ hash }) => this.#checkpoint(hash)) + 1;
    const last = steps[cachedCount - 1];
    return { cachedCount, checkpoint: last && this.#checkpoint(last.hash) };
  }

  #progress(plan: BasePlan) {
    const { cachedCount } = this.#furthestStep(plan);
    const previous = this.#store.bases.get(plan.id) ?? this.#store.bases.find({ scope: plan.scope });
    return { cachedCount, steps: explainSteps(plan, cachedCount, previous) };
  }

  #begin(wanted: WantedBase, title: string): SharedRun {
    const { plan } = wanted;
    const operation = new Operation(title);
    const result = this.#leases
      .hold(`base:${plan.id}`, "The base", operation, (lease) => this.#provision(wanted, operation, lease))
      .finally(() => {
        if (this.#runs.get(plan.id) === run) this.#runs.delete(plan.id);
      });
    const run = { plan, operation, result, waiters: 0 };
    this.#runs.set(plan.id, run);
    return run;
  }

  async #join(run: SharedRun, operation: Operation): Promise<Provisioned> {
    const unfollow = run.operation.follow((event) => operation.emit(event));
    run.waiters++;
    try {
      return await operation.until(run.result);
    } finally {
      if (--run.waiters === 0 && operation.signal.aborted) {
        run.operation.cancel();
        await run.result.catch(() => {});
      }
      unfollow();
    }
  }

  async #provision(wanted: WantedBase, operation: Operation, lease: Lease): Promise<Provisioned> {
    const { plan } = wanted;
    const { bases } = this.#store;
    await operation.until(this.#leases.settled(`cache:${plan.scope}`));
    const { cachedCount, steps: progress } = this.#progress(plan);
    const finished = this.#checkpoint(plan.id);
    if (finished) return { checkpoint: finished, steps: withoutInternal(plan, progress) };

    const cached = plan.steps.slice(0, cachedCount);
    for (const { step } of cached)
      operation.emit({ type: "step", id: `step:${step.id}`, title: stepTitle(step), state: "cached" });
    const { id, scope, fingerprint, withSecrets } = plan;
    const startedAt = Date.now();
    const logs = { ...bases.get(id)?.logs };
    lease.write(() =>
      bases.replace({
        id,
        scope,
        state: "provisioning",
        error: null,
        fingerprint,
        progress,
        logs,
        withSecrets,
        startedAt,
        wantedAt: startedAt,
      }),
    );
    const record = (stepId: string | undefined, state: StepReport["state"]) => {
      for (const step of progress) if (step.id === stepId) step.state = state;
      const hash = plan.steps.find(({ step }) => step.id === stepId)?.hash;
      if (hash) logs[hash] = operation.outputOf(`step:${stepId}`);
      bases.update(id, { progress, logs });
    };

    try {
      using delivery = wanted.secrets();
      const checkpoint = await buildBase({
        ...wanted,
        store: this.#store,
        limits: limitsOn(this.#limits, wanted.provider.capabilities),
        meters: this.#usage.meters,
        from: this.#furthestStep(plan).checkpoint,
        steps: plan.steps.slice(cachedCount),
        delivery,
        operation,
        lease,
        record,
      });
      lease.write(() => bases.update(id, { state: "ready" }));
      return { checkpoint, steps: withoutInternal(plan, progress) };
    } catch (cause) {
      const error = BaseforkError.from(cause);
      lease.write(() => {
        if (hasCode(error, "cancelled", "source_changed")) return bases.update(id, { state: "none" });
        record(progress.findLast(({ state }) => state === "running")?.id, "failed");
        bases.update(id, { state: "error", error: error.toJSON() });
      });
      throw error;
    }
  }
}

const withoutInternal = (plan: BasePlan, steps: StepReport[]) =>
  steps.filter((_, index) => !plan.steps[index]?.internal);
