import type { CheckpointInfo } from "../../api/task.ts";
import type { Operation } from "../../operations/operation.ts";
import { hasCode } from "../../protocol/errors.ts";
import type { Manifest } from "../../protocol/manifest.ts";
import type { Recipe, TaskCheckpointRow } from "../../store/rows.ts";
import { sandboxOf, savedOf } from "../contents.ts";
import type { TaskContext, TaskKey } from "../context.ts";
import { type HeldTask, holdTask, requireTask } from "../held-task.ts";
import { assertUnusedName, numberedName } from "./names.ts";

/** Saves the task's files as they are at this instant, in whatever state it is, and leaves it in that state. */
export function checkpoint(context: TaskContext, key: TaskKey, name: string | undefined, operation: Operation) {
  return holdTask(context, key, operation, async (held) => {
    if (name !== undefined) assertUnusedName(context.store, held.row, name);
    return describeCheckpoint(await save(held, name ?? numberedName(context.store, held.row, "checkpoint"), false));
  });
}

export const listCheckpoints = (context: TaskContext, key: TaskKey) =>
  context.store.taskCheckpoints.list({ taskId: requireTask(context, key).id }).map(describeCheckpoint);

/**
 * The checkpoint that comes before anything which would otherwise lose work. A sandbox that is gone has none. `undone`
 * are the earlier checkpoints whose work goes with it, and `carried` is the work that the task takes along. `recipe` is
 * saved in place of the task's.
 */
export async function saveBefore(
  held: HeldTask,
  what: "restore" | "reset" | "rebase" | "force" | "setup",
  { undone = [], carried, recipe }: { undone?: readonly TaskCheckpointRow[]; carried?: Manifest; recipe?: Recipe } = {},
): Promise<TaskCheckpointRow | undefined> {
  const { context } = held;
  const last = await save(held, numberedName(context.store, held.row, `before-${what}`), true, recipe).catch(
    (error) => {
      if (!hasCode(error, "not_found")) throw error;
      return undefined;
    },
  );
  const tip = last?.id ?? "";
  const mark = (id: string, leftBehind: TaskCheckpointRow["leftBehind"]) =>
    context.store.taskCheckpoints.update(id, { leftBehind });
  held.lease.write(() => {
    for (const { id, leftBehind } of undone) if (!leftBehind) mark(id, { tip });
    if (last) mark(tip, { tip, saved: [...(carried ?? savedOf(context, held.row) ?? [])] });
  });
  return last;
}

async function save(held: HeldTask, name: string, automatic: boolean, recipe?: Recipe): Promise<TaskCheckpointRow> {
  const { sandboxId, contents } = sandboxOf(held.row);
  const id = await held.operation.step(`checkpoint:${name}`, `Saving checkpoint ${name}`, () =>
    held.provider.checkpoint(sandboxId),
  );
  const row = {
    id,
    taskId: held.row.id,
    name,
    automatic,
    leftBehind: null,
    ...contents,
    ...(recipe && { recipe }),
    createdAt: Date.now(),
  };
  held.lease.write(() => {
    held.context.store.taskCheckpoints.insert(row);
    held.provider.keep(id);
  });
  return row;
}

const describeCheckpoint = ({ name, automatic, createdAt }: TaskCheckpointRow): CheckpointInfo => ({
  name,
  automatic,
  createdAt: new Date(createdAt).toISOString(),
});
