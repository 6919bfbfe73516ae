import { Readable } from "node:stream";
import type { WebSocket } from "ws";
import { BaseforkError } from "../api/errors.ts";
import type { ProgressEvent } from "../api/progress.ts";
import type { TerminalEvent, TerminalOutcome, TerminalRequest } from "../api/terminal.ts";
import { lostDaemon } from "./endpoint.ts";
import { cancelled, type Transport } from "./transport.ts";

export interface TerminalOptions extends TerminalRequest {
  /** Hangs up, as `close` does. */
  signal?: AbortSignal;
  /** Gets the steps of waking and syncing the task. */
  onProgress?: (event: ProgressEvent) => void;
}

const unreadBytes = 256 << 10;
const messageBytes = 16 << 10;

/** A program on a terminal in a task. */
export class Terminal implements AsyncDisposable {
  /** How the program ended. Rejects with `cancelled` if the terminal was closed first. */
  readonly exit: Promise<TerminalOutcome>;
  readonly #socket: WebSocket;
  readonly #output: Readable;
  readonly #closed: Promise<void>;
  #fail: (error: BaseforkError) => void = () => {};

  private constructor(socket: WebSocket, { signal, onProgress, ...request }: TerminalOptions, onReady: () => void) {
    this.#socket = socket;
    this.#output = new Readable({ highWaterMark: unreadBytes, read: () => socket.resume() });
    this.exit = new Promise((resolve, reject) => {
      this.#fail = reject;
      socket.on("message", (bytes: Buffer, isBinary) => {
        if (isBinary) return this.#output.push(bytes) || socket.pause();
        const event = JSON.parse(bytes.toString()) as TerminalEvent;
        if (event.type === "ready") onReady();
        else if (event.type === "result") resolve(event.result as TerminalOutcome);
        else if (event.type === "error") reject(BaseforkError.fromJSON(event.error));
        else onProgress?.(event);
      });
    });
    // A caller who only closes it need not look at how it ended.
    this.exit.catch(() => {});

    const abort = () => this.#hangUp(cancelled(signal?.reason));
    socket.once("open", () => socket.send(JSON.stringify(request)));
    socket.on("error", (cause) => this.#fail(cause instanceof BaseforkError ? cause : lostDaemon(cause)));
    this.#closed = new Promise((resolve) => {
      socket.once("close", () => {
        signal?.removeEventListener("abort", abort);
        this.#fail(lostDaemon());
        this.#output.push(null);
        resolve();
      });
    });
    signal?.addEventListener("abort", abort);
    if (signal?.aborted) abort();
  }

  /** @internal */
  static async open(transport: Transport, taskPath: string, options: TerminalOptions): Promise<Terminal> {
    const socket = await transport.webSocket(`${taskPath}/terminal`);
    return new Promise((resolve, reject) => {
      const terminal: Terminal = new Terminal(socket, options, () => resolve(terminal));
      terminal.exit.catch(reject);
    });
  }

  /**
   * What the terminal shows, with secrets masked. It ends with the connection, and `exit` then says why. Output that isn't
   * read holds the program back. A loop that is left early loses nothing: the next one goes on from there.
   */
  get output(): AsyncIterable<Buffer> {
    return this.#output.iterator({ destroyOnReturn: false });
  }

  /** Types: `\r` is Enter and `\x03` is Ctrl-C. Resolves when there is room for more. After the end it does nothing. */
  async write(keys: string | Uint8Array): Promise<void> {
    const bytes = Buffer.from(keys);
    let sent: Promise<unknown> | undefined;
    for (let start = 0; start < bytes.length; start += messageBytes) {
      sent = new Promise((done) => this.#socket.send(bytes.subarray(start, start + messageBytes), done));
    }
    await sent;
  }

  /** Tells the program that the terminal has a new size. */
  resize(columns: number, rows: number): void {
    this.#socket.send(JSON.stringify({ type: "resize", columns, rows }));
  }

  /** Hangs up, which ends the shell and its foreground jobs. It is safe to repeat. */
  close(): Promise<void> {
    this.#hangUp(new BaseforkError("cancelled", "The terminal was closed.", { hint: "Open another." }));
    return this.#closed;
  }

  /** `await using` closes it. */
  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #hangUp(reason: BaseforkError): void {
    this.#fail(reason);
    this.#socket.terminate();
  }
}
