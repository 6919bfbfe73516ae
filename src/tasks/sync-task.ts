import type { ChangedFile } from "../api/changes.ts";
import { isRemote } from "../api/worktree.ts";
import type { Operation } from "../operations/operation.ts";
import { watcherLagMs } from "../protocol/calls.ts";
import { BaseforkError, hasCode } from "../protocol/errors.ts";
import type { Manifest } from "../protocol/manifest.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { missesChange, withDependents } from "../services/container-source.ts";
import { stopServices, watchersAmong } from "../services/services.ts";
import { manifestDigest } from "../source/digest.ts";
import { isAncestor } from "../source/revisions.ts";
import type { Source } from "../source/source.ts";
import type { TaskRow } from "../store/rows.ts";
import { sendSource } from "../sync/send-source.ts";
import { changedPaths, describeChanges, type Workspace } from "../sync/workspace.ts";
import { pinned, readBound } from "./binding.ts";
import { saveBefore } from "./checkpoints/checkpoints.ts";
import type { Connection } from "./connections.ts";
import { sandboxOf, savedOf, workspaceOf } from "./contents.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { reviveServices } from "./converge.ts";
import { type HeldTask, holdTask, requireTask, taskResource } from "./held-task.ts";
import { whileUp } from "./machine.ts";
import { warnIfStale } from "./stale-steps.ts";
import { survey } from "./work/work.ts";

/** A task's source on the host, at one moment. */
export interface HostSource {
  source: Source;
  wanted: Manifest;
  commit: string | null;
}

/**
 * Sends what changed on the host. On return each service shows the new source, or has been stopped. With `unawaited`,
 * nobody is waiting to see the change, so a dev server that will take it in by itself isn't waited for.
 */
export async function sendChanges(
  held: HeldTask,
  agent: AgentClient,
  { source, wanted, commit }: HostSource,
  { force, unawaited }: { force?: boolean; unawaited?: boolean },
): Promise<ChangedFile[]> {
  const { context, operation, row } = held;
  const recorded = workspaceOf(context, row);
  // Only the sandbox knows whether a sync that was cut off arrived. If it did, its services have yet to be stopped.
  const workspace = recorded.unconfirmed ? (await survey(context, row, agent, operation.signal)).workspace : recorded;
  const { services } = sandboxOf(row).contents.recipe.profile;
  const watchers = watchersAmong(services, { confirm: !unawaited });
  const connection = context.connections.get(row.sandboxId) as Connection;
  if (!recorded.unconfirmed && changedPaths(workspace.synced, wanted).length === 0) {
    if (commit !== row.hostCommit) held.update({ hostCommit: commit });
    if (watchers?.confirm && mayLag(connection)) {
      await agent.call("catchUp", watchers, { signal: operation.signal, deadlineMs: null });
      connection.unawaitedAt = undefined;
    }
    return [];
  }

  const journal = (begun: Workspace) => held.recordWorkspace(begun);
  const again = changedPaths(recorded.synced, workspace.synced);
  const send = (mode: "merge" | "force", merged?: Manifest) =>
    sendSource(agent, { source, wanted, workspace, mode, merged, again, watchers, journal }, operation);
  return operation.step("source", "Syncing the source", async () => {
    const sent = await send("merge")
      .catch(async (error) => {
        const merged = hasCode(error, "conflict") && (await wasMerged(context, row, commit));
        return merged ? send("merge", savedOf(context, row)) : Promise.reject(error);
      })
      .catch(async (error) => {
        if (!force || !hasCode(error, "conflict")) throw error;
        await saveBefore(held, "force");
        return send("force");
      });
    connection.unawaitedAt = watchers && unawaited ? performance.now() : undefined;
    // Stopped first, so that after a crash in between the next sync still restarts them.
    const changed = changedPaths(workspace.synced, sent.synced).sort();
    const mayHaveChanged = [...changed, ...(recorded.unconfirmed?.keys() ?? [])];
    await stopServices(
      agent,
      withDependents(services, (service) => missesChange(service, mayHaveChanged)),
    );
    held.recordWorkspace(sent, { hostCommit: commit });
    return describeChanges(changed, workspace.synced, sent.synced);
  });
}

const mayLag = ({ unawaitedAt }: Connection) =>
  unawaitedAt !== undefined && performance.now() - unawaitedAt < watcherLagMs;

/** Whether the host's commit contains the task's last pull, so that the host's edits were made on top of that work. */
async function wasMerged(context: TaskContext, task: TaskRow, commit: string | null): Promise<boolean> {
  const { projectId, worktree, ref, pulls, saved } = task;
  const last = pulls.findLast((pull) => pull.saved === saved);
  if (last && isRemote(worktree)) {
    const upload = context.uploads.find(projectId, worktree, ref && commit);
    return upload?.commit === commit && upload.merged.includes(last.commit);
  }
  return !!worktree && !!commit && !!last && (await isAncestor(worktree, last.commit, commit).catch(() => false));
}

export async function readHostSource(context: TaskContext, key: TaskKey): Promise<HostSource> {
  const task = requireTask(context, key);
  if (task.worktree === null) {
    throw new BaseforkError("invalid_argument", `${task.name} is an app, and has no worktree to sync from.`, {
      hint: "Copy files into it with `basefork cp`.",
    });
  }
  const { source: whole, commit } = await readBound(context, key.project, pinned(task));
  const source = whole.without(sandboxOf(task).contents.recipe.profile.exclude);
  return { source, wanted: await source.manifest(), commit };
}

interface SyncOptions {
  force?: boolean;
  /** For `--watch`, which gives what it has read. By default the whole source is looked at. */
  read?: () => Promise<HostSource>;
}

/** Brings a task's source up to date with the host, and restarts the services that don't reload. It runs no step, and warns if one is due. */
export async function syncTask(context: TaskContext, key: TaskKey, operation: Operation, options: SyncOptions = {}) {
  const { force, read = () => readHostSource(context, key) } = options;
  const contended = context.leases.holder(taskResource(key)) !== undefined;
  if (contended) {
    // With nothing to send or to wait for, a command waits for no lock.
    const host = await read();
    const { synced, sandboxId } = requireTask(context, key);
    const connection = context.connections.get(sandboxId);
    if (manifestDigest(host.wanted) === synced && !(connection && (connection.isSyncing || mayLag(connection)))) {
      await warnIfStale(context, key, host, operation);
      return [];
    }
  }

  return holdTask(context, key, operation, async (held) => {
    const host = await read();
    const { profile } = sandboxOf(held.row).contents.recipe;
    return whileUp(held, async (agent) => {
      const connection = context.connections.get(held.row.sandboxId) as Connection;
      const wasBehind = workspaceOf(context, held.row).unconfirmed !== undefined || mayLag(connection);
      connection.isSyncing = true;
      using _ = { [Symbol.dispose]: () => (connection.isSyncing = false) };
      const files = await sendChanges(held, agent, host, { force, unawaited: options.read !== undefined });
      await warnIfStale(context, key, host, operation);
      const mayRestart =
        (files.length > 0 || wasBehind) &&
        held.row.state === "running" &&
        profile.services.some(({ preset, compose }) => !preset || compose);
      const wasStopped = async () =>
        (await agent.call("status", {})).services.some(({ state }) => state !== "running" && state !== "completed");
      if (mayRestart && (await wasStopped())) await reviveServices(held, agent, profile);
      return files;
    });
  });
}
