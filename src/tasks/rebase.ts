import type { AgentClient } from "../sandbox/agent-client.ts";
import { readsAny } from "../services/container-source.ts";
import { forgetBuilds } from "../services/images.ts";
import { windDown } from "../services/services.ts";
import { asSource } from "../source/spool.ts";
import type { CheckpointRow } from "../store/rows.ts";
import { sendSource } from "../sync/send-source.ts";
import { savedWork, type Workspace, withPaths } from "../sync/workspace.ts";
import type { Attempt } from "./attempt.ts";
import { saveBefore } from "./checkpoints/checkpoints.ts";
import { sandboxOf } from "./contents.ts";
import { converge } from "./converge.ts";
import { forkBase } from "./fork-base.ts";
import type { HeldTask } from "./held-task.ts";
import type { Target } from "./inputs.ts";
import { bootShowing, halt } from "./machine.ts";
import { sendChanges } from "./sync-task.ts";
import { collectWork, newSpool } from "./work/work.ts";

/** Moves a task to the base that its source calls for now. Its changes to the source come along, and its data is the new base's. */
export async function rebase(
  held: HeldTask,
  attempt: Attempt,
  base: CheckpointRow,
  target: Target,
  { force }: { force?: boolean },
) {
  const { context, operation } = held;

  const { services } = sandboxOf(held.row).contents.recipe.profile;
  const old = await bootShowing(held);
  await sendChanges(held, old, target, { force, unawaited: true });

  attempt.commit();
  await windDown(old, services);
  await using spool = newSpool(context);
  const work = await collectWork(context, held.row, old, spool, operation.signal);
  await halt(held);
  await saveBefore(held, "rebase", { carried: savedWork(work.paths, work.after) });

  const apply = (agent: AgentClient, workspace: Workspace) => {
    const wanted = withPaths(workspace.synced, work.paths, work.after);
    const delivery = { source: asSource(work.files), wanted, workspace, mode: "carry" } as const;
    return operation.step("carry", "Carrying the task's changes over", () => sendSource(agent, delivery, operation));
  };
  const carried = work.paths.length > 0 ? { paths: work.paths, apply } : undefined;
  const { agent } = await forkBase(held, base, target, carried);
  await forgetBuilds(
    agent,
    target.profile.services.filter((service) => readsAny(service, work.paths)),
  );
  await converge(held, agent);
}
