import type { Operation } from "../../operations/operation.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { TaskRow } from "../../store/rows.ts";
import { Attempt } from "../attempt.ts";
import { changeTask } from "../change-task.ts";
import { contentsOf, sandboxOf } from "../contents.ts";
import type { TaskContext, TaskKey } from "../context.ts";
import { converge } from "../converge.ts";
import { findTask, forkResource, holdTask, requireTask } from "../held-task.ts";
import { replaceSandbox } from "../new-sandbox.ts";
import { erase } from "../removal.ts";
import { requireCheckpoint } from "./names.ts";

/**
 * Makes a new task with all that this one holds at this instant, or held at the checkpoint `from`. The original goes on, and
 * is held only while it is copied.
 */
export async function fork(
  context: TaskContext,
  key: TaskKey,
  newKey: TaskKey,
  from: string | undefined,
  operation: Operation,
) {
  const assertNew = () => {
    if (!findTask(context, newKey)) return;
    throw new BaseforkError("already_exists", `There is already a task named ${newKey.name}.`, {
      hint: "Choose another name.",
    });
  };
  const earlier = (task: TaskRow) => (from === undefined ? undefined : requireCheckpoint(context.store, task, from));
  sandboxOf(requireTask(context, key));
  earlier(requireTask(context, key));
  // Refused before any lease is taken, so that two forks in opposite directions never wait for each other.
  assertNew();
  return changeTask(context, newKey, operation, async (held) => {
    assertNew();
    const source = requireTask(context, key);
    const { worktree, ref, withGrant, labels, id: originalId } = source;
    const { profile } = (earlier(source) ?? sandboxOf(source).contents).recipe;
    const secrets = Object.fromEntries(
      [...context.supplied.of(originalId)].map(([name, value]) => [name, value.reveal()]),
    );
    const terms = { binding: { worktree, ref, withGrant }, labels, secrets, profile };
    const copy = async (attempt: Attempt) => {
      const agent = await holdTask(context, key, operation, async (original) => {
        const checkpoint = earlier(original.row);
        const { sandboxId, contents: current } = sandboxOf(original.row);
        const contents = checkpoint ? contentsOf(checkpoint) : current;
        const { hasRun, saved } = original.row;
        const id =
          checkpoint?.id ??
          (await operation.step("checkpoint", `Saving ${key.name}`, () => original.provider.checkpoint(sandboxId)));
        try {
          const forked = await replaceSandbox(held, id, contents);
          held.update({ hasRun, saved });
          return forked;
        } finally {
          if (!checkpoint) await original.provider.discard("checkpoint", id);
        }
      });
      attempt.commit();
      await converge(held, agent);
    };
    const attempt = () => new Attempt(held, terms).run(copy);
    await context.leases.hold(forkResource(newKey), `Task ${newKey.name}`, operation, attempt).catch(async (error) => {
      // Without the original's files it is no fork, and starting it would make a task from the base.
      if (findTask(context, newKey)?.sandboxId === null) await erase(held);
      throw error;
    });
  });
}
