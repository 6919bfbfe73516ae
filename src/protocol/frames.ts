import type { Writable } from "node:stream";
import { BaseforkError } from "./errors.ts";

/**
 * A stream of frames carries a call to the agent and its reply, and a streamed command over HTTP. A frame is its kind's
 * index (1 byte), its payload's length (4 bytes, big-endian) and the payload. `data` and `stderr` hold bytes, the others
 * JSON. A reply ends with `result` or `error`; one that just stops was cut off.
 */
const kinds = ["message", "data", "stderr", "result", "error"] as const;
const headerBytes = 5;
const mostPieces = 256;
export const maxPayloadBytes = 8 << 20;

export type FrameKind = (typeof kinds)[number];

export interface Frame {
  kind: FrameKind;
  payload: Buffer;
}

/** A frame whose payload, its last `payloadBytes`, the caller must fill. */
export function blankFrame(kind: FrameKind, payloadBytes: number): Buffer {
  const frame = Buffer.allocUnsafe(headerBytes + payloadBytes);
  frame.writeUInt8(kinds.indexOf(kind));
  frame.writeUInt32BE(payloadBytes, 1);
  return frame;
}

export function encodeFrame(kind: FrameKind, payload: Uint8Array): Buffer {
  const frame = blankFrame(kind, payload.length);
  frame.set(payload, headerBytes);
  return frame;
}

export const jsonFrame = (kind: FrameKind, value: unknown) => encodeFrame(kind, Buffer.from(JSON.stringify(value)));

export const frameJson = (frame: Frame): unknown => JSON.parse(frame.payload.toString());

/** A list of any length, as messages that each hold a part of it. */
export function* listFrames(items: readonly unknown[]): Generator<Buffer> {
  const perFrame = 1000;
  for (let at = 0; at < items.length; at += perFrame) yield jsonFrame("message", items.slice(at, at + perFrame));
}

/** Frames bytes of any size. */
export async function* dataFrames(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): AsyncGenerator<Buffer> {
  const pieceBytes = 1 << 20;
  for await (const chunk of chunks) {
    for (let start = 0; start < chunk.length; start += pieceBytes) {
      yield encodeFrame("data", chunk.subarray(start, start + pieceBytes));
    }
  }
}

/**
 * Holds one frame at a time, whatever the sender claims. `data` comes out as it arrives, in pieces. Any other last frame
 * that was cut off is dropped.
 */
export async function* decodeFrames(chunks: AsyncIterable<Buffer> | Iterable<Buffer>): AsyncGenerator<Frame> {
  let held: Buffer[] = [];
  let heldBytes = 0;
  /** How many of `held` are copies of pieces. */
  let joined = 0;
  let neededBytes = headerBytes;
  let rest: { kind: FrameKind; bytes: number } | undefined;
  for await (let chunk of chunks) {
    if (rest) {
      const payload = chunk.subarray(0, rest.bytes);
      yield { kind: rest.kind, payload };
      rest.bytes -= payload.length;
      if (rest.bytes > 0) continue;
      rest = undefined;
      chunk = chunk.subarray(payload.length);
    }
    held.push(chunk);
    heldBytes += chunk.length;
    if (heldBytes < neededBytes) {
      // A frame that comes a byte at a time must not keep a buffer for each.
      if (held.length - joined >= mostPieces) {
        held.push(Buffer.concat(held.splice(joined)));
        joined++;
      }
      continue;
    }
    joined = 0;
    let bytes = held.length === 1 ? chunk : Buffer.concat(held);
    neededBytes = headerBytes;
    while (bytes.length >= headerBytes) {
      const kind = kinds[bytes.readUInt8()];
      const length = bytes.readUInt32BE(1);
      if (!kind || length > maxPayloadBytes) {
        throw new BaseforkError("invalid_argument", "The stream holds a malformed or oversized frame.", {
          hint: `A frame is a kind from 0 to ${kinds.length - 1}, a 4-byte length of at most ${maxPayloadBytes}, and its payload.`,
        });
      }
      if (bytes.length < headerBytes + length && kind === "data" && bytes.length > headerBytes) {
        rest = { kind, bytes: headerBytes + length - bytes.length };
      } else if (bytes.length < headerBytes + length) {
        neededBytes = headerBytes + (kind === "data" ? 1 : length);
        break;
      }
      yield { kind, payload: bytes.subarray(headerBytes, headerBytes + length) };
      bytes = bytes.subarray(headerBytes + length);
    }
    held = bytes.length > 0 ? [bytes] : [];
    heldBytes = bytes.length;
  }
}

/** Writes, and resolves once `stream` has room for more or has closed. */
export function writeTo(stream: Writable, bytes: Uint8Array | string): Promise<void> | undefined {
  if (stream.destroyed || stream.writableEnded || stream.write(bytes)) return;
  return new Promise((resolve) => {
    const done = () => {
      stream.off("drain", done).off("close", done);
      resolve();
    };
    stream.on("drain", done).on("close", done);
  });
}
