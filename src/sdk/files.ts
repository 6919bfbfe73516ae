import { lstatSync } from "node:fs";
import { Readable } from "node:stream";
import { BaseforkError, type ErrorBody } from "../api/errors.ts";
import type { CopyResult, EditResult, FileChange, FilePage, SearchResult, TextEdit, TextPage } from "../api/files.ts";
import { copyFrames, copyName } from "../protocol/copy.ts";
import type { CopySummary } from "../protocol/file-replies.ts";
import { batched, contentFrames, endOfUpload } from "../protocol/file-stream.ts";
import { decodeFrames, type Frame, frameJson } from "../protocol/frames.ts";
import { localFailure, receiveCopy } from "./download.ts";
import { lostDaemon } from "./endpoint.ts";
import type { Transport } from "./transport.ts";

interface Cancellable {
  /** Cancels the call. */
  signal?: AbortSignal;
}

interface Masked extends Cancellable {
  /** For a model's calls. A read masks secrets, and a change is refused if it would store the marker in place of one. */
  mask?: boolean;
}

interface TreeOptions extends Cancellable {
  /** Includes `node_modules`, `.next` and `.git`. */
  hidden?: boolean;
}

export interface NewFile {
  path: string;
  content: string | Uint8Array;
  /** Such as `0o755`. By default an existing file keeps its mode, and a new one gets `0o644`. */
  mode?: number;
}

/**
 * A task's files. A path is relative to `/workspace`, and one that leaves it is refused with `path_escapes`. Whatever
 * changes files starts the task if it is stopped; reading leaves it stopped.
 */
export class Files {
  readonly #transport: Transport;
  readonly #task: string;

  /** @internal */
  constructor(transport: Transport, taskPath: string) {
    this.#transport = transport;
    this.#task = taskPath;
  }

  /** The whole file, as UTF-8 text. */
  async read(path: string, options: Cancellable = {}): Promise<string> {
    return (await this.readBytes(path, options)).toString();
  }

  /** The whole file, byte for byte. */
  readBytes(path: string, { signal }: Cancellable = {}): Promise<Buffer> {
    return this.#transport.bytes("GET", `${this.#task}/file`, { query: { path }, signal });
  }

  /** The file's bytes as they come. The loop throws if they are cut off. */
  readStream(path: string, { signal }: Cancellable = {}): AsyncIterable<Buffer> {
    return this.#transport.stream("GET", `${this.#task}/file`, { query: { path }, signal });
  }

  /**
   * Up to 60,000 characters, for a model or a code view. Text that stops short ends `…[truncated: file is N chars]`, and
   * `nextOffset` is the `offset` from which to read on. With `line`, `offset` counts from that line's start.
   * `length` asks for a shorter page.
   */
  readText(
    path: string,
    options: { offset?: number; line?: number; length?: number } & Masked = {},
  ): Promise<TextPage> {
    const { signal, ...query } = options;
    return this.#transport.json("GET", `${this.#task}/file/text`, { query: { ...query, path }, signal });
  }

  /** Writes all of `content` or nothing, and makes folders as needed. An existing file keeps its `mode` unless one is given. */
  async write(
    path: string,
    content: string | Uint8Array | AsyncIterable<Uint8Array>,
    { mode, mask, signal }: { mode?: number } & Masked = {},
  ): Promise<void> {
    const query = { path, mask, mode: mode?.toString(8).padStart(3, "0") };
    await this.#transport.json("PUT", `${this.#task}/file`, { query, body: content, signal });
  }

  /**
   * Replaces exact texts in a file, in order, all or none. Every other byte stays, and new lines end as their neighbours do.
   *
   * @example
   * await task.files.edit("app/page.jsx", { oldText: "<h1>Hello</h1>", newText: "<h1>Shop</h1>" });
   */
  edit(path: string, edits: TextEdit | readonly TextEdit[], { mask, signal }: Masked = {}): Promise<EditResult> {
    const json = { path, edits: [edits].flat(), mask };
    return this.#transport.json("POST", `${this.#task}/file/edit`, { json, signal });
  }

  /**
   * Writes all of these files, or none.
   *
   * @example
   * await task.files.writeMany({ "app/page.jsx": page, "public/logo.png": logo });
   */
  async writeMany(
    files: readonly NewFile[] | Record<string, NewFile["content"]>,
    { signal }: Cancellable = {},
  ): Promise<void> {
    const given: NewFile[] = Array.isArray(files)
      ? files
      : Object.entries(files).map(([path, content]) => ({ path, content }));
    const body = Readable.from(batched(contentFrames(given.map(checked))));
    await this.#transport.json("PUT", `${this.#task}/files`, { body, signal });
  }

  /**
   * A page of up to 500 entries under a folder, by default the whole workspace. Pass its `cursor` to get the next.
   * With `recursive: false`, only the folder's own entries.
   *
   * @example
   * const { entries, cursor } = await task.files.list("app", { recursive: false });
   */
  list(
    path = ".",
    options: { recursive?: boolean; cursor?: string | null } & TreeOptions & Masked = {},
  ): Promise<FilePage> {
    const { signal, cursor, ...rest } = options;
    const query = { ...rest, path, cursor: cursor ?? undefined };
    return this.#transport.json("GET", `${this.#task}/files`, { query, signal });
  }

  /**
   * The lines that hold `query`, in the file or folder at `path`, with secrets masked. With `regex`, `query` is a regular
   * expression, and with `ignoreCase` either case matches. `truncated` says if there may be more.
   *
   * @example
   * const { matches } = await task.files.search("<h1>", { path: "app" });
   */
  search(
    query: string,
    { signal, ...options }: { path?: string; regex?: boolean; ignoreCase?: boolean } & TreeOptions = {},
  ): Promise<SearchResult> {
    return this.#transport.json("GET", `${this.#task}/files/search`, { query: { ...options, query }, signal });
  }

  /** `to` is the whole new path. If it is taken the move is refused, unless `overwrite` lets a file replace a file. */
  async move(
    from: string,
    to: string,
    { overwrite, signal }: { overwrite?: boolean } & Cancellable = {},
  ): Promise<void> {
    await this.#transport.json("POST", `${this.#task}/file/move`, { json: { from, to, overwrite }, signal });
  }

  /** A folder that holds anything needs `recursive`. A link is removed itself, never its target. */
  async remove(path: string, { recursive, signal }: { recursive?: boolean } & Cancellable = {}): Promise<void> {
    await this.#transport.json("DELETE", `${this.#task}/file`, { query: { path, recursive }, signal });
  }

  /**
   * The changes under a folder, until the loop ends or `signal` aborts. It begins with the loop, and misses nothing that
   * happens once `onReady` is called. It throws if the task is stopped.
   *
   * @example
   * for await (const { event, path } of task.files.watch("app", { signal })) console.log(event, path);
   */
  async *watch(path = ".", options: { onReady?: () => void } & TreeOptions = {}): AsyncGenerator<FileChange> {
    const { hidden, onReady, signal } = options;
    const body = this.#transport.stream("GET", `${this.#task}/files/watch`, { query: { path, hidden }, signal });
    try {
      for await (const frame of replyFrames(body)) {
        const changes = frameJson(frame) as FileChange[];
        if (changes.length === 0) onReady?.();
        for (const change of changes) {
          signal?.throwIfAborted();
          yield change;
        }
      }
    } catch (error) {
      if (!signal?.aborted) throw error;
    }
  }

  /**
   * Copies a file, link or folder from this machine, wholly or not at all. As with `cp -R`, it goes inside `destination`
   * if that is a folder, and `folder/.` means the folder's contents.
   */
  async upload(source: string, destination: string, { signal }: Cancellable = {}): Promise<CopyResult> {
    const summary: CopySummary = { files: 0, bytes: 0, skipped: [] };
    let failure: unknown;
    async function* body() {
      try {
        yield* batched(copyFrames(Buffer.from(source), summary));
      } catch (error) {
        failure = error;
        throw error;
      }
      yield endOfUpload;
    }
    try {
      // A mistyped source must not wake the task.
      lstatSync(source);
      const call = { query: { destination, name: copyName(source) }, body: body(), signal };
      const { path } = await this.#transport.json<CopyResult>("PUT", `${this.#task}/files/copy`, call);
      return { path, ...summary };
    } catch (error) {
      throw localFailure(failure ?? error);
    }
  }

  /** Copies to this machine, by the rules of `upload`. A `.git` inside a folder is skipped, since Git would run what it says. */
  async download(source: string, destination: string, { signal }: Cancellable = {}): Promise<CopyResult> {
    const body = this.#transport.stream("GET", `${this.#task}/files/copy`, { query: { source }, signal });
    let summary: CopySummary | undefined;
    async function* frames() {
      for await (const frame of replyFrames(body)) {
        if (frame.kind === "result") summary = frameJson(frame) as CopySummary;
        else yield frame;
      }
      if (!summary) throw lostDaemon();
    }
    try {
      return { path: await receiveCopy(frames(), destination, copyName(source)), ...(summary as CopySummary) };
    } catch (error) {
      throw localFailure(error);
    }
  }
}

async function* replyFrames(body: AsyncIterable<Buffer>): AsyncGenerator<Frame> {
  for await (const frame of decodeFrames(body)) {
    if (frame.kind === "error") throw BaseforkError.fromJSON(frameJson(frame) as ErrorBody);
    yield frame;
  }
}

function checked({ path, content, mode }: NewFile) {
  const isMode = mode === undefined || (Number.isInteger(mode) && mode >= 0 && mode <= 0o777);
  const bytes = typeof content === "string" ? Buffer.from(content) : content;
  if (typeof path === "string" && path && bytes instanceof Uint8Array && isMode) return { path, content: bytes, mode };
  throw new BaseforkError("invalid_argument", `The entry for ${JSON.stringify(path)} is not valid.`, {
    hint: "Give a path, a string or bytes as its content, and no mode or one from 0 to 0o777.",
  });
}
