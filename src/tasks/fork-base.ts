import type { Service } from "../profile/profile.ts";
import { hasCode } from "../protocol/errors.ts";
import type { RawPath } from "../protocol/manifest.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { readsAny, withDependents } from "../services/container-source.ts";
import { forgetBuilds } from "../services/images.ts";
import { watchersAmong, windDown } from "../services/services.ts";
import { manifestDigest } from "../source/digest.ts";
import { asSource } from "../source/spool.ts";
import type { CheckpointRow, ProjectRow } from "../store/rows.ts";
import { sendSource } from "../sync/send-source.ts";
import { changedPaths, loadWorkspace, saveWorkspace, type Workspace, withPaths } from "../sync/workspace.ts";
import type { Attempt } from "./attempt.ts";
import { saveBefore } from "./checkpoints/checkpoints.ts";
import { sandboxOf } from "./contents.ts";
import type { TaskContext } from "./context.ts";
import { converge } from "./converge.ts";
import type { HeldTask } from "./held-task.ts";
import type { Target } from "./inputs.ts";
import { bootShowing, halt } from "./machine.ts";
import { replaceSandbox } from "./replace-sandbox.ts";
import type { Mould, SpareSandbox } from "./spares/spare.ts";
import { sendChanges } from "./sync-task.ts";
import { collectWork, newSpool } from "./work/work.ts";

/** Work to put back on top of a new fork's source. */
interface Carried {
  paths: readonly RawPath[];
  apply(agent: AgentClient, workspace: Workspace): Promise<unknown>;
}

/** Keeps spares of a base for the project's next tasks: as many as its template was added with, or its profile asks for. */
export function keepSpares({ spares, store }: TaskContext, project: ProjectRow, mould: Mould): void {
  const own = project.template === null ? undefined : store.recall(templateSparesKey(project.template));
  spares.keepFor(project, mould, own ? Number(own) : mould.profile.pool.spares);
}

export const templateSparesKey = (template: string) => `spares:${template}`;

/** Makes the task a new fork of a base, with the target's source in it. */
export async function forkBase(held: HeldTask, base: CheckpointRow, target: Target, carried?: Carried) {
  const { context, operation } = held;
  const ownSecrets = context.supplied.of(held.row.id).size > 0;
  const spare = carried ? undefined : await context.spares.claim({ ...target, base }, target, { ownSecrets });
  try {
    return await fillFork(held, base, target, { spare, carried });
  } catch (error) {
    // A spare only saves time, so a fault of its own never fails the task.
    if (!spare || operation.signal.aborted || hasCode(error, "lease_lost")) throw error;
    return fillFork(held, base, target, {});
  }
}

async function fillFork(
  held: HeldTask,
  base: CheckpointRow,
  { plan, source, wanted, recipe, commit }: Target,
  { spare, carried }: { spare?: SpareSandbox; carried?: Carried },
) {
  const { context, operation } = held;
  const differs = manifestDigest(wanted) !== base.synced;
  const running = spare?.services ?? [];
  // Only a dev server on its own can be shown to have seen the task's source. No signal shows it for any other service.
  const changed = spare && recipe.profile.compose ? changedPaths(spare.workspace.synced, wanted) : [];
  const isFresh = (service: Service) =>
    service.compose ? !readsAny(service, changed) : service.soleDevServer || !differs;
  const unfit = withDependents(running, (service) => !service.preset && !(spare?.isProven && isFresh(service)));
  let workspace = spare?.workspace ?? loadWorkspace(context.store.manifests, base);
  // A step that reads a carried file, as an install reads package.json, has yet to run on it; so have those after it.
  const firstStale = plan.steps.findIndex(({ step }) =>
    carried?.paths.some((path) => step.inputs?.includes(path) ?? true),
  );
  const done = firstStale < 0 ? plan.steps : plan.steps.slice(0, firstStale);

  const agent = await replaceSandbox(
    held,
    spare ? { spare: spare.sandboxId, unfit } : { checkpoint: base.id },
    recipe.profile,
    async (fork) => {
      if (differs) {
        const watchers = watchersAmong(
          running.filter((service) => !unfit.includes(service)),
          { confirm: true },
        );
        const delivery = { source, wanted, workspace, mode: "fresh", watchers } as const;
        workspace = await operation.step("source", "Sending the source", () => sendSource(fork, delivery, operation));
      }
      await carried?.apply(fork, workspace);
      return () => ({
        recipe,
        imageId: plan.image.id,
        doneSteps: { ...Object.fromEntries(done.map(({ step, hash }) => [step.id, hash])), ...spare?.doneSteps },
        hostCommit: commit,
        ...saveWorkspace(context.store.manifests, workspace),
      });
    },
  );
  return { agent, workspace };
}

/** Moves a task to the base that its source calls for now. Its changes to the source come along, and its data is the new base's. */
export async function rebase(
  held: HeldTask,
  attempt: Attempt,
  target: Target,
  options: { force?: boolean; resume?: boolean },
) {
  const { context, operation } = held;
  using _ = context.bases.pin(target.plan);
  const { checkpoint } = await context.bases.ensure(target, operation, options);
  const { services } = sandboxOf(held.row).contents.recipe.profile;
  const old = await bootShowing(held);
  await sendChanges(held, old, target, { force: options.force, unawaited: true });

  attempt.commit();
  await windDown(old, services);
  await using spool = newSpool(context);
  const work = await collectWork(context, held.row, old, spool, operation.signal);
  await halt(held);
  await saveBefore(held, "rebase");

  const apply = (agent: AgentClient, workspace: Workspace) => {
    const wanted = withPaths(workspace.synced, work.paths, work.after);
    const delivery = { source: asSource(work.files), wanted, workspace, mode: "carry" } as const;
    return operation.step("carry", "Carrying the task's changes over", () => sendSource(agent, delivery, operation));
  };
  const { agent } = await forkBase(
    held,
    checkpoint,
    target,
    work.paths.length > 0 ? { paths: work.paths, apply } : undefined,
  );
  await forgetBuilds(
    agent,
    target.profile.services.filter((service) => readsAny(service, work.paths)),
  );
  await converge(held, agent);
}
