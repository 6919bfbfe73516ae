import { z } from "zod";
import { syncResult } from "../../api/changes.ts";
import { syncRequest } from "../../api/requests.ts";
import { jsonFrame } from "../../protocol/frames.ts";
import { requireTask } from "../../tasks/held-task.ts";
import { syncTask } from "../../tasks/sync-task.ts";
import { watchTask } from "../../tasks/watch-task.ts";
import type { Daemon } from "../wiring.ts";
import { operate, operationResponses } from "./operations.ts";
import { type Api, bytes, jsonBody, responses, taskKey, taskParams, taskPath } from "./route.ts";
import { answerInFrames, attended, frameStream } from "./stream-body.ts";

export function addSyncRoutes(api: Api, daemon: Daemon): void {
  const { context } = daemon;

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/sync`,
      summary: "Send what changed in the task's worktree, three-way",
      request: { params: taskParams, body: jsonBody(syncRequest) },
      responses: operationResponses("What was sent", syncResult),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const request = c.req.valid("json");
      return operate(c, daemon, `sync ${key.name}`, request, async (operation) => {
        using _ = context.activity.begin(requireTask(context, key).id);
        return { files: await syncTask(context, key, operation, request) };
      });
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/sync/watch`,
      summary: "Sync now and after each change on the host, until the connection closes",
      description:
        "The answer is frames, as for `exec/stream`: progress messages, which have a `type`, and a message with the `files` of each sync.",
      request: {
        params: taskParams,
        body: jsonBody(z.object({ force: syncRequest.shape.force.describe("As for `sync`") })),
      },
      responses: responses("Frames", { [frameStream]: bytes }),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const operation = attended(c, `sync ${key.name}`);
      return answerInFrames(c, operation, (send) =>
        watchTask(context, key, c.req.valid("json"), operation, (files) => send(jsonFrame("message", { files }))),
      );
    },
  );
}
