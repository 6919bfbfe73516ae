import { z } from "zod";
import { readLogs } from "../../tasks/logs.ts";
import type { Daemon } from "../wiring.ts";
import { type Api, flag, responses, taskKey, taskParams, taskPath } from "./route.ts";
import { attended, streamBody } from "./stream-body.ts";

export function addLogRoutes(api: Api, daemon: Daemon): void {
  const { context } = daemon;

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/logs`,
      summary: "Read a task's logs, with secrets masked",
      request: {
        params: taskParams,
        query: z.object({
          service: z
            .string()
            .optional()
            .meta({ description: "A service, `setup` for the task's steps, or `network` for refusals" }),
          tail: z
            .string()
            .regex(/^(\d{1,9}|all)$/, "Give a number of characters, or all")
            .optional()
            .describe("How many characters from the end of each log, or `all`. By default 6,000"),
          follow: flag.optional().describe("Goes on with what is added, until the task stops"),
        }),
      },
      responses: responses("The logs", { "text/plain": z.string() }),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const { service, tail = context.limits.logTailCharacters, follow = false } = c.req.valid("query");
      const operation = attended(c, `logs ${key.name}`);
      const query = { service, follow, tailCharacters: tail === "all" ? null : Number(tail) };
      return streamBody(c, "text/plain; charset=utf-8", (write) => readLogs(context, key, query, operation, write));
    },
  );
}
