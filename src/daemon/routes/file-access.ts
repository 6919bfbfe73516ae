import type { Context } from "hono";
import { z } from "zod";
import { Operation } from "../../operations/operation.ts";
import type { AgentClient } from "../../sandbox/agent-client.ts";
import { withAgent } from "../../tasks/access.ts";
import type { Daemon } from "../wiring.ts";
import { type Env, taskKey, whileConnected } from "./route.ts";

export const workspacePath = z.string().min(1).meta({ description: "Relative to /workspace" });

export const octalMode = z
  .string()
  .regex(/^[0-7]{3}$/, "Give three octal digits")
  .optional()
  .describe("Three octal digits. By default an existing file keeps its mode, and a new one gets 644");

/** Gives a route the agent of its task, and a signal for the client's leaving. Writing wakes a task; reading doesn't. */
export function fileAccess(daemon: Daemon) {
  const access =
    (verb: "read" | "write") =>
    <T>(c: Context<Env>, work: (agent: AgentClient, signal: AbortSignal) => Promise<T>): Promise<T> => {
      const key = taskKey(daemon, c);
      const signal = whileConnected(c);
      const options = { wake: verb === "write", operation: new Operation(`${verb} ${key.name}`) };
      return withAgent(daemon.context, key, options, (agent) => work(agent, signal));
    };
  return { reading: access("read"), writing: access("write") };
}

export const requestBody = (c: Context<Env>): AsyncIterable<Buffer> =>
  c.env.incoming.iterator({ destroyOnReturn: false });
