import { z } from "zod";
import { labels, taskName } from "./task.ts";
import { remoteCheckout } from "./uploads.ts";

export const variableName = z.string().regex(/^[A-Za-z_][\w.-]*$/, "Not a name for an environment variable");

/** The kernel takes no NUL in an argument or a variable, and at most 128 KiB in each. */
export const argument = z
  .string()
  .refine((text) => !text.includes("\0"), "It can't hold a NUL character")
  .refine((text) => Buffer.byteLength(text) < 130_000, "It is longer than the 130,000 bytes that Linux passes on");

export const scope = z.object({
  /** A folder in the project's repository. In the SDK, by default the working folder; over HTTP, an absolute path. */
  dir: z.string().startsWith("/", "Give an absolute path").optional(),
  /** A checkout on the client's machine, in place of `dir`. The SDK sets it for a remote daemon. */
  checkout: remoteCheckout.optional(),
  /** The project's name, which beats `dir`. */
  project: z.string().optional(),
});

export const waiting = z
  .object({
    /** With false, fails with `busy` instead of waiting for another operation on the same task or base. */
    wait: z.boolean().optional(),
  })
  .meta({ id: "Waiting" });

export const planRequest = scope.extend({
  /** Where a new project's sandboxes run, in place of the host's `default_provider`. It is fixed from then on. */
  provider: z.string().optional(),
});

export const provisionRequest = planRequest
  .extend(waiting.shape)
  .extend({
    /** Continues a base that a crash interrupted. */
    resume: z.boolean().optional(),
  })
  .meta({ id: "ProvisionRequest" });

const secrets = z.record(variableName, argument).optional();

export const upRequest = provisionRequest
  .extend({
    /** The task's name; by default the branch's. */
    name: taskName.optional(),
    /** Runs this revision instead of the working files. */
    ref: argument.min(1).optional(),
    /** Gives the project's granted secrets to a task made with `ref`, which otherwise gets none. */
    grant: z.boolean().optional(),
    /** Moves an existing task to the base that its source now calls for. Its changes to the source come along. */
    rebase: z.boolean().optional(),
    /** Where a file changed on both sides, takes the host's, after a checkpoint. */
    force: z.boolean().optional(),
    /** Labels to add, or to change. */
    labels: labels.optional(),
    /** Values for this task alone, held in memory and never stored. The profile must allow each name. */
    secrets,
  })
  .meta({ id: "UpRequest" });

export const createRequest = provisionRequest
  .omit({ dir: true, checkout: true, project: true })
  .extend({
    /** The app's name, which is also its project's. */
    name: taskName,
    /** By default `nextjs`. */
    template: z.string().optional(),
    /** With false, the app is only recorded, as `none`. Its first use starts it. */
    start: z.boolean().optional(),
    /** Labels to add, or to change. */
    labels: labels.optional(),
    /** Values for the app's environment, held in memory and never stored. */
    secrets,
  })
  .meta({ id: "CreateRequest" });

export const removeRequest = waiting
  .extend({
    /** Removes the task even if it holds changes that exist nowhere else. */
    force: z.boolean().optional(),
  })
  .meta({ id: "RemoveRequest" });

export const syncRequest = waiting
  .extend({
    /** Where a file changed on both sides, takes the host's, after a checkpoint. */
    force: z.boolean().optional(),
  })
  .meta({ id: "SyncRequest" });

export type SyncRequest = z.infer<typeof syncRequest>;
export type Scope = z.infer<typeof scope>;
export type PlanRequest = z.infer<typeof planRequest>;
export type Waiting = z.infer<typeof waiting>;
export type ProvisionRequest = z.infer<typeof provisionRequest>;
export type UpRequest = z.infer<typeof upRequest>;
export type CreateRequest = z.infer<typeof createRequest>;
export type RemoveRequest = z.infer<typeof removeRequest>;
