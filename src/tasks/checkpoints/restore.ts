import type { Operation } from "../../operations/operation.ts";
import { Attempt } from "../attempt.ts";
import { changeTask } from "../change-task.ts";
import { contentsOf } from "../contents.ts";
import type { TaskContext, TaskKey } from "../context.ts";
import { converge } from "../converge.ts";
import { halt } from "../machine.ts";
import { replaceSandbox } from "../new-sandbox.ts";
import { saveBefore } from "./checkpoints.ts";
import { requireCheckpoint } from "./names.ts";

/** Takes the task back to a checkpoint, data and all. What it held is saved first, so this too can be undone. */
export function restore(context: TaskContext, key: TaskKey, name: string, operation: Operation) {
  return changeTask(context, key, operation, async (held) => {
    const checkpoint = requireCheckpoint(context.store, held.row, name);
    await new Attempt(held, { profile: checkpoint.recipe.profile }).run(async (attempt) => {
      using _ = context.activity.close(held.row.id);
      attempt.commit();
      await halt(held);
      const all = context.store.taskCheckpoints.list({ taskId: held.row.id });
      const earlier = all.slice(0, all.findIndex(({ id }) => id === checkpoint.id) + 1);
      await saveBefore(held, "restore", { undone: all.slice(earlier.length) });
      const agent = await replaceSandbox(held, checkpoint.id, contentsOf(checkpoint));
      held.lease.write(() => {
        // The task is back on the way that led here.
        for (const { id, leftBehind } of earlier)
          if (leftBehind && leftBehind.tip === checkpoint.leftBehind?.tip)
            context.store.taskCheckpoints.update(id, { leftBehind: null });
      });
      await converge(held, agent);
    });
  });
}
