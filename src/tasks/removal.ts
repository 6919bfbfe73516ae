import type { Operation } from "../operations/operation.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { type HeldTask, holdTask, requireTask, taskResource } from "./held-task.ts";
import { assertNothingToLose } from "./work/unsaved.ts";

/** Works from every state. Without `force`, it refuses a task that holds source changes which exist nowhere else. */
export function remove(context: TaskContext, key: TaskKey, { force }: { force?: boolean }, operation: Operation) {
  const task = requireTask(context, key);
  // A first activation holds nobody's work, and may be stuck in a step.
  const abandons = task.state === "creating" && (force || !task.hasRun) && operation.waits;
  if (abandons) context.leases.holder(taskResource(key))?.cancel();
  return holdTask(context, key, operation, async (held) => {
    if (!context.store.tasks.get(task.id)) return;
    using _ = context.activity.close(task.id);
    if (!force) await operation.step("check", "Checking for changes", () => assertNothingToLose(held));
    await operation.step("remove", `Removing ${key.name}`, () => erase(held));
  });
}

/** Deletes the task and all that it holds. An app's project goes with its task. */
export async function erase(held: HeldTask): Promise<void> {
  const { store, addresses, connections, supplied, activity, events } = held.context;
  const { id, sandboxId, synced, generated, saved } = held.row;
  const { project } = held.key;
  const checkpoints = store.taskCheckpoints.list({ taskId: id });
  // Before anything is awaited, so that no write is acknowledged between a check and this.
  if (sandboxId !== null) connections.close(sandboxId);
  await addresses.release(id);
  const owned = [
    ...(sandboxId ? [{ kind: "sandbox", id: sandboxId } as const] : []),
    ...checkpoints.map(({ id }) => ({ kind: "checkpoint", id }) as const),
  ];
  await held.provider.discardAll(owned, () => {
    store.forgetCheckpoints("taskCheckpoints", checkpoints);
    store.tasks.delete(id);
    store.manifests.release(synced, generated, saved);
    if (project.template !== null) store.projects.delete(project.id);
  });
  supplied.forget(id);
  activity.forget(id);
  events.emit(held.key, "removed");
}
