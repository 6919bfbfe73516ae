import { freemem } from "node:os";
import { liveStates } from "../api/task.ts";
import { BaseforkError, hasCode } from "../protocol/errors.ts";
import { formatBytes } from "../protocol/resources.ts";
import type { Provider } from "../providers/contract.ts";
import type { TaskRow } from "../store/rows.ts";
import type { TaskContext } from "./context.ts";
import { findTask, type HeldTask, holdIfFree } from "./held-task.ts";
import { halt } from "./machine.ts";

/** About what a sandbox with a small server needs. */
const leastTaskBytes = 64 * 2 ** 20;

/** The tasks that compete with a new one on this provider, and how many there may be. */
interface Room {
  most: number;
  /** Unset if every provider's tasks count. */
  provider?: string;
  onHost: boolean;
}

async function roomOn({ capacity }: TaskContext, provider: Provider): Promise<Room> {
  const { onHost } = provider.capabilities;
  if (capacity.maxRunning !== undefined) return { most: capacity.maxRunning, onHost };
  // A cluster or a cloud refuses by itself. An engine that is down says so at the next call.
  const bytes = onHost ? capacity.hostMemoryBytes : await provider.memoryBytes?.().catch(() => undefined);
  return { most: Math.max(1, Math.floor((bytes ?? Infinity) / leastTaskBytes)), provider: provider.name, onHost };
}

function assertRoom({ store, capacity }: TaskContext, { most, provider, onHost }: Room): void {
  const full = (reason: string, setting: string) =>
    new BaseforkError("host_full", `This host has no room for another task: ${reason}.`, {
      hint: `Stop a task. Or, in the host's config.toml, ${setting} or set when_full = "stop_idle".`,
    });
  const running = store.countTasks(liveStates, provider);
  if (running >= most) throw full(`it runs ${running}, and max_running is ${most}`, "raise max_running");
  const available = freemem();
  if (onHost && available < capacity.leastFreeBytes) {
    throw full(`only ${formatBytes(available)} of memory is available`, "lower least_free_memory");
  }
}

/** Stopping tasks frees no memory that other programs hold, so one start never stops more than this many. */
const mostStopped = 8;

/**
 * Runs `begin`, which calls `assertRoom` in the transaction that makes a task `creating`, so that two tasks can't take the
 * last place. If the host is full and its settings say so, it stops the longest-idle task and tries again.
 */
export async function makingRoom(
  { context, key, operation }: HeldTask,
  begin: (assertRoom: () => void) => void,
): Promise<void> {
  const room = await roomOn(context, context.provider(key.project.provider));
  for (let stopped = 0; ; stopped++) {
    try {
      return begin(() => assertRoom(context, room));
    } catch (error) {
      if (!hasCode(error, "host_full") || context.capacity.whenFull === "refuse" || stopped === mostStopped)
        throw error;
      // The task may be another owner's, so it goes unnamed.
      if (!(await operation.step("room", "Stopping the longest-idle task", () => stopLongestIdle(context, room))))
        throw error;
    }
  }
}

async function stopLongestIdle(context: TaskContext, { provider }: Room): Promise<boolean> {
  const { store, activity } = context;
  const isIdle = (task: TaskRow | undefined) =>
    (task?.state === "running" || task?.state === "paused") && !activity.isInUse(task.id);
  const candidates = (["running", "paused"] as const)
    .flatMap((state) => store.tasks.list({ state }))
    .sort((a, b) => activity.idleMs(b) - activity.idleMs(a));
  for (const { id, projectId, name } of candidates) {
    const project = store.projects.get(projectId);
    if (!project || (provider ?? project.provider) !== project.provider) continue;
    const stopped = await holdIfFree(context, { project, name }, `stop ${name} to make room`, async (held) => {
      if (!isIdle(findTask(context, held.key))) return false;
      using _ = activity.close(id);
      await halt(held);
      held.update({ state: "stopped", stoppedByUser: false });
      return true;
    });
    if (stopped) return true;
  }
  return false;
}
