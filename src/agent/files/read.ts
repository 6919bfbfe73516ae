import { createReadStream } from "node:fs";
import type { Reply, Requests } from "../../protocol/calls.ts";
import { dataFrames } from "../../protocol/frames.ts";
import { Masker } from "../../protocol/masker.ts";
import type { Call } from "../call.ts";
import { currentMasker } from "../environment.ts";
import { locateFile, missing } from "../workspace/paths.ts";
import { onDisk } from "../workspace/tree.ts";

/** Git's test: a NUL near the start. */
export const isBinary = (start: Buffer) => start.subarray(0, 8000).includes(0);

/** Never ends between the halves of a surrogate pair. */
export function firstCharacters(text: string, most: number): string {
  const splitsPair = (text.codePointAt(most - 1) ?? 0) > 0xffff;
  return text.slice(0, splitsPair ? most - 1 || 2 : most);
}

function openFile(path: string, signal: AbortSignal): { content: AsyncIterable<Buffer>; size: number } {
  const { inside, stats } = locateFile(path);
  if (!stats) throw missing("file", path);
  return { content: createReadStream(onDisk(inside), { highWaterMark: 1 << 18, signal }), size: stats.size };
}

export async function readFile({ path }: Requests["readFile"], call: Call) {
  for await (const frame of dataFrames(openFile(path, call.signal).content)) await call.send(frame);
  return {};
}

/** Reads all of the file to count its characters, and holds only the part that was asked for. */
export async function readText(request: Requests["readText"], call: Call): Promise<Reply<"readText">> {
  const { path, line = 1, offset, most, mask } = request;
  const { content, size } = openFile(path, call.signal);
  const masking = (mask ? currentMasker() : new Masker([])).stream();
  const decoder = new TextDecoder();
  let text = "";
  let characters = 0;
  let linesToSkip = line - 1;
  let start = offset;
  const take = (piece: string) => {
    for (let at = piece.indexOf("\n"); linesToSkip > 0 && at >= 0; at = piece.indexOf("\n", at + 1)) {
      if (--linesToSkip === 0) start += characters + at + 1;
    }
    if (linesToSkip === 0) {
      text += piece.slice(Math.max(0, start - characters), Math.max(0, start + most + 1 - characters));
    }
    characters += piece.length;
  };
  let isFirst = true;
  for await (const chunk of content) {
    if (isFirst && isBinary(chunk)) return { binary: true, text, size, characters, start, redacted: false };
    isFirst = false;
    take(decoder.decode(masking.push(chunk), { stream: true }));
  }
  take(decoder.decode(masking.end()));
  if (linesToSkip > 0) start = characters;
  return { binary: false, text: firstCharacters(text, most), size, characters, start, redacted: masking.redacted };
}
