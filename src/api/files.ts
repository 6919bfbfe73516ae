import { z } from "zod";
import { type CopySummary, textPart } from "../protocol/file-replies.ts";

export type { TextEdit } from "../protocol/calls.ts";
export type { EditResult, FileChange, FilePage, SearchResult } from "../protocol/file-replies.ts";

export const textPage = textPart
  .extend({
    /** The `offset` from which to read on, or null if the text goes to the end of the file. */
    nextOffset: z.int().nullable(),
  })
  .meta({ id: "TextPage" });

export const textEdits = z
  .array(
    z.strictObject({
      oldText: z.string().min(1).describe("The exact text to replace, with enough round it to be unique in the file"),
      newText: z.string().describe("What takes its place"),
      all: z.boolean().optional().describe("Replaces every occurrence"),
    }),
  )
  .min(1)
  .max(100);

export type TextPage = z.infer<typeof textPage>;

export interface CopyResult extends CopySummary {
  /** Where the copy now is. */
  path: string;
}
