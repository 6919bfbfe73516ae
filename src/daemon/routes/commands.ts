import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { z } from "zod";
import { commandRequest, commandResult } from "../../api/command.ts";
import { Operation } from "../../operations/operation.ts";
import { decodeFrames, encodeFrame, type Frame } from "../../protocol/frames.ts";
import { runCommand, streamCommand } from "../../sandbox/commands.ts";
import { withCommand } from "../../tasks/commands.ts";
import type { TaskContext, TaskKey } from "../../tasks/context.ts";
import type { Daemon } from "../wiring.ts";
import { readMessage } from "./message.ts";
import {
  type Api,
  bytes,
  jsonBody,
  jsonResponses,
  responses,
  socketResponses,
  taskKey,
  taskParams,
  taskPath,
  whileConnected,
} from "./route.ts";
import { acceptStream, answerInFrames, frameStream, writeFrames } from "./stream-body.ts";

export function addCommandRoutes(api: Api, daemon: Daemon): void {
  const { context } = daemon;

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/exec`,
      summary: "Run a command, starting the task if it is stopped. Closing the connection kills the command",
      request: {
        params: taskParams,
        body: jsonBody(commandRequest.extend({ stdin: z.string().optional().describe("The command's input") })),
      },
      responses: jsonResponses("Its exit code, and the head and tail of its output", commandResult),
    },
    async (c) => {
      const key = taskKey(daemon, c);
      const { stdin, ...request } = c.req.valid("json");
      const options = { signal: whileConnected(c), stdin: stdin === undefined ? undefined : [Buffer.from(stdin)] };
      const result = await withCommand(context, key, request, new Operation(`exec ${key.name}`), (agent, spec) =>
        runCommand(agent, spec, context.limits.outputCharacters, options),
      );
      return c.json(result);
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/exec/stream`,
      summary: "Run a command with streamed input and output",
      description:
        "Both bodies are frames: a kind (1 byte: 0 message, 1 data, 2 stderr, 3 result, 4 error), a length (4 bytes, " +
        "big-endian) and a payload. Send a message with the JSON that `exec` takes, where `stdin` is true if data frames " +
        "follow. The answer holds progress messages, data and stderr, and ends with a result or an error. " +
        "With `collect: true` the output comes in the result, as `exec` gives it.",
      request: { params: taskParams, body: { content: { [frameStream]: { schema: bytes } } } },
      responses: responses("Frames", { [frameStream]: bytes }),
    },
    async (c) => {
      const key = taskKey(daemon, c);
      const signal = whileConnected(c);
      const frames = decodeFrames(c.env.incoming.iterator({ destroyOnReturn: false }));
      const request = await firstRequest(frames);
      const operation = new Operation(`exec ${key.name}`);
      return answerInFrames(c, operation, (send) => run(context, key, request, { operation, frames, send, signal }));
    },
  );

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/exec/socket`,
      summary:
        "As `exec/stream`, over a WebSocket: a proxy such as nginx stops a request's body once its answer begins",
      description: "Binary messages carry the frames' bytes. Each side sends one text message when it has no more.",
      request: { params: taskParams },
      responses: socketResponses("Frames"),
    },
    async (c) => {
      const key = taskKey(daemon, c);
      const { stream, gone: signal } = await acceptStream(c);
      const frames = decodeFrames(stream.iterator({ destroyOnReturn: false }));
      const operation = new Operation(`exec ${key.name}`);
      await writeFrames(stream, operation, async (send) =>
        run(context, key, await firstRequest(frames), { operation, frames, send, signal }),
      );
      return RESPONSE_ALREADY_SENT as never;
    },
  );
}

interface Exchange {
  operation: Operation;
  frames: AsyncIterable<Frame>;
  send(frame: Buffer): unknown;
  signal: AbortSignal;
}

const firstRequest = async (frames: AsyncGenerator<Frame>) =>
  readMessage(streamedRequest, (await frames.next()).value?.payload);

function run(
  context: TaskContext,
  key: TaskKey,
  { stdin, collect, ...request }: z.infer<typeof streamedRequest>,
  { operation, frames, send, signal }: Exchange,
) {
  const options = { signal, stdin: stdin ? payloads(frames) : undefined };
  const relay = (stream: string, chunk: Buffer) => send(encodeFrame(stream === "stdout" ? "data" : "stderr", chunk));
  return withCommand(context, key, request, operation, (agent, spec) =>
    collect
      ? runCommand(agent, spec, context.limits.outputCharacters, options)
      : streamCommand(agent, spec, relay, options),
  );
}

const streamedRequest = commandRequest.extend({ stdin: z.boolean().optional(), collect: z.boolean().optional() });

async function* payloads(frames: AsyncIterable<Frame>): AsyncGenerator<Buffer> {
  for await (const { payload } of frames) yield payload;
}
