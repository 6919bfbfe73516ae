import { z } from "zod";
import { type CommandOutcome, commandRequest } from "./command.ts";
import { type OperationEvent, operationEvent } from "./progress.ts";

const cells = z.int().min(1).max(10_000);
const size = z.object({
  /** The width, in characters. */
  columns: cells,
  /** The height, in lines. */
  rows: cells,
});

/** The client's first message. With no `command` it runs the user's shell. */
export const terminalRequest = commandRequest
  .omit({ timeoutMs: true, guarded: true })
  .partial({ command: true })
  .extend(size.shape)
  .meta({ id: "TerminalRequest" });

export const terminalResize = size.extend({ type: z.literal("resize") }).meta({ id: "TerminalResize" });

/** The server's text messages: an operation's progress, `ready`, and last a `result` or an `error`. */
export const terminalEvent = z.union([z.object({ type: z.literal("ready") }), operationEvent]);

export type TerminalRequest = z.infer<typeof terminalRequest>;
export type TerminalOutcome = Omit<CommandOutcome, "timedOut">;
export type TerminalEvent = { type: "ready" } | Exclude<OperationEvent, { type: "operation" }>;
