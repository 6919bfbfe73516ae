import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

/** The text of a file that a person saved: UTF-8, or UTF-16 with a byte order mark. Any other bytes become U+FFFD. */
export const decode = (bytes: Uint8Array): string => legacyHookDecode(bytes);

/** What decoding leaves of bytes in another encoding. */
export const undecoded = /[\0\ufffd]/;

/** A value that a word processor has quoted. No parser takes these for quotes. */
export const inCurlyQuotes = /^[“”„‘’].*[“”‘’]$/s;

const strays: [RegExp, string][] = [
  [undecoded, "The line is not UTF-8 text. Save the file as UTF-8."],
  [/^\s*```/, "The line is a Markdown fence. Remove it."],
  [/[“”„‘’]/, "The line has curly quotes. Put straight quotes round the value."],
  [/[\u00a0\u2007\u200b\u202f\u3000]/, "The line has a no-break or other special space. Type a plain space there."],
];

/** A hint for a line that can't be read, if it holds what an editor or a paste leaves and the eye misses. */
export const strayIn = (line = "") => strays.find(([pattern]) => pattern.test(line))?.[1];
