import {
  type ClientHttp2Session,
  type ClientHttp2Stream,
  connect,
  constants,
  type OutgoingHttpHeaders,
} from "node:http2";
import type { Duplex } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import { z } from "zod";
import { type CallName, type Reply, type Requests, replies } from "../protocol/calls.ts";
import { BaseforkError, type ErrorBody, hasCode } from "../protocol/errors.ts";
import { decodeFrames, type Frame, jsonFrame, writeTo } from "../protocol/frames.ts";
import { fenceHeaders, flowControl, protocolVersion } from "../protocol/handshake.ts";
import { hasTooManyValues, parseUntrusted } from "../protocol/untrusted-json.ts";
import { withQueuedWrites } from "./queued-writes.ts";

/** Who is calling, and under which lease. It is read at each call, so that it can move on. */
export interface Fence {
  readonly epoch: number;
  readonly worker: string;
}

export interface CallOptions {
  /** Encoded frames to send after the request. */
  input?: AsyncIterable<Buffer> | Iterable<Buffer>;
  /** Gets each frame before the last. The agent is held back while a promise from it is pending. */
  onFrame?: (frame: Frame) => unknown;
  signal?: AbortSignal;
  /** How long the whole call may take. Null is for calls that last as long as the user's work does. */
  deadlineMs?: number | null;
}

/** One connection, with how many streams it has ever opened, and how many of those have closed. */
interface Line {
  session: ClientHttp2Session;
  streams: number;
  closedStreams: number;
}

const defaultDeadlineMs = 60_000;
/** HTTP/2 servers drop a connection that resets a thousand streams in a burst, as a page's reloads can. */
const streamsPerSession = 900;
/** A megabyte of empty frames would otherwise hold up everything else that the daemon does. */
const framesPerTurn = 256;
/** Of a call that reads none. */
const mostIgnoredFrames = 10_000;
/** An error is stored with its task, and sent with every list of tasks. */
const errorText = z.string().transform((text) => (text.length > 50_000 ? `${text.slice(0, 50_000)}…[cut]` : text));
const errorBody = z.object({ code: z.string(), message: errorText, hint: errorText });

/** Calls one sandbox's agent. It connects on first use, and again after a connection is lost. */
export class AgentClient {
  readonly #openChannel: () => Promise<Duplex>;
  readonly #fence: Fence;
  readonly #sessions = new Set<ClientHttp2Session>();
  #current: Promise<Line> | undefined;

  constructor(openChannel: () => Promise<Duplex>, fence: Fence) {
    this.#openChannel = openChannel;
    this.#fence = fence;
  }

  /** Checks that the agent speaks this version's protocol. */
  async handshake(options?: Pick<CallOptions, "signal" | "deadlineMs">): Promise<void> {
    const { version } = await this.call("hello", {}, options);
    if (version === protocolVersion) return;
    throw new BaseforkError("sandbox_unreachable", "This sandbox was started by another version of Basefork.", {
      hint: "Stop the task and start it again. Its files are kept.",
    });
  }

  get isConnected(): boolean {
    return [...this.#sessions].some(({ closed, destroyed }) => !closed && !destroyed);
  }

  /** Whether a connection is open or can be made. On an open one it costs no round trip. */
  isReachable(): Promise<boolean> {
    return this.#line().then(
      () => true,
      () => false,
    );
  }

  /** Resolves only on the agent's own final frame: a reply that was cut off is an error, never a result. */
  async call<Name extends CallName>(name: Name, request: Requests[Name], options: CallOptions = {}) {
    const { input, onFrame, signal, deadlineMs = defaultDeadlineMs } = options;
    const stream = await this.#request({
      ":method": "POST",
      ":path": `/${name}`,
      [fenceHeaders.epoch]: this.#fence.epoch,
      [fenceHeaders.worker]: this.#fence.worker,
    });
    if (signal?.aborted) cancel(stream);
    signal?.throwIfAborted();

    // Why the call was given up on this side, which explains the broken stream that follows.
    let reason: unknown;
    const giveUp = (error: unknown) => {
      reason ??= error;
      cancel(stream);
    };
    const abort = () => giveUp(signal?.reason);
    const expire = () => giveUp(unreachable(`it did not answer within ${(deadlineMs ?? 0) / 1000} s`));
    const timer = deadlineMs === null ? undefined : setTimeout(expire, deadlineMs);
    signal?.addEventListener("abort", abort);
    if (input) send(stream, jsonFrame("message", request), input).catch(giveUp);
    else stream.end(jsonFrame("message", request));

    try {
      let frames = 0;
      for await (const frame of decodeFrames(stream.iterator({ destroyOnReturn: false }))) {
        const { kind, payload } = frame;
        if (kind === "result") return parseUntrusted(replies[name], payload) as Reply<Name>;
        if (kind === "error") reason = BaseforkError.fromJSON(parseUntrusted(errorBody, payload) as ErrorBody);
        else if (kind === "message" && hasTooManyValues(payload)) reason = malformedReply();
        else if (onFrame) await (async () => onFrame(frame))().catch(giveUp);
        else if (frames > mostIgnoredFrames) reason = malformedReply();
        if (++frames % framesPerTurn === 0) await nextTurn();
        if (reason) break;
      }
      throw new Error("its reply was cut off");
    } catch (cause) {
      if (reason) throw reason;
      if (cause instanceof z.ZodError || cause instanceof SyntaxError || cause instanceof BaseforkError) {
        throw malformedReply(cause);
      }
      throw (await this.#limitReached()) ?? unreachable("the connection broke", cause);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      if (stream.writableFinished && !reason) stream.close();
      else cancel(stream);
      stream.resume();
    }
  }

  /** A connection to a port on the sandbox's loopback, or undefined if nothing listens there. */
  async dial(port: number): Promise<Duplex | undefined> {
    const stream = await this.#request({ ":method": "CONNECT", ":authority": `localhost:${port}` });
    return new Promise((resolve, reject) => {
      const fail = (cause?: unknown) => reject(unreachable("the connection broke", cause));
      const timer = setTimeout(() => cancel(stream), defaultDeadlineMs);
      stream.on("error", fail).once("close", () => {
        clearTimeout(timer);
        fail();
      });
      stream.once("response", (headers) => {
        clearTimeout(timer);
        if (headers[":status"] === 200) return resolve(stream);
        stream.end().resume();
        resolve(undefined);
      });
    });
  }

  /** Ends every call and connection. A later call connects again. */
  close(): void {
    this.#current = undefined;
    for (const session of this.#sessions) session.destroy();
  }

  /** If the sandbox was ended for passing a limit, a new channel's refusal says so. */
  #limitReached(): Promise<unknown> {
    return this.#openChannel().then(
      (channel) => void channel.destroy(),
      (error) => (hasCode(error, "resource_limit") ? error : undefined),
    );
  }

  /** Opens a stream. A connection that has had its share is closed only once its last stream has. */
  async #request(headers: OutgoingHttpHeaders): Promise<ClientHttp2Stream> {
    const line = await this.#line();
    // Other callers may have used it up while this one waited.
    if (line.streams >= streamsPerSession) return this.#request(headers);
    const stream = line.session.request(headers).on("error", () => {});
    if (++line.streams === streamsPerSession) this.#current = undefined;
    return stream.once("close", () => {
      if (++line.closedStreams === streamsPerSession) line.session.close();
    });
  }

  async #line(): Promise<Line> {
    const isNew = !this.#current;
    this.#current ??= this.#connect();
    const current = this.#current;
    const forget = () => {
      if (this.#current === current) this.#current = undefined;
    };
    const line = await current.catch((error) => {
      forget();
      throw error;
    });
    if (!line.session.closed && !line.session.destroyed) return line;
    forget();
    if (isNew) throw unreachable("the connection broke");
    return this.#line();
  }

  async #connect(): Promise<Line> {
    const channel = withQueuedWrites(await this.#openChannel());
    const settings = { ...flowControl.options.settings, enablePush: false };
    const session = connect("http://agent", { ...flowControl.options, settings, createConnection: () => channel });
    this.#sessions.add(session);
    // Each open stream reports a broken session to its own caller.
    session.on("error", () => {}).once("close", () => this.#sessions.delete(session));
    session.once("connect", () => {
      if (!session.destroyed) session.setLocalWindowSize(flowControl.connectionWindowBytes);
    });
    return { session, streams: 0, closedStreams: 0 };
  }
}

async function send(stream: ClientHttp2Stream, request: Buffer, input: NonNullable<CallOptions["input"]>) {
  stream.write(request);
  for await (const frame of input) {
    if (!stream.writable) return;
    await writeTo(stream, frame);
  }
  if (stream.writable) stream.end();
}

/** Resets the stream at once. `close` alone would first mark our side as complete. */
function cancel(stream: ClientHttp2Stream): void {
  stream.destroy(Object.assign(new Error("Cancelled"), { code: constants.NGHTTP2_CANCEL }));
}

/** What a frame before the last says, checked as a result is. */
export function readMessage<Schema extends z.ZodType>(schema: Schema, { payload }: Frame): z.output<Schema> {
  try {
    return parseUntrusted(schema, payload);
  } catch (cause) {
    throw malformedReply(cause);
  }
}

export const malformedReply = (cause?: unknown) => unreachable("its reply was malformed", cause);

function unreachable(reason: string, cause?: unknown): BaseforkError {
  return new BaseforkError("sandbox_unreachable", `Lost the sandbox: ${reason}.`, {
    hint: "See `basefork status`. If the task has stopped, `basefork start` brings it back with its files.",
    cause,
  });
}
