import { Duplex } from "node:stream";
import { demultiplexer } from "../../protocol/engine-stream.ts";

const mostComplaint = 4000;

/** A process's stdin and stdout, over the connection that the engine handed over. It ends when that does. */
export class ProcessStream extends Duplex {
  /** The end of its stderr. */
  complaint = "";
  readonly #socket: Duplex;

  constructor(socket: NodeJS.ReadWriteStream) {
    super({ allowHalfOpen: false });
    this.#socket = socket as Duplex;
    const split = demultiplexer(
      (bytes) => this.push(bytes) || socket.pause(),
      (bytes) => {
        this.complaint = (this.complaint + bytes).slice(-mostComplaint);
      },
    );
    socket.on("data", split).on("error", () => {});
    socket.once("close", () => this.push(null));
  }

  override _read(): void {
    this.#socket.resume();
  }

  override _write(chunk: Buffer, _: string, done: () => void): void {
    this.#socket.write(chunk, () => done());
  }

  override _writev(chunks: { chunk: Buffer }[], done: () => void): void {
    this.#socket.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), () => done());
  }

  override _final(done: () => void): void {
    this.#socket.end();
    done();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#socket.destroy();
    done(error);
  }
}
