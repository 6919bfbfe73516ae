import { z } from "zod";
import { argument, waiting } from "./requests.ts";

const changedFile = z.object({ path: z.string(), change: z.enum(["added", "modified", "deleted"]) });

/** What a sync sent. */
export const syncResult = z.object({ files: z.array(changedFile) }).meta({ id: "SyncResult" });

/** What was done in the task, as against the source that it was sent. */
export const diffResult = z
  .object({
    files: z.array(changedFile),
    /** In Git's format. A binary file, or one over 1 MB, is only named. */
    patch: z.string(),
    /** Whether a secret in the patch was masked. */
    redacted: z.boolean(),
  })
  .meta({ id: "DiffResult" });

export const pullRequest = waiting
  .extend({
    /** By default `basefork/TASK`. */
    branch: argument.min(1).optional(),
    /** Writes the changes into the working files instead of committing them. */
    worktree: z.boolean().optional(),
  })
  .meta({ id: "PullRequest" });

export const pullResult = z
  .object({
    files: z.array(changedFile),
    /** Both are null with `worktree`, and when there was nothing to pull. */
    branch: z.string().nullable(),
    commit: z.string().nullable(),
  })
  .meta({ id: "PullResult" });

export const publishRequest = waiting
  .extend({
    /** What builds the site. By default the project's `build` script, which for Next.js is made a static export. */
    command: argument.optional(),
    /** Where that leaves the site. By default the first of `out`, `dist` and `build` that it writes. */
    folder: argument.optional(),
  })
  .meta({ id: "PublishRequest" });

export type ChangedFile = z.infer<typeof changedFile>;
export type SyncResult = z.infer<typeof syncResult>;
export type DiffResult = z.infer<typeof diffResult>;
export type PullRequest = z.infer<typeof pullRequest>;
export type PullResult = z.infer<typeof pullResult>;
export type PublishRequest = z.infer<typeof publishRequest>;
