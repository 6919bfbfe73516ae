import { z } from "zod";
import { warning } from "./warning.ts";

const owner = {
  provider: z.string().nullable(),
  project: z.string().nullable(),
  template: z.string().nullable(),
  task: z.string().nullable(),
};

/** What `basefork.df()` returns. Each byte is in one row. */
export const diskUsage = z
  .object({
    totalBytes: z.number(),
    /** The largest comes first. */
    rows: z.array(
      z.object({
        /** `checkpoints` is what only a task's checkpoints hold, `pending` is being made or deleted, and `tools` are everybody's. */
        kind: z.enum([
          "task",
          "checkpoints",
          "bases",
          "cache",
          "spares",
          "pending",
          "tools",
          "orphans",
          "uploads",
          "templates",
          "state",
        ]),
        ...owner,
        bytes: z.number(),
      }),
    ),
    /** One for each provider that is left out because it didn't answer. */
    warnings: z.array(warning),
  })
  .meta({ id: "DiskUsage" });

export const gcRequest = z
  .strictObject({
    /** Says what would go, and deletes nothing. */
    dryRun: z.boolean().optional(),
    /** Also deletes what a provider holds for this home that no record names. */
    orphans: z.boolean().optional(),
    /** Also deletes old automatic checkpoints with changes that were never pulled or exported. */
    force: z.boolean().optional(),
  })
  .meta({ id: "GcRequest" });

const garbage = z.object({
  kind: z.enum(["checkpoint", "base", "cache", "spares", "tool", "orphan"]),
  name: z.string(),
  ...owner,
  /** What deleting it frees. Zero also where the provider can't say. */
  bytes: z.number(),
});

export const gcReport = z
  .object({
    dryRun: z.boolean(),
    removed: z.array(garbage),
    freedBytes: z.number(),
    /** Those that were kept, without `orphans`. */
    orphans: z.array(garbage),
    warnings: z.array(warning),
  })
  .meta({ id: "GcReport" });

export type DiskUsage = z.infer<typeof diskUsage>;
export type GcRequest = z.infer<typeof gcRequest>;
export type GcReport = z.infer<typeof gcReport>;
