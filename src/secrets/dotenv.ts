import { parse } from "dotenv";
import { BaseforkError } from "../protocol/errors.ts";
import { inCurlyQuotes, undecoded } from "../source/decoding.ts";
import { Secret } from "./secret.ts";

const maxLength = 1 << 20;

// dotenv skips what it can't read and says nothing, so each entry is marked out here, and dotenv reads only its value.
const blank = /[^\S\n]*(?:#[^\n]*)?\n/y;
const assignment = /[^\S\n]*(?:export[^\S\n]+)?([\w.-]+)(?:[^\S\n]*=|:(?=[^\S\n]))/y;
const quoted = /[^\S\n]*('(?:\\'|[^'])*'|"(?:\\"|[^"])*"|`(?:\\`|[^`])*`)[^\S\n]*(?:#[^\n]*)?\n/y;
const unquoted = /([^#\n]*)(#[^\n]*)?\n/y;

const faults = {
  shape: [
    "is not NAME=value",
    "Write NAME=value, put quotes round a value of several lines, or start the line with #.",
  ],
  quote: [
    "has a quote that is not closed at the end of its value",
    "Close it, or wrap the whole value in a kind of quote (', \" or `) that it doesn't contain.",
  ],
  hash: [
    "has a # that could be part of the value or start a comment",
    "Put quotes round the value, or a space before the comment.",
  ],
  curly: ["has a value in curly quotes", "Put straight quotes round the value."],
  encoding: ["is not UTF-8 text", "Save the file as UTF-8."],
} as const;

/** Reads a dotenv file as the dotenv package does; the last entry of a name wins. Errors never quote the file. */
export function parseDotenv(text: string, fileName: string): Map<string, Secret> {
  if (text.length > maxLength) {
    throw new BaseforkError("too_large", `${fileName} is larger than 1 MiB.`, {
      hint: "Check that it is a dotenv file, and move large data out of it.",
    });
  }
  const source = `${text.replace(/\r\n?/g, "\n")}\n`;
  let position = 0;
  const take = (pattern: RegExp) => {
    pattern.lastIndex = position;
    const match = pattern.exec(source);
    if (match) position = pattern.lastIndex;
    return match;
  };

  const values = new Map<string, string>();
  while (position < source.length) {
    const start = position;
    const refuse = (fault: keyof typeof faults) => {
      const [cause, hint] = faults[fault];
      const line = source.slice(0, start).split("\n").length;
      return new BaseforkError("invalid_dotenv", `${fileName}:${line}: this line ${cause}.`, { hint });
    };
    if (take(blank)) continue;
    const name = take(assignment)?.[1];
    if (!name) throw refuse(source.includes("\0") ? "encoding" : "shape");
    let written = take(quoted)?.[1];
    if (written === undefined) {
      const [, value = "", comment] = take(unquoted) ?? [];
      written = value.trim();
      // dotenv reads "{"a":1}" as its writer meant it, though the inner quotes are not escaped.
      if (/^['"`]/.test(written) && (written.length < 2 || written.at(-1) !== written[0])) throw refuse("quote");
      if (inCurlyQuotes.test(written)) throw refuse("curly");
      if (comment && !/\s$/.test(value)) throw refuse("hash");
    }
    if (undecoded.test(written)) throw refuse("encoding");
    values.set(name, parse(`VALUE=${written}`).VALUE ?? "");
  }
  return new Map([...values].map(([name, value]) => [name, new Secret(value)]));
}
