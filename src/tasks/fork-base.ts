import type { Service } from "../profile/profile.ts";
import { hasCode } from "../protocol/errors.ts";
import type { RawPath } from "../protocol/manifest.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { readsAny, withDependents } from "../services/container-source.ts";
import { watchersAmong } from "../services/services.ts";
import { manifestDigest } from "../source/digest.ts";
import type { CheckpointRow } from "../store/rows.ts";
import { sendSource } from "../sync/send-source.ts";
import { changedPaths, loadWorkspace, saveWorkspace, type Workspace } from "../sync/workspace.ts";
import type { HeldTask } from "./held-task.ts";
import type { Target } from "./inputs.ts";
import { makeRenamable } from "./machine.ts";
import { NewSandbox } from "./new-sandbox.ts";
import type { SpareSandbox } from "./spares/spare.ts";

/** Work to put back on top of a new fork's source. */
interface Carried {
  paths: readonly RawPath[];
  apply(agent: AgentClient, workspace: Workspace): Promise<unknown>;
}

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

  const id = spare?.sandboxId ?? (await held.provider.create({ checkpoint: base.id }));
  await using sandbox = new NewSandbox(held, id, recipe.profile);
  const agent = await (spare ? sandbox.takeOver(unfit) : sandbox.start());
  if (differs) {
    const goingOn = running.filter((service) => !unfit.includes(service));
    const watchers = watchersAmong(goingOn, { confirm: true });
    const delivery = { source, wanted, workspace, mode: "fresh", watchers } as const;
    workspace = await operation.step("source", "Sending the source", () => sendSource(agent, delivery, operation));
  }
  await carried?.apply(agent, workspace);
  if (!spare) await makeRenamable(agent);
  await sandbox.adopt(() => ({
    recipe,
    imageId: plan.image.id,
    doneSteps: { ...Object.fromEntries(done.map(({ step, hash }) => [step.id, hash])), ...spare?.doneSteps },
    hostCommit: commit,
    ...saveWorkspace(context.store.manifests, workspace),
  }));
  return { agent, workspace };
}
