import { pipeline } from "node:stream";
import type { CommandOutcome, CommandRequest } from "../api/command.ts";
import type { ProgressEvent } from "../api/progress.ts";
import { dataFrames, frameJson, jsonFrame } from "../protocol/frames.ts";
import type { Transport } from "./transport.ts";

/** A string goes to `/bin/sh`; an array is run as it is. */
export type Command = string | string[];

export interface CommandOptions extends Omit<CommandRequest, "command"> {
  /** The command's input. By default it has none. */
  stdin?: string | Uint8Array | AsyncIterable<Uint8Array>;
  /** Kills the command and all that it started. */
  signal?: AbortSignal;
  /** Gets the steps of waking and syncing the task. */
  onProgress?: (event: ProgressEvent) => void;
}

export interface StreamOptions extends CommandOptions {
  /** Gets the output. The command is held back while a promise that this returns is pending. */
  onStdout?: (bytes: Buffer) => unknown;
  /** The same, for stderr. */
  onStderr?: (bytes: Buffer) => unknown;
}

/** With `collect`, the daemon keeps the output and puts it in the result. */
export async function runCommand<Result extends CommandOutcome>(
  transport: Transport,
  taskPath: string,
  command: Command,
  options: StreamOptions & { collect: boolean },
): Promise<Result> {
  const { stdin, onStdout, onStderr, onProgress, signal, ...request } = options;
  const first = jsonFrame("message", { ...request, command, stdin: stdin !== undefined });
  async function* withInput(input: NonNullable<typeof stdin>) {
    yield first;
    yield* dataFrames(typeof input === "string" || input instanceof Uint8Array ? [Buffer.from(input)] : input);
  }
  const body = stdin === undefined ? first : withInput(stdin);
  const headers = { "content-type": "application/vnd.basefork.frames" };

  const viaSocket = transport.isRemote && stdin !== undefined;
  using socket = viaSocket ? await transport.socket(`${taskPath}/exec/socket`, { signal, onProgress }) : undefined;
  // A broken input breaks the stream, and so the loop below.
  if (socket) pipeline(body as AsyncIterable<Buffer>, socket.stream, () => {});

  let outcome: Result | undefined;
  const frames = socket?.frames() ?? transport.frames(`${taskPath}/exec/stream`, { body, headers, signal }, onProgress);
  for await (const frame of frames) {
    if (frame.kind === "result") outcome = frameJson(frame) as Result;
    else await (frame.kind === "stderr" ? onStderr : onStdout)?.(frame.payload);
  }
  return outcome as Result;
}
