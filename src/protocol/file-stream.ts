import * as fs from "node:fs";
import { BaseforkError, hasErrno } from "./errors.ts";
import { blankFrame, encodeFrame, type Frame, frameJson, jsonFrame } from "./frames.ts";
import { displayPath, type FileMode, fileMode, type RawPath, readNoFollow, toRawPath } from "./manifest.ts";

/** In a stream of files, each is a `message` frame with this, then exactly `size` bytes in `data` frames. */
export interface FileHeader {
  path: RawPath;
  mode: FileMode;
  size: number;
  /** Only a copy holds folders. */
  folder?: boolean;
  /** Only in `writeMany`: an existing file's mode wins over `mode`. */
  keepMode?: boolean;
}

export interface StreamedFile extends FileHeader {
  /** Its bytes, or a link's text. It can be read once, until the next file is asked for. */
  content: AsyncIterable<Buffer>;
}

/** Tells the agent that an upload is whole. */
export const endOfUpload = jsonFrame("result", {});

const pieceBytes = 1 << 20;

/** The frames of the regular file or link at `source`, under the name `path`. A link is never followed. */
export function* fileFrames(source: Buffer, path: RawPath, isLink: boolean): Generator<Buffer> {
  const changed = (cause?: unknown) =>
    new BaseforkError("source_changed", `${displayPath(path) || source} changed while it was read.`, {
      hint: "Run the command again once nothing is writing to it.",
      cause,
    });
  let file: number | undefined;
  try {
    if (isLink) {
      const text = fs.readlinkSync(source, "buffer");
      yield jsonFrame("message", { path, mode: "link", size: text.length } satisfies FileHeader);
      return yield encodeFrame("data", text);
    }
    file = fs.openSync(source, readNoFollow);
    const stats = fs.fstatSync(file);
    if (!stats.isFile()) throw changed();
    yield jsonFrame("message", { path, mode: fileMode(stats), size: stats.size } satisfies FileHeader);
    for (let left = stats.size; left > 0; left -= pieceBytes) {
      const size = Math.min(left, pieceBytes);
      const frame = blankFrame("data", size);
      if (fs.readSync(file, frame, frame.length - size, size, null) < size) throw changed();
      yield frame;
    }
  } catch (error) {
    throw hasErrno(error, "ENOENT", "ELOOP", "EINVAL") ? changed(error) : error;
  } finally {
    if (file !== undefined) fs.closeSync(file);
  }
}

/** A whole upload for `writeMany`, of files that are in memory. */
export function* contentFrames(files: readonly { path: string; content: Uint8Array; mode?: number }[]) {
  for (const { path, content, mode } of files) {
    const header = { path: toRawPath(path), mode: (mode ?? 0o644).toString(8), size: content.length };
    yield jsonFrame("message", { ...header, keepMode: mode === undefined } satisfies FileHeader);
    for (let at = 0; at < content.length; at += pieceBytes) {
      yield encodeFrame("data", content.subarray(at, at + pieceBytes));
    }
  }
  yield endOfUpload;
}

/** Thousands of small frames travel far faster in a few large writes. */
export function* batched(frames: Iterable<Buffer>): Generator<Buffer> {
  let batch: Buffer[] = [];
  let bytes = 0;
  for (const frame of frames) {
    batch.push(frame);
    bytes += frame.length;
    if (bytes < pieceBytes / 2) continue;
    yield batch.length === 1 ? frame : Buffer.concat(batch);
    batch = [];
    bytes = 0;
  }
  if (bytes > 0) yield Buffer.concat(batch);
}

export const malformed = (reason: string) =>
  new BaseforkError("invalid_argument", `The stream of files is malformed: ${reason}.`, {
    hint: "Each file is a message frame with its path, mode and size, then that many bytes in data frames.",
  });

function readHeader(frame: Frame): FileHeader {
  if (frame.kind !== "message") throw malformed("a header is not valid");
  try {
    const { path, mode, size, folder, keepMode } = frameJson(frame) as FileHeader;
    // A character above 255 would be cut down to a byte, which could be a dot or a slash.
    const isPath = typeof path === "string" && path.length <= 4096 && !/[\u0100-\uffff]/.test(path);
    const isMode = typeof mode === "string" && (/^[0-7]{1,3}$/.test(mode) || (mode === "link" && !folder));
    const isSize =
      Number.isSafeInteger(size) && size >= 0 && (mode === "link" ? size > 0 && size < 4096 : !folder || size === 0);
    if (isPath && isMode && isSize) {
      return { path, mode, size, ...(folder && { folder: true }), ...(keepMode && { keepMode: true }) };
    }
  } catch {
    // It is not a JSON object.
  }
  throw malformed("a header is not valid");
}

/** The files in `frames`, whose sender is not trusted. A file that is cut off is an error. */
export async function* decodeFiles(frames: AsyncIterable<Frame>): AsyncGenerator<StreamedFile> {
  const source = frames[Symbol.asyncIterator]();
  let left = 0;
  async function* content(isLink = false): AsyncGenerator<Buffer> {
    while (left > 0) {
      const { done, value } = await source.next();
      if (done || value.kind !== "data" || value.payload.length > left) throw malformed("a file has the wrong size");
      if (isLink && value.payload.includes(0)) throw malformed("a link's text is not valid");
      left -= value.payload.length;
      yield value.payload;
    }
  }
  try {
    for (let next = await source.next(); !next.done; next = await source.next()) {
      const header = readHeader(next.value);
      left = header.size;
      yield { ...header, content: content(header.mode === "link") };
      if (left > 0) for await (const _ of content());
    }
  } finally {
    await source.return?.();
  }
}
