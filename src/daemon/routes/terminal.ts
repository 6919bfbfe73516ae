import { Readable } from "node:stream";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { WebSocket } from "ws";
import { z } from "zod";
import { type TerminalEvent, terminalEvent, terminalRequest, terminalResize } from "../../api/terminal.ts";
import { Operation } from "../../operations/operation.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { TaskContext, TaskKey } from "../../tasks/context.ts";
import { runTerminal } from "../../tasks/terminal.ts";
import { logError } from "../log.ts";
import { acceptWebSocket } from "../websocket.ts";
import type { Daemon } from "../wiring.ts";
import { readMessage } from "./message.ts";
import { type Api, responses, taskKey, taskParams, taskPath } from "./route.ts";

const requestDeadlineMs = 30_000;
/** A connection that isn't being read shows that it has closed only when it is written to. */
const probeMs = 1_000;

interface Message {
  bytes: Buffer;
  isBinary: boolean;
}

export function addTerminalRoutes(api: Api, daemon: Daemon): void {
  const { context } = daemon;
  const messages = z.union([terminalRequest, terminalResize, terminalEvent]);

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/terminal`,
      summary: "Open a terminal over a WebSocket, starting the task if it is stopped. Closing it hangs up",
      description:
        "Binary messages are keys one way and output the other; text messages are JSON. Send a TerminalRequest first, " +
        "and a TerminalResize at any time after it. The server sends OperationEvents: progress, one of type `ready`, and last a " +
        "`result` with `exitCode` and `redacted`, or an `error`. A browser gives its token by offering the " +
        "subprotocols `basefork` and `bearer.TOKEN`.",
      request: { params: taskParams },
      responses: {
        101: { description: "The text messages", content: { "application/json": { schema: messages } } },
        default: responses("", {}).default,
      },
    },
    async (c) => {
      const key = taskKey(daemon, c);
      await acceptWebSocket(c.env, context.limits.documentBytes, (socket) => void converse(context, key, socket));
      return RESPONSE_ALREADY_SENT as never;
    },
  );
}

async function converse(context: TaskContext, key: TaskKey, socket: WebSocket): Promise<void> {
  const gone = new AbortController();
  const inbox = new Readable({ objectMode: true, highWaterMark: 4, read: () => socket.resume() });
  const probe = setInterval(() => socket.isPaused && socket.ping(), probeMs);
  const keep = (bytes: Buffer, isBinary: boolean) => inbox.push({ bytes, isBinary }) || socket.pause();
  socket.on("message", keep);
  // The close that follows an error ends the terminal.
  socket.on("error", () => {});
  socket.once("close", () => {
    gone.abort();
    inbox.destroy();
  });

  const tell = (event: TerminalEvent) => socket.send(JSON.stringify(event));
  const operation = new Operation(`shell ${key.name}`);
  const unfollow = operation.follow((event) => tell(event as TerminalEvent));
  const late = new BaseforkError("invalid_argument", "No request came.", { hint: "Send a TerminalRequest first." });
  const deadline = setTimeout(() => inbox.destroy(late), requestDeadlineMs);
  try {
    const messages: AsyncIterableIterator<Message> = inbox[Symbol.asyncIterator]();
    const first = await messages.next().finally(() => clearTimeout(deadline));
    const result = await runTerminal(context, key, readMessage(terminalRequest, first.value?.bytes), operation, {
      input: keysAndSizes(messages),
      onReady: () => tell({ type: "ready" }),
      onOutput: (bytes) => new Promise((sent) => socket.send(bytes, sent)),
      signal: gone.signal,
    });
    tell({ type: "result", result });
  } catch (error) {
    if (!gone.signal.aborted) tell({ type: "error", error: logError(error).toJSON() });
  }
  unfollow();
  clearInterval(probe);
  socket.off("message", keep).resume();
  // Closing starts a timer that would cut off a slow reader, so it waits until all that came before has gone out.
  socket.ping(undefined, undefined, () => socket.close(1000));
}

async function* keysAndSizes(messages: AsyncIterable<Message>) {
  for await (const { bytes, isBinary } of messages) yield isBinary ? bytes : readMessage(terminalResize, bytes);
}
