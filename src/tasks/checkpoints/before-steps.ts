import { listNames } from "../../api/wording.ts";
import type { RawPath } from "../../protocol/manifest.ts";
import type { AgentClient } from "../../sandbox/agent-client.ts";
import type { Contents, Recipe } from "../../store/rows.ts";
import { savedWork, unsavedWork } from "../../sync/workspace.ts";
import { sandboxOf, savedOf } from "../contents.ts";
import type { HeldTask } from "../held-task.ts";
import { maskedPaths } from "../secrets.ts";
import { survey } from "../work/work.ts";
import { saveBefore } from "./checkpoints.ts";

/**
 * Runs steps in a sandbox that somebody may have worked in. Work that exists nowhere else is saved first, in a checkpoint
 * that is kept only if the steps changed some of it.
 */
export async function keepingWork(held: HeldTask, agent: AgentClient, steps: () => Promise<void>): Promise<void> {
  const { context, key, operation, row } = held;
  const { taskCheckpoints, manifests } = context.store;
  const look = () => survey(context, row, agent, operation.signal);
  const { files, work } = await look();
  const unsaved = unsavedWork(work, files, savedOf(context, row));
  if (unsaved.length === 0) return steps();
  const checkpoint = await saveBefore(held, "setup", { recipe: withNothingPending(sandboxOf(row).contents) });
  if (!checkpoint) return steps();

  const { id, name, synced, generated } = checkpoint;
  const warn = (verb: string, paths: RawPath[]) => {
    const names = listNames(maskedPaths(context, key.project, row, paths));
    const message = `Setup ${verb} changes that were never pulled: ${names}. Checkpoint ${name} has them, and \`basefork restore\` returns to it.`;
    operation.warn({ code: "work_overwritten", message });
  };
  async function settle() {
    const after = await look().catch(() => undefined);
    if (!after) return warn("may have overwritten", unsaved);
    const lost = new Set(unsaved.filter((path) => after.files.get(path) !== files.get(path)));
    if (lost.size === 0) {
      return held.provider.discard("checkpoint", id, () => {
        taskCheckpoints.delete(id);
        manifests.release(synced, generated);
      });
    }
    const carried = work.filter((path) => !lost.has(path));
    held.lease.write(() =>
      taskCheckpoints.update(id, { leftBehind: { tip: id, saved: [...savedWork(carried, files)] } }),
    );
    warn("overwrote", [...lost]);
  }
  await steps().finally(settle);
}

/** A restore runs the steps that are pending, which would overwrite the work again. These wait for the next `up`. */
function withNothingPending({ recipe, doneSteps }: Contents): Recipe {
  const { profile, stepHashes, madeFrom } = recipe;
  const current = Object.entries(madeFrom?.steps ?? {}).filter(([id]) => doneSteps[id] === stepHashes[id]);
  return { profile, stepHashes: doneSteps, madeFrom: madeFrom && { ...madeFrom, steps: Object.fromEntries(current) } };
}
