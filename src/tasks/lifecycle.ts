import type { Operation } from "../operations/operation.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { withDependents } from "../services/container-source.ts";
import { unknownService } from "../services/failure.ts";
import { forgetBuilds } from "../services/images.ts";
import { stopServices } from "../services/services.ts";
import type { ProjectRow } from "../store/rows.ts";
import { Attempt } from "./attempt.ts";
import { changeTask } from "./change-task.ts";
import { configure } from "./configure.ts";
import { sandboxOf } from "./contents.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { converge, reviveServices } from "./converge.ts";
import { findTask, holdTask } from "./held-task.ts";
import { bootShowing, freeze, halt, settle } from "./machine.ts";

/** Ends every process of the task, and keeps its files and addresses. */
export function stop(context: TaskContext, key: TaskKey, operation: Operation) {
  return changeTask(context, key, operation, async (held) => {
    using _ = context.activity.close(held.row.id);
    await operation.step("stop", `Stopping ${key.name}`, () => halt(held));
    if (held.row.sandboxId !== null) held.update({ state: "stopped", stoppedByUser: true, failure: null });
  });
}

/** Freezes a running task until it is next used. */
export function pause(context: TaskContext, key: TaskKey, operation: Operation) {
  return changeTask(context, key, operation, async (held) => {
    if (held.row.state === "paused") return;
    await settle(held);
    if (held.row.state === "running") return freeze(held);
    throw new BaseforkError("not_running", `Only a running task can be paused, and ${key.name} is ${held.row.state}.`, {
      hint: "`basefork start` starts it.",
    });
  });
}

/** Stops one service, or all of them, and brings the task up again. */
export function restart(context: TaskContext, key: TaskKey, service: string | undefined, operation: Operation) {
  return changeTask(context, key, operation, async (held) => {
    const { profile } = sandboxOf(held.row).contents.recipe;
    const { services } = profile;
    const chosen = services.filter(({ name }) => service === undefined || name === service);
    if (service !== undefined && chosen.length === 0)
      throw unknownService(
        key.name,
        service,
        services.map(({ name }) => name),
      );
    await new Attempt(held, { profile }).run(async (attempt) => {
      const agent = await bootShowing(held);
      attempt.commit();
      await stopServices(
        agent,
        withDependents(services, (each) => chosen.includes(each)),
      );
      await forgetBuilds(agent, chosen);
      await converge(held, agent);
    });
  });
}

/** Gives a project's running tasks the secrets that are granted now, and restarts the services that had others. */
export async function redeliverSecrets(context: TaskContext, project: ProjectRow, operation: Operation): Promise<void> {
  const redeliver = (key: TaskKey) =>
    holdTask(context, key, operation, async (held) => {
      if (!findTask(context, key)) return;
      await settle(held);
      const { state, sandboxId, recipe } = held.row;
      const agent = context.connections.get(sandboxId)?.agent;
      if (!agent || !recipe) return;
      if (state === "running") await reviveServices(held, agent, recipe.profile);
      else await configure(held, agent, recipe.profile);
    });
  await Promise.all(
    context.store.tasks.list({ projectId: project.id }).map(({ name }) => redeliver({ project, name })),
  );
}
