import type { PreviewInfo, TaskInfo, TaskState } from "../api/task.ts";
import type { Profile } from "../profile/profile.ts";
import type { Reply } from "../protocol/calls.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import type { Health } from "../services/await-previews.ts";
import { applicationPreview, previewPort, previewsOf } from "../services/preview-port.ts";
import { probe } from "../services/probe.ts";
import type { TaskRow } from "../store/rows.ts";
import { sandboxOf } from "./contents.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { holdIfFree, requireTask } from "./held-task.ts";
import { noticeDeath } from "./machine.ts";
import { enforces } from "./provider-fit.ts";

const answerMs = 5_000;

/**
 * A task as it is at this moment: its services are asked for their state, and its previews are requested, except those
 * in `justChecked`.
 */
export async function describeTask(context: TaskContext, key: TaskKey, justChecked?: Health): Promise<TaskInfo> {
  let unfollow = () => {};
  // A sandbox that is frozen while it is being asked never answers.
  const frozen = new Promise<undefined>((resolve) => {
    unfollow = context.events.follow(({ project, name, state }) => {
      if (state === "paused" && project === key.project.name && name === key.name) resolve(undefined);
    });
  });
  const described = await Promise.race([look(context, key, justChecked), frozen]).finally(unfollow);
  return described ?? describeTask(context, key);
}

async function look(context: TaskContext, key: TaskKey, justChecked?: Health): Promise<TaskInfo> {
  let task = requireTask(context, key);
  const client = context.connections.get(task.sandboxId)?.agent;
  const agent = task.state === "paused" ? undefined : client;
  const status = await agent?.call("status", {}, { deadlineMs: answerMs }).catch(() => undefined);
  if (agent ? !status : task.state === "running" || client?.isConnected === false) {
    await holdIfFree(context, key, `status ${key.name}`, noticeDeath);
    task = requireTask(context, key);
  }

  const profile = task.recipe?.profile;
  const failure = task.state === "stopped" ? null : task.failure;
  const live = agent && status && { agent, status };
  return {
    name: task.name,
    project: key.project.name,
    provider: key.project.provider,
    state: task.state,
    failedState: (failure?.failedState as TaskState | undefined) ?? null,
    error: failure?.message ?? null,
    errorCode: failure?.code ?? null,
    stopReason: (task.state === "stopped" && task.failure?.message) || null,
    worktree: task.worktree,
    ref: task.ref,
    labels: { ...key.project.labels, ...task.labels },
    createdAt: new Date(task.createdAt).toISOString(),
    egress: profile?.network.egress ?? null,
    egressEnforced: !profile || enforces(context.provider(key.project.provider), profile.network.egress),
    services: (profile?.services ?? []).map(({ name }) => ({
      name,
      state:
        status?.services.find((service) => service.name === name)?.state ??
        (task.state === "paused" ? "paused" : "stopped"),
      previews: profile?.previews.flatMap((preview) => (preview.service === name ? preview.name : [])) ?? [],
    })),
    previews: profile ? await describePreviews(context, key, task, profile, live, justChecked) : [],
  };
}

async function describePreviews(
  context: TaskContext,
  key: TaskKey,
  task: TaskRow,
  profile: Profile,
  live: { agent: AgentClient; status: Reply<"status"> } | undefined,
  justChecked: Health | undefined,
): Promise<PreviewInfo[]> {
  const described = previewsOf(profile).map(async (preview): Promise<PreviewInfo[]> => {
    const { name } = preview;
    const port = live && previewPort(profile, preview, live.status);
    if (preview === applicationPreview && port !== undefined) await context.addresses.assign(key.project, task, [name]);
    const address = context.addresses.of(task.id, name);
    if (!address) return [];
    if (!live || port === undefined) return [{ name, ...address, healthy: false }];
    const ask = () => probe(live.agent, preview, port, AbortSignal.timeout(answerMs)).catch(() => undefined);
    const link = context.provider(key.project.provider).publicUrl?.(sandboxOf(task).sandboxId, port);
    // The other addresses work without it.
    const [publicUrl, healthy] = await Promise.all([
      link?.catch(() => undefined),
      justChecked?.get(name) ?? ask().then((result) => result?.healthy ?? false),
    ]);
    return [{ name, ...address, publicUrl, healthy }];
  });
  return (await Promise.all(described)).flat();
}
