import { z } from "zod";
import { errorCodes } from "../protocol/errors.ts";

export const taskState = z.enum(["none", "creating", "running", "paused", "stopped", "error"]);

/** Those in which a task has processes, and so holds a lane and a place on the host. */
export const liveStates: readonly TaskState[] = ["creating", "running", "paused"];

export const labelName = z.string().regex(/^\w[\w./-]{0,62}$/, "Not a name for a label");

/** Names and values of the user's own, such as an `owner`, that lists can select by. */
export const labels = z.record(labelName, z.string().max(1000));

export const hasLabels = (has: Labels, wanted: Labels) =>
  Object.entries(wanted).every(([name, value]) => has[name] === value);

export const taskName = z
  .string()
  .min(1)
  .max(200)
  .refine(
    (text) => /^(?!-|\.\.?$)[^\p{Cc}]+$/u.test(text),
    "A name can't start with a dash, be . or .., or hold a control character",
  );

const previewInfo = z.object({
  name: z.string(),
  /** `http://<preview>--<task>--<project>.localhost:<port>`, or the same label under the custom domain. */
  url: z.string(),
  /** `http://localhost:<port>`, for clients that don't resolve `*.localhost`. Null once the range is full. */
  portUrl: z.string().nullable(),
  /** The provider's own link to this port alone, while the task runs on a provider that has one. It may expire. */
  publicUrl: z.string().optional(),
  healthy: z.boolean(),
});

export const taskInfo = z
  .object({
    name: z.string(),
    project: z.string(),
    provider: z.string(),
    state: taskState,
    /** For a task in `error`: the state that it was in. */
    failedState: taskState.nullable(),
    /** For a task in `error`: the whole message, with the log's tail. */
    error: z.string().nullable(),
    errorCode: z.enum(errorCodes).nullable(),
    /** For a task whose sandbox stopped unasked: why, as its provider tells it. */
    stopReason: z.string().nullable(),
    /** The folder that the task takes its source from, as `device:/folder` if a client uploads it. Null for an app made from a template. */
    worktree: z.string().nullable(),
    /** The revision that it runs instead of the working files, if it was made with `ref`. */
    ref: z.string().nullable(),
    /** Its own, over its project's. */
    labels,
    createdAt: z.string(),
    /** Where it may connect. Null until it has a sandbox. */
    egress: z.union([z.enum(["public", "none"]), z.array(z.string())]).nullable(),
    /** False if its provider can't enforce that, and the host's settings accept it. */
    egressEnforced: z.boolean(),
    services: z.array(
      z.object({
        name: z.string(),
        state: z.enum(["running", "restarting", "completed", "paused", "stopped"]),
        /** The names of the previews that it serves. */
        previews: z.array(z.string()),
      }),
    ),
    /** The primary preview is first. */
    previews: z.array(previewInfo),
  })
  .meta({ id: "TaskInfo" });

/** Which task a query meant. */
export const taskMatch = z.object({
  project: z.string(),
  name: z.string(),
  worktree: taskInfo.shape.worktree,
  ref: taskInfo.shape.ref,
  /** Whether the query's folder is in the task's own worktree. */
  inWorktree: z.boolean(),
});

export const taskEvent = z
  .object({
    type: z.literal("task"),
    project: z.string(),
    name: z.string(),
    /** The state that it has entered. */
    state: z.enum([...taskState.options, "removed"]),
    at: z.string(),
  })
  .meta({ id: "TaskEvent" });

export const checkpointInfo = z
  .object({
    name: z.string(),
    /** Whether Basefork took it, before `--force`, `reset`, `restore` or `--rebase`. */
    automatic: z.boolean(),
    createdAt: z.string(),
  })
  .meta({ id: "CheckpointInfo" });

export type Labels = z.infer<typeof labels>;
export type TaskEvent = z.infer<typeof taskEvent>;
export type CheckpointInfo = z.infer<typeof checkpointInfo>;
export type TaskState = z.infer<typeof taskState>;
export type TaskInfo = z.infer<typeof taskInfo>;
export type PreviewInfo = z.infer<typeof previewInfo>;
export type TaskMatch = z.infer<typeof taskMatch>;
