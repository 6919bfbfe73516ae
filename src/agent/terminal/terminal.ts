import type { Socket } from "node:net";
import { posix } from "node:path";
import { text } from "node:stream/consumers";
import type { Reply, TerminalSpec } from "../../protocol/calls.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { encodeFrame, jsonFrame, writeTo } from "../../protocol/frames.ts";
import { injected, layout } from "../../protocol/layout.ts";
import { Masker } from "../../protocol/masker.ts";
import { shortestSecret } from "../../protocol/secret-forms.ts";
import type { Call } from "../call.ts";
import { Job, jobVariable } from "../commands/job.ts";
import { outsideOf } from "../compose/inside.ts";
import { currentMasker, environmentFor, onImage } from "../environment.ts";
import { TerminalMask } from "./mask.ts";
import type { PtyProgram } from "./pty.ts";

/** How long the holder has to end the shell, before all that the terminal started is killed. */
const hangUpDeadlineMs = 5_000;
/** Output this soon after a key, Enter aside, is taken for its echo. */
const echoWindowMs = 500;
/** How long output must pause before a tail that is held back is shown. */
const pauseMs = { echo: 1, other: 30 };

export async function terminal(request: TerminalSpec, call: Call): Promise<Reply<"terminal">> {
  const spec = await outsideOf(request, { terminal: true });
  const { command, cwd = ".", columns, rows } = spec;
  const program: PtyProgram = {
    // A shell gives the usual message and exit code for a missing program.
    argv: typeof command === "string" ? ["/bin/sh", "-c", command] : ["/bin/sh", "-c", 'exec "$@"', "sh", ...command],
    env: { ...environmentFor("user", spec.env), PWD: posix.resolve(layout.workspace, cwd) },
    columns,
    rows,
  };
  const holder = await Job.start({
    command: [onImage ? injected.node : process.execPath, process.argv[1] ?? "", "pty"],
    cwd,
    // These are for the project's Node, and would slow or break this one.
    env: { NODE_OPTIONS: "", NODE_EXTRA_CA_CERTS: "" },
    stdin: true,
  });
  if (request.container) program.env[jobVariable] = String(holder.id);
  const input = holder.stdin as Socket;
  const complaint = text(holder.stderr);

  let deadline: NodeJS.Timeout | undefined;
  const hangUp = () => {
    holder.signal("SIGHUP");
    deadline ??= setTimeout(() => holder.kill(), hangUpDeadlineMs);
  };
  if (call.signal.aborted) hangUp();
  call.signal.addEventListener("abort", hangUp);
  call.send(jsonFrame("message", {}));

  let echoUntil = 0;
  const feed = async () => {
    input.write(jsonFrame("message", program));
    for await (const { kind, payload } of call.frames) {
      if (kind === "data") echoUntil = payload.includes("\r") || payload.includes("\n") ? 0 : Date.now() + echoWindowMs;
      await writeTo(input, encodeFrame(kind, payload));
    }
  };
  // A stream that broke has aborted the call's signal.
  feed().catch(() => {});

  const mask = new TerminalMask(spec.raw ? new Masker([]) : currentMasker());
  await relay(holder.stdout, mask, call, () => Date.now() < echoUntil);
  const exitCode = await holder.exited;
  call.signal.removeEventListener("abort", hangUp);
  clearTimeout(deadline);
  // Docker passes no hang-up on to the shell.
  if (request.container && call.signal.aborted) await holder.kill();
  input.destroy();
  const failure = /^\w*Error.*/m.exec(await complaint)?.[0];
  if (failure) {
    throw new BaseforkError("sandbox_failed", `The sandbox can't run a terminal. ${failure}`, {
      hint: "Terminals need glibc, and Basefork installed with its optional dependencies. `basefork exec` needs neither.",
    });
  }
  return { exitCode, redacted: mask.redacted };
}

async function relay(output: Socket, mask: TerminalMask, call: Call, isEcho: () => boolean): Promise<void> {
  const send = (bytes: Buffer) => (bytes.length > 0 ? call.send(encodeFrame("data", bytes)) : undefined);
  let pause: NodeJS.Timeout | undefined;
  for await (const chunk of output) {
    clearTimeout(pause);
    await send(mask.push(chunk));
    pause = isEcho()
      ? setTimeout(() => send(mask.release(Number.POSITIVE_INFINITY)), pauseMs.echo)
      : setTimeout(() => send(mask.release(shortestSecret - 1)), pauseMs.other);
  }
  clearTimeout(pause);
  send(mask.end());
}
