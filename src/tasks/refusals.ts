import { masked, type Refusal } from "../network/refusals.ts";
import type { TaskRow } from "../store/rows.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { secretsOf } from "./secrets.ts";

/** What the task's sandbox has been refused, oldest first. */
export async function refusalsOf(context: TaskContext, { project }: TaskKey, task: TaskRow): Promise<Refusal[]> {
  if (task.sandboxId === null) return [];
  const refusals = await context.provider(project.provider).refusals(task.sandboxId);
  return refusals.length > 0 ? masked(refusals, [...secretsOf(context, project, task).values()]) : [];
}
