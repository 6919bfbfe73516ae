import { StringDecoder } from "node:string_decoder";
import { longestTimeoutMs } from "../api/limits.ts";
import { formatDuration, withOutput } from "../api/wording.ts";
import type { Step } from "../profile/profile.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { streamCommand } from "../sandbox/commands.ts";
import { setupLog } from "../sandbox/logs.ts";
import { OutputBuffer } from "../sandbox/output-buffer.ts";
import { prepareImages } from "../services/images.ts";
import { likelyFix } from "../services/likely-cause.ts";
import type { Run } from "../services/run.ts";
import type { Services } from "../services/services.ts";

/** A step as progress shows it: its id, and the start of its command. */
export function stepTitle({ id, command, sensitive }: Step): string {
  const [line = "", ...more] = command.trim().split("\n");
  return sensitive ? id : `${id}: ${line.slice(0, 60)}${line.length > 60 || more.length > 0 ? "…" : ""}`;
}

/** Runs one step, of a base or of a task: first the services that it needs, then its command, then its health check. */
export async function runStep(run: Run, services: Services, step: Step): Promise<void> {
  if (step.action === "pull") return prepareImages(run);
  // Basefork's other steps come before the images do.
  if (step.action || !step.id.startsWith("@")) await services.prepare();
  await services.start(step.needs);
  if (step.action) return;
  await run.operation.step(`step:${step.id}`, stepTitle(step), async (show) => {
    await runChecked(run, step, step.command, `Step ${step.id}`, show);
    if (step.health) await runChecked(run, step, step.health, `The health check of step ${step.id}`, show);
  });
}

async function runChecked(run: Run, step: Step, command: string, subject: string, show: (text: string) => void) {
  const timeoutMs = Math.min(step.timeoutMs ?? run.limits.stepMs, longestTimeoutMs);
  const tail = new OutputBuffer({ head: 0, tail: run.limits.logTailCharacters });
  const decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  const container = step.container
    ? { service: step.container, fresh: !step.needs.includes(step.container) }
    : undefined;
  const { exitCode, timedOut } = await streamCommand(
    run.agent,
    { command, timeoutMs, user: step.user, log: setupLog, withhold: step.sensitive, container },
    (stream, bytes) => {
      tail.push(bytes);
      show(decoders[stream].write(bytes));
    },
    { signal: run.operation.signal },
  );
  if (exitCode === 0) return;

  const output = step.sensitive ? "" : tail.finish().text;
  const explain = (message: string) =>
    step.sensitive ? `${message} Its output is withheld, since it is sensitive.` : withOutput(message, output);
  if (timedOut) {
    throw new BaseforkError("step_timeout", explain(`${subject} was killed after ${formatDuration(timeoutMs)}.`), {
      hint: "If it only needs longer, give the step a `timeout` in the profile.",
    });
  }
  throw new BaseforkError("step_failed", explain(`${subject} failed with exit code ${exitCode}.`), {
    hint: likelyFix(output) ?? "Fix what it reports, then run the command again. The steps before it don't run again.",
  });
}
