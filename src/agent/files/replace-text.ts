import { isUtf8 } from "node:buffer";
import type { TextEdit } from "../../protocol/calls.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { type Masker, redactionMarker } from "../../protocol/masker.ts";

/* Every string here has one character for each byte, so what an edit doesn't touch comes back exactly. */

interface Rules {
  /** With one, its secrets can't be matched, and its marker can't be added. */
  masker: Masker | undefined;
  mostBytes: number;
}

const asBytes = (text: string) => Buffer.from(text.replaceAll("\r\n", "\n")).toString("latin1");
const countMarkers = (text: string) => text.split(redactionMarker).length - 1;
const refusal = (message: string, hint: string) =>
  new BaseforkError("invalid_argument", message, { hint: `Nothing was changed. ${hint}` });

export const markerRefusal = (path: string) =>
  refusal(
    `The new text of ${path} holds ${redactionMarker}, which stands for a secret and would be stored in its place.`,
    "Edit only the text on either side of it, or read the value from the environment.",
  );

/** Applies the edits in order, each to the result of the one before. */
export function replaceText(path: string, content: Buffer, edits: readonly TextEdit[], rules: Rules) {
  const isUnicode = isUtf8(content);
  const original = content.toString("latin1");
  let text = original;
  let replaced = 0;
  for (const [index, { oldText, newText, all }] of edits.entries()) {
    const subject = edits.length > 1 ? `The old text of edit ${index + 1}` : "The old text";
    if (!isUnicode && /\P{ASCII}/u.test(oldText + newText)) {
      throw refusal(`${path} isn't UTF-8, so an edit of it may hold only ASCII.`, "Convert it first, with iconv.");
    }
    if (/\p{Surrogate}/u.test(`${oldText} ${newText}`)) {
      throw refusal("An edit holds half of a surrogate pair.", "Give whole characters.");
    }
    const [from, to] = [asBytes(oldText), asBytes(newText)];
    if (rules.masker && countMarkers(to) > countMarkers(from)) throw markerRefusal(path);

    const view = withoutReturns(text);
    const secrets = rules.masker?.find(Buffer.from(text, "latin1")) ?? [];
    const starts: number[] = [];
    let next = 0;
    for (let at = view.text.indexOf(from); at >= 0; at = view.text.indexOf(from, at + 1)) {
      const [start, end] = [view.place(at), view.place(at + from.length)];
      while ((secrets[next]?.end ?? Infinity) <= start) next++;
      if ((secrets[next]?.start ?? Infinity) < end) continue;
      // In Shift JIS and its like, the second byte of a character may look like a letter or a backslash.
      if (!isUnicode && text.charCodeAt(start - 1) > 0x7f && text.charCodeAt(start) >= 0x40) continue;
      if (starts.push(at) > 1 && !all) {
        const lines = starts.map((it) => view.text.slice(0, it).split("\n").length);
        throw refusal(
          `${subject} is in ${path} more than once: first on line ${lines.join(", then on line ")}.`,
          "Include more of the text round it, or pass `all` to replace every one.",
        );
      }
      if (all) at += from.length - 1;
    }
    if (starts.length === 0) throw notFound(subject, path, from);
    if (text.length + starts.length * (to.length - from.length) > rules.mostBytes)
      throw tooLarge(path, rules.mostBytes);
    text = splice(text, view.place, starts, from, to);
    replaced += starts.length;
  }
  if (rules.masker && countMarkers(text) > countMarkers(original)) throw markerRefusal(path);
  return { content: Buffer.from(text, "latin1"), replaced };
}

export const tooLarge = (path: string, mostBytes: number) =>
  new BaseforkError("too_large", `An edit takes and leaves at most ${mostBytes} bytes, and ${path} passes that.`, {
    hint: "Nothing was changed. Use a command, or raise limits.search_file_size in config.toml.",
  });

const notFound = (subject: string, path: string, from: string) =>
  refusal(
    `${subject} is not in ${path}.`,
    from.includes(redactionMarker)
      ? `${redactionMarker} stands for a secret, and matches nothing. Edit the text on either side of it.`
      : "Read the file again, and copy the text exactly, with its indentation.",
  );

/** The text with LF for each CRLF, and where a position in that lies in the original. */
function withoutReturns(original: string) {
  const text = original.replaceAll("\r\n", "\n");
  if (text.length === original.length) return { text, place: (at: number) => at };
  const places = new Uint32Array(text.length + 1);
  for (let at = 0, place = 0; at <= text.length; at++) {
    places[at] = place;
    place += original.startsWith("\r\n", place) ? 2 : 1;
  }
  return { text, place: (at: number) => places[at] as number };
}

/** What the two texts share at either end is left alone. Lines between keep their endings, and new ones take the last. */
function splice(text: string, place: (at: number) => number, starts: number[], from: string, to: string): string {
  const shortest = Math.min(from.length, to.length);
  let head = 0;
  while (head < shortest && from[head] === to[head]) head++;
  let tail = 0;
  while (head + tail < shortest && from.at(-1 - tail) === to.at(-1 - tail)) tail++;
  const middle = to.slice(head, to.length - tail);

  const pieces: string[] = [];
  const lastNewline = text.lastIndexOf("\n");
  let newline = -1;
  let done = 0;
  for (const at of starts) {
    const [start, end] = [place(at + head), place(at + from.length - tail)];
    if (newline < start) newline = start > lastNewline ? lastNewline : text.indexOf("\n", start);
    const endings = text.slice(start, end).match(/\r?\n/g) ?? [text[newline - 1] === "\r" ? "\r\n" : "\n"];
    let line = 0;
    const ending = () => endings[Math.min(line++, endings.length - 1)] as string;
    pieces.push(text.slice(done, start), middle.replace(/\n/g, ending));
    done = end;
  }
  return pieces.join("") + text.slice(done);
}
