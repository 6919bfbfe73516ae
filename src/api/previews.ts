import { z } from "zod";
import { longestTimeoutMs } from "./limits.ts";

export type { PreviewResponse } from "../protocol/file-replies.ts";

export const previewRequest = z
  .object({
    path: z.string().startsWith("/").max(8000).optional().describe("With its query. By default /"),
    preview: z.string().optional().describe("By default the primary one"),
    method: z.enum(["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]).optional().describe("By default GET"),
    headers: z
      .record(
        z.string().regex(/^[\w.-]+$/, "Not a header's name"),
        z.string().regex(/^[\t -~]*$/, "Not printable ASCII"),
      )
      .optional()
      .describe("Headers to send"),
    body: z.string().optional().describe("The body to send, as text"),
    length: z.int().min(1).optional().describe("The most characters of the body to return"),
    timeoutMs: z.int().min(1).max(longestTimeoutMs).optional().describe("By default a minute"),
  })
  .meta({ id: "PreviewRequest" });

export type PreviewRequest = z.infer<typeof previewRequest>;
