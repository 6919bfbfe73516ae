import { listNames } from "../../api/wording.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { TaskCheckpointRow, TaskRow } from "../../store/rows.ts";
import type { Store } from "../../store/store.ts";

/** `stem-1`, or the number after the highest that the task has. */
export function numberedName(store: Store, task: TaskRow, stem: string): string {
  const numbers = store.taskCheckpoints
    .list({ taskId: task.id })
    .map(({ name }) =>
      name.startsWith(`${stem}-`) && /^\d{1,9}$/.test(name.slice(stem.length + 1))
        ? Number(name.slice(stem.length + 1))
        : 0,
    );
  return `${stem}-${numbers.reduce((a, b) => Math.max(a, b), 0) + 1}`;
}

export function assertUnusedName(store: Store, task: TaskRow, name: string): void {
  if (!store.taskCheckpoints.find({ taskId: task.id, name })) return;
  throw new BaseforkError("already_exists", `Task ${task.name} already has a checkpoint named ${name}.`, {
    hint: "Choose another name, or leave it out.",
  });
}

export function requireCheckpoint(store: Store, task: TaskRow, name: string): TaskCheckpointRow {
  const checkpoint = store.taskCheckpoints.find({ taskId: task.id, name });
  if (checkpoint) return checkpoint;
  const names = store.taskCheckpoints.list({ taskId: task.id }).map((known) => known.name);
  throw new BaseforkError("unknown_checkpoint", `Task ${task.name} has no checkpoint named ${name}.`, {
    hint: names.length > 0 ? `Its checkpoints: ${listNames(names.toReversed())}.` : "`basefork checkpoint` takes one.",
  });
}
