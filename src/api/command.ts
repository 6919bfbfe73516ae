import { z } from "zod";
import { longestTimeoutMs } from "./limits.ts";
import { argument, variableName } from "./requests.ts";

export const commandRequest = z.object({
  /** A string goes to `/bin/sh`; an array is run as it is. */
  command: z.union([argument, z.array(argument).min(1)]),
  /** Relative to `/workspace`. */
  cwd: argument.optional(),
  /** Variables for this command alone. */
  env: z.record(variableName, argument).optional(),
  /** After this long the command and all that it started are killed. By default 3 minutes; 0 for no limit. */
  timeoutMs: z.int().min(0).max(longestTimeoutMs).optional(),
  /** Leaves secrets in the output unmasked. */
  raw: z.boolean().optional(),
  /** First sends what has changed in the task's worktree. */
  sync: z.boolean().optional(),
  /** Runs it in this service's container or folder, with its variables. `cwd` and `env` beat those. */
  service: z.string().optional(),
  /**
   * Refuses a command that would start a second dev server or stay in the background (`command_refused`), and ends
   * whatever it leaves running. By default true in an app, and false in a repository's task.
   */
  guarded: z.boolean().optional(),
});

export const commandOutcome = z.object({
  /** 128 plus its number after a signal, 124 after a timeout, 127 if there is no such program. */
  exitCode: z.int(),
  /** Whether `timeoutMs` ended it. */
  timedOut: z.boolean(),
  /** Whether a secret in the output was masked. */
  redacted: z.boolean(),
});

export const commandResult = commandOutcome
  .extend({
    stdout: z.string(),
    stderr: z.string(),
    /** How many characters were dropped from the middle of each stream. */
    dropped: z.object({ stdout: z.int(), stderr: z.int() }),
  })
  .meta({ id: "CommandResult" });

export type CommandRequest = z.infer<typeof commandRequest>;
export type CommandOutcome = z.infer<typeof commandOutcome>;
export type CommandResult = z.infer<typeof commandResult>;
