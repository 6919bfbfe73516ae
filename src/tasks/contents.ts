import { BaseforkError } from "../protocol/errors.ts";
import type { Contents, TaskCheckpointRow, TaskRow } from "../store/rows.ts";
import { loadWorkspace } from "../sync/workspace.ts";
import type { TaskContext } from "./context.ts";

/** A task's sandbox and what it holds. Throws `not_running` for a task that has none yet. */
export function sandboxOf(task: TaskRow): { sandboxId: string; contents: Contents } {
  const { sandboxId, recipe, imageId, doneSteps, hostCommit, synced, generated, failure } = task;
  if (sandboxId && recipe && imageId && synced && generated) {
    return { sandboxId, contents: { recipe, imageId, doneSteps, hostCommit, synced, generated } };
  }
  throw new BaseforkError(
    "not_running",
    `Task ${task.name} has no sandbox yet.${failure ? ` ${failure.message}` : ""}`,
    {
      hint: failure?.hint ?? "`basefork start` makes it.",
    },
  );
}

export const workspaceOf = ({ store }: TaskContext, task: TaskRow) =>
  loadWorkspace(store.manifests, sandboxOf(task).contents);

/** The work that was last pulled or exported. */
export const savedOf = ({ store }: TaskContext, { saved }: TaskRow) =>
  saved === null ? undefined : store.manifests.get(saved);

export function contentsOf({ recipe, imageId, doneSteps, hostCommit, synced, generated }: TaskCheckpointRow): Contents {
  return { recipe, imageId, doneSteps, hostCommit, synced, generated };
}
