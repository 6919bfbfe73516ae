import { z } from "zod";
import { errorCodes } from "../protocol/errors.ts";
import { warning } from "./warning.ts";

export const errorBody = z
  .object({ code: z.enum(errorCodes), message: z.string(), hint: z.string(), failedState: z.string().optional() })
  .meta({ id: "ErrorBody" });

const progressEvent = z.discriminatedUnion("type", [
  z.object({
    type: z.literal("step"),
    /** Unique within the operation. Steps may overlap. */
    id: z.string(),
    title: z.string(),
    state: z.enum(["running", "done", "cached", "failed"]),
    ms: z.number().optional(),
  }),
  z.object({ type: z.literal("output"), step: z.string(), text: z.string() }),
  warning.extend({ type: z.literal("warning") }),
]);

/** One line of an operation's stream: `operation` first, `result` or `error` last. */
export const operationEvent = z
  .union([
    z.object({ type: z.literal("operation"), id: z.string() }),
    progressEvent,
    z.object({ type: z.literal("result"), result: z.unknown() }),
    z.object({ type: z.literal("error"), error: errorBody }),
  ])
  .meta({ id: "OperationEvent" });

export const operationInfo = z
  .object({
    id: z.string(),
    /** Such as "up fix-login". */
    title: z.string(),
    /** What it works on, where that is one project or one task. */
    project: z.string().nullable(),
    task: z.string().nullable(),
  })
  .meta({ id: "OperationInfo" });

export type OperationInfo = z.infer<typeof operationInfo>;
export type ProgressEvent = z.infer<typeof progressEvent>;
export type OperationEvent = z.infer<typeof operationEvent>;
