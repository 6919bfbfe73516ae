import { EventEmitter, once } from "node:events";
import { closeSync, fstatSync, mkdirSync, openSync, readSync, renameSync, rmSync, statSync, writeSync } from "node:fs";
import type { Requests } from "../protocol/calls.ts";
import { hasErrno } from "../protocol/errors.ts";
import { dataFrames } from "../protocol/frames.ts";
import { layout } from "../protocol/layout.ts";
import type { Call } from "./call.ts";
import { logBytes } from "./environment.ts";

const folder = `${layout.agentState}/logs`;
/** A log is two files, so that rotation keeps at least half of what the limit allows. */
const currentFile = (name: string) => `${folder}/${encodeURIComponent(name)}.log`;
const previousFile = (name: string) => `${currentFile(name)}.1`;

const open = new Map<string, { fd: number; size: number }>();
const appended = new EventEmitter<{ bytes: [name: string, bytes: Buffer] }>().setMaxListeners(0);

export function appendLog(name: string, bytes: Buffer): undefined {
  appended.emit("bytes", name, bytes);
  try {
    let file = open.get(name);
    if (!file) {
      mkdirSync(folder, { recursive: true });
      const fd = openSync(currentFile(name), "a", 0o600);
      file = { fd, size: fstatSync(fd).size };
      open.set(name, file);
    }
    file.size += writeSync(file.fd, bytes);
    if (file.size < logBytes() / 2) return;
    closeSync(file.fd);
    open.delete(name);
    renameSync(currentFile(name), previousFile(name));
  } catch (error) {
    // On a full disk, losing log lines beats ending every service.
    if (!hasErrno(error, "ENOSPC", "EDQUOT", "ENOENT")) throw error;
  }
}

export function clearLogs() {
  for (const { fd } of open.values()) closeSync(fd);
  open.clear();
  rmSync(folder, { recursive: true, force: true });
  return {};
}

function lastBytes(path: string, wanted: number): Buffer {
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  const bytes = Buffer.alloc(Math.min(size, wanted));
  if (bytes.length === 0) return bytes;
  const fd = openSync(path, "r");
  readSync(fd, bytes, 0, bytes.length, size - bytes.length);
  closeSync(fd);
  return bytes;
}

function tail(name: string, characters: number | null, noteIfCut = ""): Buffer {
  // Enough bytes for that many characters of any width, and for a broken one at the start.
  const wanted = characters === null ? Number.POSITIVE_INFINITY : (characters + 1) * 4;
  const current = lastBytes(currentFile(name), wanted);
  const bytes = Buffer.concat([lastBytes(previousFile(name), wanted - current.length), current]);
  if (characters === null) return bytes;
  const text = [...bytes.toString()];
  const note = characters > 0 && text.length > characters ? noteIfCut : "";
  return Buffer.from(note + text.slice(Math.max(0, text.length - characters)).join(""));
}

export async function readLog({ name, tailCharacters, follow, noteIfCut }: Requests["readLog"], call: Call) {
  const queue = [tail(name, tailCharacters, noteIfCut)];
  let queuedBytes = 0;
  const enqueue = (log: string, bytes: Buffer) => {
    if (log !== name) return;
    queue.push(bytes);
    queuedBytes += bytes.length;
    if (queuedBytes <= logBytes()) return;
    queue.splice(
      0,
      queue.length,
      Buffer.from("\n[basefork] the reader fell behind, and some of this log was skipped\n"),
    );
    queuedBytes = 0;
  };
  if (follow) appended.on("bytes", enqueue);
  try {
    for (;;) {
      queuedBytes = 0;
      for await (const frame of dataFrames(queue.splice(0))) await call.send(frame);
      if (!follow) return {};
      if (queue.length === 0) await once(appended, "bytes", { signal: call.signal });
      call.signal.throwIfAborted();
    }
  } finally {
    appended.off("bytes", enqueue);
  }
}
