import { z } from "zod";

/* What the agent says about files and pages. The daemon checks it against these, and the API passes it on. */

const type = z.enum(["file", "folder", "link", "other"]);
const amount = z.int().min(0);

export const textPart = z.object({
  /** A binary file has no text. */
  binary: z.boolean(),
  text: z.string(),
  /** Of the whole file, in bytes. */
  size: amount,
  /** Of the whole text, counted as JavaScript does. */
  characters: amount,
  /** Whether a secret in the file was masked. If so, writing the text back would lose it. */
  redacted: z.boolean(),
});

export const editResult = z
  .object({
    /** How many places the edits matched. */
    replaced: amount,
  })
  .meta({ id: "EditResult" });

export const previewResponse = z
  .object({
    status: amount,
    /** By names in lower case. */
    headers: z.record(z.string(), z.string()),
    /** A binary or compressed body has no text. */
    binary: z.boolean(),
    text: z.string(),
    /** Why the text stops short: a limit, or the server hung up. Null if it is whole. */
    truncated: z.enum(["length", "time", "connection"]).nullable(),
    redacted: z.boolean(),
  })
  .meta({ id: "PreviewResponse" });

export const filePage = z
  .object({
    entries: z.array(z.object({ path: z.string(), type, size: amount, mode: amount, modifiedMs: z.number() })),
    /** Pass it to get the next page. Null on the last. */
    cursor: z.string().nullable(),
  })
  .meta({ id: "FilePage" });

export const searchResult = z
  .object({
    /** One for each matching line. `line` and `column` count from 1. */
    matches: z.array(z.object({ path: z.string(), line: amount, column: amount, text: z.string() })),
    /** The limit at which the search stopped, or null if it went through every file. */
    truncated: z.enum(["matches", "time"]).nullable(),
    /** Files too large to search; the first 100. */
    skipped: z.array(z.string()),
  })
  .meta({ id: "SearchResult" });

export const copySummary = z.object({
  /** Files and links. */
  files: amount,
  bytes: amount,
  /** What was left out, relative to the source; the first 100. */
  skipped: z.array(z.string()),
});

export const fileChange = z.object({ event: z.enum(["created", "changed", "removed"]), path: z.string(), type });

export type EditResult = z.infer<typeof editResult>;
export type PreviewResponse = z.infer<typeof previewResponse>;
export type FilePage = z.infer<typeof filePage>;
export type SearchResult = z.infer<typeof searchResult>;
export type CopySummary = z.infer<typeof copySummary>;
export type FileChange = z.infer<typeof fileChange>;
