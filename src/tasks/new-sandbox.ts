import type { Profile, Service } from "../profile/profile.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { stopServices } from "../services/services.ts";
import type { Contents } from "../store/rows.ts";
import type { HeldTask } from "./held-task.ts";
import { boot, makeRenamable } from "./machine.ts";

/** A checkpoint to fork, or a spare's sandbox, which is running already, with the services that must not go on in it. */
export type NewSandbox = { checkpoint: string } | { spare: string; unfit: readonly Service[] };

/**
 * Gives the task a new sandbox, in place of any that it has. `fill` finishes the fork and returns a function that says,
 * inside the transaction, what it holds. Until then a failure or a crash changes nothing.
 */
export async function replaceSandbox(
  held: HeldTask,
  origin: NewSandbox,
  profile: Profile,
  fill: (agent: AgentClient) => Promise<() => Contents>,
): Promise<AgentClient> {
  const { context, operation, provider } = held;
  const old = held.row.sandboxId;
  const sandboxId = "spare" in origin ? origin.spare : await provider.create(origin);
  const claim = async (unfit: readonly Service[]) => {
    void context.usage.meters.assign(sandboxId, held.account);
    const connection = context.connections.open(context.provider(held.key.project.provider), sandboxId);
    await stopServices(connection.agent, unfit);
    await provider.setEgress(sandboxId, profile.network.egress);
    return connection;
  };
  let agent: AgentClient;
  let contents: () => Contents;
  try {
    // Not every provider can lower a limit, or grow a disk, in a sandbox that runs.
    if (profile.resources && !("spare" in origin)) await provider.setResources(sandboxId, profile.resources);
    ({ agent } = await ("spare" in origin
      ? operation.step("fork", "Claiming a spare", () => claim(origin.unfit))
      : operation.step("fork", "Forking", () => boot(held, sandboxId, profile))));
    contents = await fill(agent);
    if (!("spare" in origin)) await makeRenamable(agent);
  } catch (error) {
    context.connections.close(sandboxId);
    await provider.discard("sandbox", sandboxId);
    throw error;
  }

  const adopt = () => {
    held.update({ sandboxId, ...contents() });
    provider.keep(sandboxId);
  };
  if (old === null) {
    held.lease.write(adopt);
  } else {
    context.connections.close(old);
    await provider.discard("sandbox", old, adopt);
  }
  return agent;
}
