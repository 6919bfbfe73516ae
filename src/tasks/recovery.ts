import { FencedProvider } from "../operations/fenced-provider.ts";
import { Operation } from "../operations/operation.ts";
import { BaseforkError, hasCode } from "../protocol/errors.ts";
import type { Inventory } from "../providers/contract.ts";
import { sandboxOf } from "./contents.ts";
import type { TaskContext } from "./context.ts";
import { reviveServices } from "./converge.ts";
import { forkResource, type HeldTask, holdTask, taskResource } from "./held-task.ts";
import { fail, sandboxGone } from "./machine.ts";
import { erase } from "./removal.ts";

type Report = (error: unknown) => void;

/**
 * Makes the store true again when a daemon starts. It adopts the living, marks the dead `stopped`, and deletes only what
 * the journal lists. Whatever else a provider holds is left alone. `report` gets what could not be put right.
 *
 * Every task's lease is asked for before this returns, so the daemon may serve while a slow provider is still being asked.
 */
export async function recover(context: TaskContext, report: Report): Promise<void> {
  const { store } = context;
  const operation = new Operation("recovery");
  store.write(() => {
    for (const { id } of store.bases.list({ state: "provisioning" })) store.bases.update(id, { state: "interrupted" });
    for (const { id } of store.journal.list()) store.journal.update(id, { stranded: true });
  });

  const abandoned = store.abandonedLeases();
  const inventories = new Map<string, Promise<Found>>();
  const inventoryOf = (provider: string) => {
    const inventory = inventories.get(provider) ?? context.provider(provider).list().then(indexed);
    inventories.set(provider, inventory);
    return inventory;
  };
  const tasks = store.projects.list().flatMap((project) =>
    store.tasks.list({ projectId: project.id }).map(({ name }) =>
      holdTask(context, { project, name }, operation, async (held) => {
        resumeMetering(held);
        // Without the original's files it is no fork, and starting it would make a task from the base.
        if (held.row.sandboxId === null && abandoned.has(forkResource(held.key))) return erase(held);
        const inventory = await inventoryOf(project.provider).catch((error) => keepUnreached(held, error));
        await recoverTask(held, inventory);
        if (held.row.state === "running" && abandoned.has(taskResource(held.key))) await makeWhole(held);
      }),
    ),
  );
  const failures = (await Promise.allSettled(tasks)).flatMap((it) => (it.status === "rejected" ? [it.reason] : []));
  for (const error of new Set(failures)) report(error);
  store.forgetAbandonedLeases();
  await deleteStranded(context, report, { caches: true });
}

/** Deletes what a crash or an unreachable provider left in the journal. A cache may be in use again once the daemon serves. */
export async function deleteStranded(
  { store, leases, provider, usage }: TaskContext,
  report: Report,
  { caches = false } = {},
) {
  const operation = new Operation("deleting what was left behind");
  const failed = new Set<string>();
  // One at a time: a half-made checkpoint and its sandbox must not be deleted side by side.
  for (const { id, kind, provider: name } of store.journal.list({ stranded: true }).toReversed()) {
    if (failed.has(name) || (kind === "cache" && !caches)) continue;
    if (kind === "sandbox") await usage.meters.end(id);
    await leases
      .hold(kind === "cache" ? `cache:${id}` : "journal", id, operation, (lease) =>
        new FencedProvider(provider(name), store, lease).discard(kind, id),
      )
      .catch((error) => {
        if (hasCode(error, "provider_unavailable")) failed.add(name);
        report(error);
      });
  }
}

type Found = ReturnType<typeof indexed>;

const indexed = ({ sandboxes, checkpoints }: Inventory) => ({
  sandboxes: new Map(sandboxes.map((sandbox) => [sandbox.id, sandbox])),
  checkpoints: new Set(checkpoints),
});

const interrupted = () =>
  new BaseforkError("interrupted", "The daemon stopped while this task was being created.", {
    hint: "Run `basefork up` again. The task's files are kept.",
  });

/** The time since the last daemon's reading is recorded only if the next finds the sandbox alive. */
function resumeMetering({ context, key, row, account }: HeldTask): void {
  if (row.sandboxId === null || (row.state !== "running" && row.state !== "paused")) return;
  const isPaused = row.state === "paused";
  context.usage.meters.adopt(context.provider(key.project.provider), row.sandboxId, account, { isPaused });
}

/** Unreachable is not dead: a live task stays as it is, and its next use finds out. */
function keepUnreached(held: HeldTask, error: unknown): never {
  const { row } = held;
  if (row.state === "creating") fail(held, interrupted());
  else if (row.sandboxId !== null && (row.state === "running" || row.state === "paused")) held.connect(row.sandboxId);
  throw error;
}

/** An operation that was cut off may have stopped a running task's services, or given it a sandbox with nothing in force. */
async function makeWhole(held: HeldTask): Promise<void> {
  const { sandboxId, contents } = sandboxOf(held.row);
  const { profile } = contents.recipe;
  const { agent } = held.connect(sandboxId);
  const { services } = await agent.call("status", {});
  const isUp = ({ name }: { name: string }) => services.some((it) => it.name === name && it.state !== "stopped");
  // Only the sandbox still has the values that the SDK passed, and it would lose them.
  if (held.row.suppliedSecrets.length > 0 && profile.services.every(isUp)) return;
  await reviveServices(held, agent, profile);
}

async function recoverTask(held: HeldTask, inventory: Found): Promise<void> {
  const { context, key } = held;
  const { id, state, sandboxId, hasRun } = held.row;
  const sandbox = inventory.sandboxes.get(sandboxId ?? "");

  // A power cut can take a checkpoint that was saved on this machine seconds before it. One that is missing elsewhere may
  // only be in another engine, cluster or registry than the one that was asked.
  const { onHost } = context.provider(key.project.provider).capabilities;
  const lost = context.store.taskCheckpoints
    .list({ taskId: id })
    .filter((row) => onHost && sandbox && inventory.checkpoints.size > 0 && !inventory.checkpoints.has(row.id));
  held.lease.write(() => context.store.forgetCheckpoints("taskCheckpoints", lost));

  const wasLive = state === "running" || state === "paused";
  if (wasLive && sandbox?.running) {
    // The last daemon may have died while it had the sandbox frozen, or half frozen.
    await held.provider.resume(sandbox.id);
    const { agent } = held.connect(sandbox.id);
    // The first call moves the sandbox's fence, which shuts out the daemon before this one.
    await agent.handshake({ deadlineMs: onHost ? 5_000 : 30_000 });
    // The host's network settings may have changed since.
    await held.provider.setEgress(sandbox.id, sandboxOf(held.row).contents.recipe.profile.network.egress);
    return state === "paused" ? held.provider.pause(sandbox.id) : undefined;
  }
  if (sandboxId !== null && (sandbox?.running || wasLive || state === "creating")) await held.provider.stop(sandboxId);

  if (sandboxId !== null && !sandbox) {
    if (state !== "error") fail(held, sandboxGone(held));
  } else if (wasLive || (state === "creating" && hasRun)) {
    held.update({ state: "stopped", stoppedByUser: false });
  } else if (state === "creating") {
    await context.addresses.release(id);
    fail(held, interrupted());
  }
}
