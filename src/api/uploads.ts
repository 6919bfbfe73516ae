import { z } from "zod";
import { warning } from "./warning.ts";

export const commitId = z.string().regex(/^[0-9a-f]{40,64}$/, "Not a commit's id");

const name = z
  .string()
  .max(1000)
  .refine((text) => /^(?!\.\.?$)[^\p{Cc}]+$/u.test(text), "Not a name");

/** A checkout on a client's machine, which stands where `dir` would. The SDK fills it in. */
export const remoteCheckout = z
  .object({
    /** The same for every clone of a repository, on any device. */
    repository: z.string().min(1).max(200),
    /** A suggestion for the project's name. */
    name,
    worktree: z
      .string()
      .max(4096)
      .refine((text) => /^\w[\w.-]*:(\/(?!\.\.?(\/|$))[^/\p{Cc}]*)+$/u.test(text), "Give it as device:/folder"),
    branch: name,
  })
  .meta({ id: "RemoteCheckout" });

export const uploadTarget = z.object({
  checkout: remoteCheckout,
  project: z.string().optional(),
  /** The profile, which counts even if Git ignores it. */
  profile: z.object({ file: z.string().max(100), text: z.string() }).optional(),
});

/** What a client must know before it reads its files. */
export const uploadTerms = z.object({
  exclude: z.array(z.string()),
  /** The files that are excluded because they hold secrets. */
  secretFiles: z.array(z.string()),
  /** Of the working files' manifest that the daemon has. */
  digest: z.string().nullable(),
  /** The commits that were last pulled from this worktree's tasks. */
  pulls: z.array(z.string()),
  sourceFiles: z.int(),
  sourceBytes: z.number(),
});

export const uploadHead = uploadTarget.extend({
  /** The revision that was read instead of the working files. */
  ref: z.string().min(1).max(1000).nullable(),
  commit: commitId.nullable(),
  /** Those of the terms' `pulls` that the commit contains. */
  merged: z.array(commitId).max(10_000),
  warnings: z.array(warning).max(100),
  /** The terms' `digest`, if the manifest is still that one. No entries follow then. */
  sameAs: z.string().optional(),
});

/** `missing` lists the hashes of contents that the daemon lacks, and `stale` says that `sameAs` no longer holds. */
export const uploadResult = z.object({ missing: z.array(z.string()), stale: z.boolean() });

export type RemoteCheckout = z.infer<typeof remoteCheckout>;
export type UploadTarget = z.infer<typeof uploadTarget>;
export type UploadTerms = z.infer<typeof uploadTerms>;
export type UploadHead = z.infer<typeof uploadHead>;
export type UploadResult = z.infer<typeof uploadResult>;
