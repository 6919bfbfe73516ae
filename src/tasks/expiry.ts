import { hasCode } from "../protocol/errors.ts";
import type { TaskRow } from "../store/rows.ts";
import type { TaskContext } from "./context.ts";
import { findTask, type HeldTask, holdIfFree } from "./held-task.ts";
import { freeze, halt } from "./machine.ts";
import { erase } from "./removal.ts";
import { assertNothingToLose } from "./work/unsaved.ts";

/** Pauses, stops and deletes the tasks that have been idle for as long as their profile's `[lifecycle]` allows. */
export class Expiry {
  readonly #context: TaskContext;
  /** When each task was found to hold unpulled work. It isn't checked again until it is used, pulled or exported. */
  readonly #spared = new Map<string, { at: number; saved: TaskRow["saved"] }>();

  constructor(context: TaskContext) {
    this.#context = context;
  }

  async sweep(): Promise<void> {
    const context = this.#context;
    const due = context.store.tasks.list({ expires: true }).filter((task) => this.#due(task));
    await Promise.all(
      due.map(async ({ projectId, name }) => {
        const project = context.store.projects.get(projectId);
        if (!project) return;
        await holdIfFree(context, { project, name }, `expire ${name}`, (held) => this.#expire(held));
      }),
    );
  }

  #due(task: TaskRow): "pause" | "stop" | "delete" | undefined {
    const { pauseAfterMs, stopAfterMs, deleteAfterMs } = task.recipe?.profile.lifecycle ?? {};
    const idleMs = this.#context.activity.idleMs(task);
    const past = (limitMs: number | undefined) => limitMs !== undefined && idleMs >= limitMs;
    const found = this.#spared.get(task.id);
    const spared = found && found.saved === task.saved && Date.now() - idleMs <= found.at;
    if (past(deleteAfterMs) && !spared && !this.#context.store.projects.get(task.projectId)?.archived) return "delete";
    if (past(stopAfterMs) && (task.state === "running" || task.state === "paused")) return "stop";
    return past(pauseAfterMs) && task.state === "running" ? "pause" : undefined;
  }

  async #expire(held: HeldTask): Promise<void> {
    const task = findTask(held.context, held.key);
    if (!task) return;
    using _ = held.context.activity.close(task.id);
    const due = this.#due(task);
    if (due === "pause") await freeze(held);
    if (due === "stop") {
      await halt(held);
      held.update({ state: "stopped", stoppedByUser: false });
    }
    if (due !== "delete") return;
    try {
      await assertNothingToLose(held);
    } catch (error) {
      if (!hasCode(error, "unpulled_changes")) throw error;
      return void this.#spared.set(task.id, { at: Date.now(), saved: task.saved });
    }
    // It may have been used while it was being checked.
    if (this.#due(held.row) !== "delete") return;
    await erase(held);
    this.#spared.delete(task.id);
  }
}
