import { deepEqual } from "node:assert/strict";
import type { Stage } from "../fixtures/spares.ts";
import type { Trial } from "../trial.ts";

/** A program's stdout, where a failure would have rejected, or an API's result. */
type Outcome = string | { stdout: string; exitCode: number | null };

/** Times a way of running a trivial command, and checks the command's output and exit code. */
export const timeEcho = (trial: Trial, execute: (command: string[]) => Promise<Outcome>, calls = 1) =>
  trial.time(
    () => execute(["/bin/echo", trial.id]),
    (outcome) => {
      const { stdout, exitCode } = typeof outcome === "string" ? { stdout: outcome, exitCode: 0 } : outcome;
      deepEqual({ stdout, exitCode }, { stdout: `${trial.id}\n`, exitCode: 0 });
    },
    calls,
  );

/** A new task through the SDK, until its first command's result. */
export const firstEcho =
  (stage: Stage, { spare }: { spare: boolean }) =>
  async (trial: Trial) => {
    const { home, dir, name } = await stage.prepare(trial, { spare });
    return timeEcho(trial, async (command) => (await home.sdk.up({ dir, name })).exec(command));
  };
