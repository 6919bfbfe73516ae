import { type Limits, limitsOn } from "../../api/limits.ts";
import { type BasePlan, taskStepHashes } from "../../bases/plan.ts";
import { FencedProvider } from "../../operations/fenced-provider.ts";
import type { Leases } from "../../operations/leases.ts";
import { Operation } from "../../operations/operation.ts";
import type { Profile } from "../../profile/profile.ts";
import type { Manifest, RawPath } from "../../protocol/manifest.ts";
import type { Provider } from "../../providers/contract.ts";
import type { AgentClient } from "../../sandbox/agent-client.ts";
import { Delivery } from "../../secrets/delivery.ts";
import { awaitPreviews } from "../../services/await-previews.ts";
import { configureSandbox } from "../../services/environment.ts";
import type { Run } from "../../services/run.ts";
import { Services, watchersAmong } from "../../services/services.ts";
import { matchPaths } from "../../source/globs.ts";
import { runStep } from "../../steps/run-step.ts";
import { newId } from "../../store/ids.ts";
import type { CheckpointRow } from "../../store/rows.ts";
import type { Store } from "../../store/store.ts";
import { trackGenerated } from "../../sync/scan.ts";
import { changedPaths, loadWorkspace, type Workspace } from "../../sync/workspace.ts";
import type { Account } from "../../usage/accounts.ts";
import type { Meters } from "../../usage/meters.ts";
import type { Quotas } from "../../usage/quotas.ts";
import type { Connections } from "../connections.ts";

export interface SpareTools {
  store: Store;
  leases: Leases;
  limits: Limits;
  connections: Connections;
  meters: Meters;
  quotas: Quotas;
}

/** What spares are made from. */
export interface Mould {
  provider: Provider;
  base: CheckpointRow;
  plan: BasePlan;
  profile: Profile;
}

/** A spare's sandbox, and what it holds. */
export interface SpareSandbox {
  sandboxId: string;
  agent: AgentClient;
  workspace: Workspace;
  /** The hashes of the `task_setup` steps that it has run, by id. */
  doneSteps: Record<string, string>;
  /** The services that it has started. */
  services: Profile["services"];
  /** Whether those were seen healthy. One that needs the network may be stuck for good until it is restarted. */
  isProven: boolean;
  /** The files that its `task_setup` steps wrote. */
  written: RawPath[];
}

/** How many source files a spare makes renamable, since it has the time. */
const renamableEntries = 50_000;

/**
 * A fork of a base, started ahead of need, with no secret and no egress. Its sandbox stays in the journal until a task
 * adopts it, so a daemon's next start deletes it, and it is never handed out twice.
 */
export class Spare {
  readonly hot: boolean;
  /** Set once it can be claimed, which for a hot one is before its servers have finished warming. */
  sandbox: SpareSandbox | undefined;
  /** Set once it is fully warm. */
  refillMs: number | undefined;
  /** Rejects if it couldn't be warmed. A claim or a discard ends it early. */
  readonly warmed: Promise<void>;
  readonly #tools: SpareTools;
  readonly #mould: Mould;
  readonly #account: Account;
  readonly #operation = new Operation("warming a spare");
  readonly #resource = newId("spare:");
  #sandboxId: string | undefined;

  constructor(tools: SpareTools, mould: Mould, account: Account, hot: boolean) {
    this.#account = account;
    this.#tools = tools;
    this.#mould = mould;
    this.hot = hot;
    const startedAt = performance.now();
    this.warmed = this.#hold(this.#operation, (provider) => this.#warm(provider)).then(
      () => {
        this.refillMs = Math.round(performance.now() - startedAt);
      },
      (error) => (this.#operation.signal.aborted ? undefined : Promise.reject(error)),
    );
  }

  /** Ends the warming, and leaves the sandbox to the caller. */
  async release(): Promise<SpareSandbox> {
    const sandbox = this.sandbox as SpareSandbox;
    this.#operation.cancel();
    await this.warmed;
    if (this.hot) await sandbox.agent.call("endPriming", {});
    return sandbox;
  }

  discard(): Promise<void> {
    this.#operation.cancel();
    return this.#hold(new Operation("ending a spare"), async (provider) => {
      if (this.#sandboxId === undefined) return;
      this.#tools.connections.close(this.#sandboxId);
      await provider.discard("sandbox", this.#sandboxId);
    });
  }

  #hold(operation: Operation, work: (provider: FencedProvider) => Promise<void>): Promise<void> {
    const { leases, store, meters } = this.#tools;
    return leases.hold(this.#resource, "A spare", operation, (lease) =>
      work(new FencedProvider(this.#mould.provider, store, lease, { meters, account: () => this.#account })),
    );
  }

  async #warm(provider: FencedProvider): Promise<void> {
    const { store, connections } = this.#tools;
    const limits = limitsOn(this.#tools.limits, this.#mould.provider.capabilities);
    const { base, plan, profile } = this.#mould;
    const operation = this.#operation;
    const { signal } = operation;
    const sandboxId = await provider.create({ checkpoint: base.id });
    this.#sandboxId = sandboxId;
    await provider.setResources(sandboxId, profile.resources ?? {});
    await provider.start(sandboxId, { egress: profile.network.egress, gated: true, signal });
    const { agent } = connections.open(this.#mould.provider, sandboxId);
    const forked = loadWorkspace(store.manifests, base);
    const run: Run = { agent, profile, limits, operation, source: () => forked.synced, previewUrls: new Map() };
    await agent.call("makeRenamable", { mostEntries: renamableEntries }, { signal });
    await configureSandbox(run, new Delivery([], []));
    let workspace = forked;
    if (!this.hot) {
      // The agent's first calls of each kind are its slowest.
      for (let round = 0; round < 3; round++) {
        await agent.call("exec", { command: ["echo"] }, { signal });
        await agent.call("status", {}, { signal });
      }
      this.sandbox = { sandboxId, agent, workspace, doneSteps: {}, services: [], isProven: true, written: [] };
      return;
    }

    const services = new Services(run);
    if (profile.taskSetup.length > 0) {
      workspace = await trackGenerated(agent, workspace, { maxFiles: limits.sourceFiles, signal }, async () => {
        for (const step of profile.taskSetup) await runStep(run, services, step);
      });
    }
    const hashes = taskStepHashes(plan, asRunOn(profile, workspace.synced), workspace.synced);
    const doneSteps = Object.fromEntries(profile.taskSetup.map(({ id }) => [id, hashes[id] as string]));
    await services.start(profile.services.map(({ name }) => name));
    const written = changedPaths(forked.generated, workspace.generated);
    this.sandbox = { sandboxId, agent, workspace, doneSteps, services: profile.services, isProven: false, written };

    await awaitPreviews(run, { tolerant: false, mayListen: true });
    this.sandbox.isProven = true;
    const watchers = watchersAmong(profile.services, { confirm: true });
    if (watchers) await agent.call("prime", watchers, { signal, deadlineMs: 3 * limits.readinessMs });
  }
}

/** The profile was resolved on some task's source, and a step's `cache_key` may match other files in the base's. */
function asRunOn(profile: Profile, source: Manifest): Profile {
  const paths = new Set(profile.taskSetup.length > 0 ? source.keys() : []);
  const taskSetup = profile.taskSetup.map((step) => ({
    ...step,
    inputs:
      step.inputs &&
      [
        ...new Set([...step.inputs.filter((path) => paths.has(path as RawPath)), ...matchPaths(paths, step.cacheKey)]),
      ].sort(),
  }));
  return { ...profile, taskSetup };
}
