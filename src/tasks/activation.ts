import { isDeepStrictEqual } from "node:util";
import type { UpRequest } from "../api/requests.ts";
import type { Operation } from "../operations/operation.ts";
import { assertAllowed } from "../secrets/delivery.ts";
import { stopServices } from "../services/services.ts";
import { Attempt, assertWithinQuotas, recordTask } from "./attempt.ts";
import { bind, pinned } from "./binding.ts";
import { changeTask } from "./change-task.ts";
import { saveBefore } from "./checkpoints/checkpoints.ts";
import { sandboxOf } from "./contents.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { converge } from "./converge.ts";
import { forkBase } from "./fork-base.ts";
import { findTask, type HeldTask } from "./held-task.ts";
import { readTarget, type Target } from "./inputs.ts";
import { bootShowing, halt } from "./machine.ts";
import { rebase } from "./rebase.ts";
import { keepSpares } from "./spares/wanted.ts";
import { sendChanges } from "./sync-task.ts";

type Options = Omit<UpRequest, "dir" | "checkout" | "project" | "name" | "wait">;

/**
 * The main job. A new task is a fork of its base with its own source. An existing one keeps its data: it is synced, and
 * reruns the steps whose inputs changed. `worktree` is null for an app, whose files are its own once it has them.
 */
export function up(
  context: TaskContext,
  key: TaskKey,
  worktree: string | null,
  options: Options,
  operation: Operation,
) {
  return changeTask(context, key, operation, async (held) => {
    const existing = findTask(context, key);
    const binding = bind(existing, worktree, options);
    if (existing?.sandboxId && worktree === null && !options.rebase) return resume(held, options);

    const target = await readTarget(held, binding);
    const { profile } = target;
    if (worktree !== null) assertAllowed(profile.secrets.allow, Object.keys(options.secrets ?? {}));
    await new Attempt(held, { ...options, binding, profile }).run((attempt) => {
      if (!existing?.sandboxId) return create(held, attempt, target, options);
      if (!options.rebase) return refresh(held, attempt, target, options);
      return context.bases.use(target, operation, options, (base) => rebase(held, attempt, base, target, options));
    });
  });
}

/** Records an app as `none`, and makes nothing yet. One that exists is left in its state. */
export function record(
  context: TaskContext,
  key: TaskKey,
  options: Pick<Options, "labels" | "secrets">,
  operation: Operation,
) {
  return changeTask(context, key, operation, async (held) => {
    const isNew = !findTask(context, key);
    assertWithinQuotas(held, options.labels, { starts: false });
    held.lease.write(() => recordTask(held, options));
    if (isNew) context.events.emit(key, "none");
  });
}

/** Starts a task with the source and profile that it has. */
export function start(context: TaskContext, key: TaskKey, operation: Operation) {
  return changeTask(context, key, operation, async (held) => {
    if (held.row.sandboxId) return resume(held, {});
    const target = await readTarget(held, pinned(held.row));
    await new Attempt(held, { profile: target.profile }).run((attempt) => create(held, attempt, target, {}));
  });
}

/** Makes the task a new fork of the base that its source calls for now. What it held is saved first. */
export function reset(context: TaskContext, key: TaskKey, options: Pick<Options, "resume">, operation: Operation) {
  return changeTask(context, key, operation, async (held) => {
    const target = await readTarget(held, pinned(held.row));
    await new Attempt(held, { profile: target.profile }).run((attempt) => create(held, attempt, target, options));
  });
}

function create(held: HeldTask, attempt: Attempt, target: Target, options: Options): Promise<void> {
  const { context, key, operation } = held;
  return context.bases.use(target, operation, options, async (base) => {
    if (held.row.sandboxId) {
      attempt.commit();
      await halt(held);
      await saveBefore(held, "reset", { undone: context.store.taskCheckpoints.list({ taskId: held.row.id }) });
    }
    const { agent, workspace } = await forkBase(held, base, target);
    attempt.commit();
    await converge(held, agent, workspace);
    if (held.row.ref === null) keepSpares(context, key.project, { ...target, base });
  });
}

async function resume(held: HeldTask, options: Options): Promise<void> {
  const { profile } = sandboxOf(held.row).contents.recipe;
  await new Attempt(held, { ...options, profile }).run(async (attempt) => {
    const agent = await bootShowing(held);
    attempt.commit();
    await converge(held, agent);
  });
}

async function refresh(held: HeldTask, attempt: Attempt, target: Target, { force }: Options): Promise<void> {
  const { plan, profile, recipe } = target;
  const { imageId, recipe: old } = sandboxOf(held.row).contents;
  const before = old.profile.services;
  if (plan.image.id !== imageId) {
    held.operation.warn({
      code: "toolchain_changed",
      message:
        "The toolchain or a preset changed, but a task keeps the one that it was forked with. `basefork up --rebase` moves it.",
    });
  }
  const agent = await bootShowing(held);
  // Limits that the host refuses must leave the task as it is, and a raised one must hold for the files that come.
  await held.provider.setResources(sandboxOf(held.row).sandboxId, profile.resources ?? {});
  await sendChanges(held, agent, target, { force });
  attempt.commit();
  // A server that holds secrets must not see a policy that they weren't granted under.
  const losesGrant = old.profile.secrets.allow.length > 0 && !isDeepStrictEqual(old.profile.network, profile.network);
  await stopServices(
    agent,
    before.filter(
      (service) => (losesGrant && !service.preset) || !profile.services.some(({ name }) => name === service.name),
    ),
  );
  held.update({ recipe });
  await converge(held, agent);

  // Work on a project wakes its base, but an old task's never displaces another.
  const { store, spares } = held.context;
  const base = held.row.ref === null && !spares.has(plan.scope) && store.checkpoints.find({ hash: plan.id });
  if (base) keepSpares(held.context, held.key.project, { ...target, base });
}
