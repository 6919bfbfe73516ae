import type { Profile } from "../profile/profile.ts";
import { BaseforkError, hasCode } from "../protocol/errors.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { windDown } from "../services/services.ts";
import type { TaskRow } from "../store/rows.ts";
import { configure } from "./configure.ts";
import type { Connection } from "./connections.ts";
import { sandboxOf } from "./contents.ts";
import type { HeldTask } from "./held-task.ts";
import { refuseUnsupported } from "./provider-fit.ts";

/** Starts the sandbox, with no service, unless it is up. */
export async function boot(held: HeldTask, sandboxId: string, profile: Profile): Promise<Connection> {
  refuseUnsupported(held.context, held.context.provider(held.key.project.provider), profile);
  await held.provider
    .start(sandboxId, { egress: profile.network.egress, signal: held.operation.signal })
    .catch((error) => {
      throw hasCode(error, "not_found") && sandboxId === held.row.sandboxId ? sandboxGone(held) : error;
    });
  return held.connect(sandboxId);
}

/** Starts the task's own sandbox as a step of the operation, unless it is up. */
export async function bootShowing(held: HeldTask): Promise<AgentClient> {
  const { sandboxId, contents } = sandboxOf(held.row);
  const open = held.context.connections.get(sandboxId);
  if (open) return open.agent;
  const { agent } = await held.operation.step("boot", "Starting the sandbox", () =>
    boot(held, sandboxId, contents.recipe.profile),
  );
  await makeRenamable(agent);
  return agent;
}

/** Lets source folders that came from a checkpoint be renamed, as far as that is quick. Nothing may be running yet. */
export const makeRenamable = (agent: AgentClient) => agent.call("makeRenamable", { mostEntries: 2_000 });

/** The task's sandbox, up and configured. For a task that isn't running, no service is started. */
export async function ensureUp(held: HeldTask): Promise<Connection> {
  await settle(held);
  const { sandboxId, contents } = sandboxOf(held.row);
  const open = held.context.connections.get(sandboxId);
  if (open) return open;
  const connection = await boot(held, sandboxId, contents.recipe.profile);
  try {
    await configure(held, connection.agent, contents.recipe.profile);
    return connection;
  } catch (error) {
    await halt(held);
    throw error;
  }
}

/** Gives `work` the task's agent, and afterwards stops the sandbox again if nothing else needs it. */
export async function whileUp<T>(held: HeldTask, work: (agent: AgentClient) => Promise<T>): Promise<T> {
  const connection = await ensureUp(held);
  try {
    return await work(connection.agent);
  } finally {
    if (isUnneeded(held.row, connection)) await halt(held);
  }
}

export const isUnneeded = ({ state }: TaskRow, { borrowers }: Connection) =>
  borrowers === 0 && (state === "stopped" || state === "error");

/** Lets the services end cleanly, then ends everything in the sandbox. Its files stay. */
export async function halt(held: HeldTask): Promise<void> {
  const { sandboxId, recipe } = held.row;
  if (sandboxId === null) return;
  const { connections } = held.context;
  if (held.row.state === "paused") await thaw(held);
  const connection = connections.get(sandboxId);
  if (connection && recipe) await windDown(connection.agent, recipe.profile.services);
  connections.close(sandboxId);
  await held.provider.stop(sandboxId);
}

/** Freezes a running task, which keeps its memory and uses no CPU. */
export async function freeze(held: HeldTask): Promise<void> {
  // Recorded first: a call that arrives meanwhile then waits to wake it, and after a crash it is frozen again.
  held.update({ state: "paused" });
  try {
    await held.provider.pause(sandboxOf(held.row).sandboxId);
  } catch (error) {
    await thaw(held);
    throw error;
  }
}

async function thaw(held: HeldTask): Promise<void> {
  await held.provider.resume(sandboxOf(held.row).sandboxId);
  held.update({ state: "running" });
}

/** Before work on a task: wakes it if it is paused, and makes sure that `running` is true. */
export async function settle(held: HeldTask): Promise<void> {
  const wasPaused = held.row.state === "paused";
  if (wasPaused) await thaw(held);
  if (wasPaused || !(await held.context.connections.get(held.row.sandboxId)?.agent.isReachable()))
    await noticeDeath(held);
}

/** Marks a live task `stopped` if its sandbox has died, or `error` if a limit ended it or it is gone. One that merely doesn't answer is not dead. */
export async function noticeDeath(held: HeldTask): Promise<void> {
  const { state, sandboxId } = held.row;
  if (state === "paused") {
    // A frozen agent can't be asked.
    await settle(held);
    return held.row.state === "running" ? freeze(held) : undefined;
  }
  if (state !== "running" || sandboxId === null) return;
  const provider = held.context.provider(held.key.project.provider);
  // A stop that the provider failed has closed the connection, and left the task as it was.
  const { agent } = held.connect(sandboxId);
  const greet = () => agent.handshake({ deadlineMs: 2_000 });
  try {
    // The first try may only find out that an old connection has broken.
    await greet().catch(greet);
  } catch (error) {
    if (!hasCode(error, "not_running", "not_found", "resource_limit")) return;
    await halt(held);
    // A request would wake a stopped task into the same limit.
    if (hasCode(error, "resource_limit")) return fail(held, error);
    // With no list it is stopped all the same, and its next start finds out whether it is gone.
    const inventory = await provider.list().catch(() => undefined);
    if (inventory?.sandboxes.every(({ id }) => id !== sandboxId)) return fail(held, sandboxGone(held));
    held.update({ state: "stopped", stoppedByUser: false, failure: error.toJSON() });
  }
}

export const fail = (held: HeldTask, error: BaseforkError) =>
  held.update({ state: "error", failure: { ...error.toJSON(), failedState: held.row.state } });

export const sandboxGone = ({ key }: HeldTask) =>
  new BaseforkError(
    "sandbox_failed",
    `The sandbox of task ${key.name} is gone: something other than Basefork deleted it from the ${key.project.provider} provider.`,
    { hint: "`basefork restore` or `basefork reset` gives the task a new one, and `basefork rm --force` removes it." },
  );
