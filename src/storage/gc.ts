import type { GcReport, GcRequest } from "../api/storage.ts";
import type { Lease } from "../operations/leases.ts";
import type { Operation } from "../operations/operation.ts";
import { BaseforkError, hasCode } from "../protocol/errors.ts";
import type { TaskCheckpointRow } from "../store/rows.ts";
import { holdIfFree } from "../tasks/held-task.ts";
import { reasonToKeep } from "../tasks/work/unsaved.ts";
import { taskAccount } from "../usage/accounts.ts";
import { dayMs } from "../usage/amounts.ts";
import { Collection, type Garbage } from "./collection.ts";
import { ownersOf, type StorageContext } from "./owners.ts";
import { surveyAll } from "./survey.ts";
import { removeUnusedBases } from "./unused-bases.ts";

const automaticKeptMs = 7 * dayMs;

/** Deletes what nothing needs. Of a provider that doesn't answer, nothing is deleted, not even a record. */
export function gc(context: StorageContext, request: GcRequest, operation: Operation) {
  const { dryRun = false, orphans = false } = request;
  return context.leases.hold("gc", "The home", operation, async (lease): Promise<GcReport> => {
    const { surveys, warnings } = await operation.step("survey", "Measuring", () =>
      operation.until(context.bases.purged().then(() => surveyAll(context))),
    );
    const report: GcReport = { dryRun, removed: [], freedBytes: 0, orphans: [], warnings };
    for (const survey of surveys) {
      const { name } = survey.provider;
      const collection = new Collection(context, survey, operation, dryRun);
      try {
        await operation.step(`gc:${name}`, `${dryRun ? "Looking through" : "Pruning"} ${name}`, () =>
          collect(collection, lease, request),
        );
      } catch (cause) {
        const error = BaseforkError.from(cause);
        if (hasCode(error, "cancelled", "lease_lost", "internal")) throw error;
        warnings.push({ code: "gc_incomplete", message: `Pruning ${name} stopped early: ${error.message}` });
      }
      warnings.push(...collection.warnings);
      report.removed.push(...collection.describe(collection.removed));
      if (!orphans) report.orphans.push(...collection.describe(orphansIn(collection)));
    }
    if (!dryRun) context.store.compact();
    return { ...report, freedBytes: report.removed.reduce((sum, { bytes }) => sum + bytes, 0) };
  });
}

async function collect(collection: Collection, lease: Lease, { orphans, force }: GcRequest): Promise<void> {
  await removeOldCheckpoints(collection, force);
  if (orphans) await collection.remove(lease, orphansIn(collection));
  await removeUnusedBases(collection);
  lease.check();
  const pruned = await collection.survey.provider.prune?.(collection.isDry ? { gone: collection.gone } : undefined);
  collection.note((pruned ?? []).map(({ name, bytes }) => ({ kind: "tool", name, bytes, resources: [] })));
}

/**
 * A task that is busy, perhaps with restoring one of them, keeps its own until the next time. So does one whose sandbox
 * is missing: they may be all that is left of it, or this may be another engine than the one that has them.
 */
async function removeOldCheckpoints(collection: Collection, force = false): Promise<void> {
  const { context, survey } = collection;
  const { store } = context;
  const before = context.usage.ledger.now() - automaticKeptMs;
  const oldOnes = (filter: { taskId?: string }) =>
    store.taskCheckpoints.list({ ...filter, automatic: true }).filter(({ createdAt }) => createdAt < before);
  const present = new Set<string | null>(survey.inventory.sandboxes.map(({ id }) => id));
  for (const taskId of new Set(oldOnes({}).map((row) => row.taskId))) {
    const task = store.tasks.get(taskId);
    const project = task && store.projects.get(task.projectId);
    if (!task || project?.provider !== survey.provider.name || !present.has(task.sandboxId)) continue;
    const account = taskAccount(project, task);
    await holdIfFree(context, { project, name: task.name }, "gc", async (held) => {
      const rows: TaskCheckpointRow[] = [];
      for (const row of oldOnes({ taskId })) {
        collection.operation.signal.throwIfAborted();
        const reason = force ? undefined : await reasonToKeep(held, row);
        if (reason === undefined) rows.push(row);
        else {
          const message = `Kept checkpoint ${row.name} of ${project.name}/${task.name}, which ${reason} \`basefork restore\` returns to it, and \`gc --force\` deletes it.`;
          collection.warnings.push({ code: "unpulled_changes", message });
        }
      }
      const garbage = rows.map(
        ({ id, name }): Garbage => ({ kind: "checkpoint", name, account, resources: [{ kind: "checkpoint", id }] }),
      );
      return collection.remove(held.lease, garbage, () => store.forgetCheckpoints("taskCheckpoints", rows));
    });
  }
}

/** All that Basefork makes is journalled first, so what the provider listed and the store doesn't know is nobody's. */
function orphansIn({ context, survey: { inventory, holdings, owners }, gone }: Collection): Garbage[] {
  const now = ownersOf(context);
  // A holder that isn't listed is a cache.
  const kinds = new Map<string, Garbage["resources"][number]["kind"]>([
    ...holdings.flatMap(({ holders }) => holders.map((id) => [id, "cache"] as const)),
    ...inventory.checkpoints.map((id) => [id, "checkpoint"] as const),
    ...inventory.sandboxes.map(({ id }) => [id, "sandbox"] as const),
  ]);
  return [...kinds]
    .filter(([id]) => !owners.has(id) && !now.has(id) && !gone.has(id))
    .map(([id, kind]) => ({ kind: "orphan", name: `${kind} ${id}`, resources: [{ kind, id }] }));
}
