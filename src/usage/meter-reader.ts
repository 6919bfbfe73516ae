import { hasCode } from "../protocol/errors.ts";
import type { Meter, Provider } from "../providers/contract.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";

/** Undefined if the sandbox isn't running. It throws if it can't tell. */
export type MeterReader = (
  provider: Provider,
  sandboxId: string,
  options: { isPaused: boolean },
) => Promise<(Meter & { byAgent?: boolean }) | undefined>;

interface Agents {
  /** The client that is open, if there is one. */
  open(sandboxId: string): AgentClient | undefined;
  dial(provider: Provider, sandboxId: string): AgentClient;
}

/** Asks the provider, or the agent where the provider has no meter for the sandbox. */
export function meterReader(agents: Agents): MeterReader {
  return async (provider, sandboxId, { isPaused }) => {
    const sleepsWithHost = provider.capabilities.onHost;
    try {
      if (provider.meter) return await provider.meter(sandboxId).then((meter) => meter && { sleepsWithHost, ...meter });
    } catch (error) {
      if (!hasCode(error, "unsupported")) throw error;
    }
    if (isPaused) throw new Error("A frozen agent can't answer.");
    const open = agents.open(sandboxId);
    const agent = open ?? agents.dial(provider, sandboxId);
    try {
      return { ...(await agent.call("meter", {}, { deadlineMs: 5_000 })), sleepsWithHost, byAgent: true };
    } catch (error) {
      if (hasCode(error, "not_running", "not_found", "resource_limit")) return undefined;
      throw error;
    } finally {
      if (!open) agent.close();
    }
  };
}
