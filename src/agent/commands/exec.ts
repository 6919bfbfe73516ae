import type { Socket } from "node:net";
import type { CommandSpec, Reply } from "../../protocol/calls.ts";
import { encodeFrame, writeTo } from "../../protocol/frames.ts";
import type { Call } from "../call.ts";
import { outsideOf } from "../compose/inside.ts";
import { watchLimits } from "../limits.ts";
import { appendLog } from "../logs.ts";
import { Job, LaunchError } from "./job.ts";
import { relayOutput } from "./output.ts";

/** As `timeout(1)` gives. */
const timedOutExitCode = 124;

export async function exec(spec: CommandSpec, call: Call): Promise<Reply<"exec">> {
  const emit = (kind: "data" | "stderr") => (bytes: Buffer) => {
    if (spec.withhold) return;
    if (spec.log) appendLog(spec.log, bytes);
    return call.send(encodeFrame(kind, bytes));
  };

  const limitsReached = watchLimits();
  let job: Job;
  try {
    job = await Job.start(await outsideOf(spec));
  } catch (error) {
    const limits = limitsReached();
    if (!(error instanceof LaunchError) && !limits) throw error;
    emit("stderr")(Buffer.from(`${(error as Error).message}\n${limits}`));
    return { exitCode: error instanceof LaunchError ? error.exitCode : 126, timedOut: false, redacted: false };
  }

  let killing: Promise<void> | undefined;
  const kill = () => {
    killing ??= job.kill();
  };
  const timer = spec.timeoutMs === undefined ? undefined : setTimeout(kill, spec.timeoutMs);
  if (call.signal.aborted) kill();
  call.signal.addEventListener("abort", kill);
  if (job.stdin) void feed(job.stdin, call);

  const relayed = Promise.all([
    relayOutput(job.stdout, job.exited, emit("data"), spec.raw),
    relayOutput(job.stderr, job.exited, emit("stderr"), spec.raw),
  ]);
  const exitCode = await job.exited;
  clearTimeout(timer);
  call.signal.removeEventListener("abort", kill);
  job.stdin?.destroy();
  await killing;
  const redacted = (await relayed).includes(true);
  const limits = exitCode === 0 ? "" : limitsReached();
  if (limits) await emit("stderr")(Buffer.from(limits));
  if (spec.endLeftovers) await job.kill();
  return { exitCode: killing ? timedOutExitCode : exitCode, timedOut: killing !== undefined, redacted };
}

async function feed(stdin: Socket, call: Call): Promise<void> {
  try {
    for await (const { payload } of call.frames) await writeTo(stdin, payload);
    // Input that was cut off must not look complete to the command, which is about to be killed.
    if (!call.signal.aborted) stdin.end();
  } catch {
    // The stream broke, so the call's signal has ended the command.
  }
}
