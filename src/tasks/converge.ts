import type { Profile, Service } from "../profile/profile.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { awaitPreviews } from "../services/await-previews.ts";
import { isServiceFailure } from "../services/failure.ts";
import { applicationPreview, previewsOf } from "../services/preview-port.ts";
import { Services, stopServices } from "../services/services.ts";
import { runStep } from "../steps/run-step.ts";
import { trackGenerated } from "../sync/scan.ts";
import type { Workspace } from "../sync/workspace.ts";
import { keepingWork } from "./checkpoints/before-steps.ts";
import { configure } from "./configure.ts";
import { sandboxOf } from "./contents.ts";
import type { HeldTask } from "./held-task.ts";

/**
 * Brings a booted sandbox to what its recipe says: runs the steps whose inputs changed, starts every service that isn't
 * running as described, and waits for health. `untouched` is the workspace of a new fork, which nobody else has used.
 */
export async function converge(held: HeldTask, agent: AgentClient, untouched?: Workspace): Promise<void> {
  const { context, operation, row } = held;
  const { profile, stepHashes } = sandboxOf(row).contents.recipe;
  const names = (previews: Profile["previews"]) => previews.map(({ name }) => name);
  await context.addresses.release(row.id, names(previewsOf(profile)));
  operation.warn(...(await context.addresses.assign(held.key.project, row, names(profile.previews))));
  await held.provider.setResources(sandboxOf(row).sandboxId, profile.resources ?? {});
  const run = await configure(held, agent, profile);
  // After the secrets, which a changed policy withholds. A new fork has its policy already.
  if (!untouched) await held.provider.setEgress(sandboxOf(row).sandboxId, profile.network.egress);
  const services = new Services(run);

  const done = new Map(Object.entries(row.doneSteps));
  const pending = [...profile.prepare, ...profile.setup, ...profile.taskSetup].filter(
    ({ id }) => done.get(id) !== stepHashes[id],
  );
  const runPending = async () => {
    for (const step of pending) {
      // A run that fails halfway has spoilt the effects of the last good one too.
      done.delete(step.id);
      held.update({ doneSteps: Object.fromEntries(done) });
      await runStep(run, services, step);
      done.set(step.id, stepHashes[step.id] ?? "");
      held.update({ doneSteps: Object.fromEntries(done) });
    }
  };

  if (pending.length > 0 && untouched) {
    const scan = { maxFiles: context.limits.sourceFiles, signal: operation.signal };
    held.recordWorkspace(await trackGenerated(agent, untouched, scan, runPending));
  } else if (pending.length > 0) {
    // A server must not keep the dependencies that it loaded before they were installed again.
    if (pending.some((step) => !profile.taskSetup.includes(step)))
      await stopServices(agent, profile.services.filter(isOwn));
    await keepingWork(held, agent, runPending);
  }
  await services.startAll();
  held.health = await awaitPreviews(run, expectations(held));
}

const expectations = ({ context, row }: HeldTask) => ({
  tolerant: row.hasRun,
  mayListen: !row.hasRun || context.addresses.of(row.id, applicationPreview.name) !== undefined,
});

const isOwn = ({ preset }: Service) => !preset;

/** Starts a running task's services that are down or out of date. Broken code is normal there, so a failure only warns. */
export async function reviveServices(held: HeldTask, agent: AgentClient, profile: Profile): Promise<void> {
  const run = await configure(held, agent, profile);
  try {
    await new Services(run, "unmounted").startAll();
    await awaitPreviews(run, expectations(held));
  } catch (error) {
    if (!isServiceFailure(error)) throw error;
    held.operation.warn({ code: error.code, message: error.message });
  }
}
