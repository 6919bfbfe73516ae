import type { CommandRequest } from "../api/command.ts";
import type { Operation } from "../operations/operation.ts";
import { containerOf } from "../profile/compose.ts";
import type { CommandSpec } from "../protocol/calls.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { withAddresses } from "../services/environment.ts";
import { unknownService } from "../services/failure.ts";
import { placeIn } from "../services/services.ts";
import { withAgent } from "./access.ts";
import { previewUrlsOf } from "./configure.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { requireTask } from "./held-task.ts";
import { syncTask } from "./sync-task.ts";

/** The folder and the variables that a command or a terminal starts with. */
type Place = Pick<CommandSpec, "cwd" | "env" | "container">;

/** Wakes and syncs the task as the request asks, checks a guarded command, then has `run` run it. */
export function withCommand<T>(
  context: TaskContext,
  key: TaskKey,
  request: CommandRequest,
  operation: Operation,
  run: (agent: AgentClient, spec: Omit<CommandSpec, "stdin">) => Promise<T>,
): Promise<T> {
  const { command, raw, timeoutMs = context.limits.commandMs, guarded = key.project.template !== null } = request;
  return withPlace(context, key, request, operation, async (agent, place) => {
    if (guarded) {
      const { guard } = await import("./guard/guard.ts");
      await guard(agent, { command, cwd: place.cwd }, requireTask(context, key).recipe?.profile.services ?? []);
    }
    return run(agent, { ...place, command, raw, timeoutMs: timeoutMs || undefined, endLeftovers: guarded });
  });
}

/** Wakes and syncs the task as the request asks, and tells `work` where to run. */
export async function withPlace<T>(
  context: TaskContext,
  key: TaskKey,
  { sync, service, cwd, env }: Pick<CommandRequest, "sync" | "service" | "cwd" | "env">,
  operation: Operation,
  work: (agent: AgentClient, place: Place) => Promise<T>,
): Promise<T> {
  // Before the task is woken, so that its services start once, and on the new source.
  const { worktree, sandboxId } = requireTask(context, key);
  if (sync && worktree !== null && sandboxId !== null) await syncTask(context, key, operation);
  return withAgent(context, key, { wake: true, operation }, async (agent) => {
    const own = service === undefined ? {} : placeOfService(context, key, service);
    return work(agent, { ...own, cwd: cwd ?? own.cwd, env: { ...own.env, ...env } });
  });
}

function placeOfService(context: TaskContext, key: TaskKey, name: string): Place {
  const { id, recipe } = requireTask(context, key);
  const { services = [], previews = [] } = recipe?.profile ?? {};
  const service = services.find((candidate) => candidate.name === name);
  if (!service)
    throw unknownService(
      key.name,
      name,
      services.map((other) => other.name),
    );
  const env = withAddresses(service.env, previewUrlsOf(context, id, previews));
  return { cwd: service.cwd, env, container: placeIn(containerOf(service)) };
}
