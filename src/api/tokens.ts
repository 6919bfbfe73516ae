import { z } from "zod";
import { labels, taskName } from "./task.ts";

const tenYearsMs = 10 * 366 * 86_400_000;
const lifetimeMs = z.int().min(1).max(tenYearsMs);

/** Strict, since a misspelt scope would otherwise make a token that can do everything. */
export const tokenRequest = z
  .strictObject({
    /** What it is for, shown in lists. */
    name: taskName.optional(),
    /** Limits it to this project or app. */
    project: z.string().optional(),
    /** Limits it to what has all of these labels. Whatever it makes gets them. */
    labels: labels.refine((given) => Object.keys(given).length > 0, "Give at least one label").optional(),
    /** Limits it to reading `/metrics`. */
    metrics: z.boolean().optional(),
    /** By default 30 days. Null for never. A token never outlives the one that asked for it. */
    expiresInMs: lifetimeMs.nullable().optional(),
  })
  .refine(
    ({ metrics, project, labels }) => !metrics || (project === undefined && !labels),
    "A token for metrics takes no project or label",
  )
  .meta({ id: "TokenRequest" });

export const tokenInfo = z
  .object({
    id: z.string(),
    name: z.string().nullable(),
    project: z.string().nullable(),
    labels,
    metrics: z.boolean(),
    expiresAt: z.string().nullable(),
    createdAt: z.string(),
  })
  .meta({ id: "TokenInfo" });

/** The only time that the token itself is shown. */
export const newToken = z.object({ ...tokenInfo.shape, token: z.string() }).meta({ id: "NewToken" });

export const linkRequest = z
  .object({
    /** By default the primary one. */
    preview: z.string().optional(),
    /** By default an hour. A link never outlives the token that asked for it. */
    expiresInMs: lifetimeMs.optional(),
  })
  .meta({ id: "LinkRequest" });

export const previewLink = z
  .object({
    name: z.string(),
    url: z.string(),
    portUrl: z.string().nullable(),
    /** Null where previews aren't private, and so the addresses need no key. */
    expiresAt: z.string().nullable(),
  })
  .meta({ id: "PreviewLink" });

export type TokenRequest = z.infer<typeof tokenRequest>;
export type TokenInfo = z.infer<typeof tokenInfo>;
export type NewToken = z.infer<typeof newToken>;
export type LinkRequest = z.infer<typeof linkRequest>;
export type PreviewLink = z.infer<typeof previewLink>;
