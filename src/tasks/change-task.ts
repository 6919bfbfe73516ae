import type { Operation } from "../operations/operation.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { describeTask } from "./describe.ts";
import { type HeldTask, holdTask } from "./held-task.ts";

/** Runs a lifecycle operation, and describes the task as that left it. */
export function changeTask(
  context: TaskContext,
  key: TaskKey,
  operation: Operation,
  work: (held: HeldTask) => Promise<void>,
) {
  return holdTask(context, key, operation, async (held) => {
    await work(held);
    return describeTask(context, key, held.health);
  });
}
