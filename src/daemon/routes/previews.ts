import { pipeline } from "node:stream/promises";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { z } from "zod";
import { previewRequest } from "../../api/previews.ts";
import { linkRequest, previewLink } from "../../api/tokens.ts";
import { choosePreview, fetchPreview } from "../../previews/fetching.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { previewResponse } from "../../protocol/file-replies.ts";
import { withAgent } from "../../tasks/access.ts";
import { describeTask } from "../../tasks/describe.ts";
import { requireTask } from "../../tasks/held-task.ts";
import { tokenOf } from "../authorization.ts";
import type { Daemon } from "../wiring.ts";
import { type Api, jsonBody, jsonResponses, socketResponses, taskKey, taskParams, taskPath } from "./route.ts";
import { acceptStream, attended } from "./stream-body.ts";

export function addPreviewRoutes(api: Api, daemon: Daemon): void {
  const { context, links } = daemon;

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/links`,
      summary: "Make an expiring link to a private preview. Its key opens all of the task's previews",
      request: { params: taskParams, body: jsonBody(linkRequest) },
      responses: jsonResponses("The preview's addresses, each with the key", previewLink),
    },
    async (c) => {
      const key = taskKey(daemon, c);
      const { preview: wanted, expiresInMs } = c.req.valid("json");
      const { previews } = await describeTask(context, key);
      const preview = choosePreview(key.name, wanted, previews);
      return c.json(links.to(requireTask(context, key).id, preview, expiresInMs, tokenOf(c.env.incoming)));
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/fetch`,
      summary: "Make one request to a preview's server, starting the task if it is stopped",
      request: { params: taskParams, body: jsonBody(previewRequest) },
      responses: jsonResponses("Its answer, masked and then cut", previewResponse),
    },
    async (c) => {
      const key = taskKey(daemon, c);
      return c.json(await fetchPreview(context, key, c.req.valid("json"), attended(c, `fetch ${key.name}`)));
    },
  );

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/ports/{port}`,
      summary: "Open one TCP connection to a port in a task, over a WebSocket, starting the task if it is stopped",
      description: "Binary messages carry the bytes. Each side sends one text message when it has no more.",
      request: { params: taskParams.extend({ port: z.coerce.number().int().min(1).max(65535) }) },
      responses: socketResponses("The connection"),
    },
    async (c) => {
      const key = taskKey(daemon, c);
      const { port } = c.req.valid("param");
      await withAgent(context, key, { wake: true, operation: attended(c, `forward ${key.name}`) }, async (agent) => {
        const inside = await agent.dial(port);
        if (!inside) {
          throw new BaseforkError("service_not_listening", `Nothing in task ${key.name} listens on port ${port}.`, {
            hint: "Check the port. `basefork logs` shows whether its server is running.",
          });
        }
        try {
          const { stream: outside, gone } = await acceptStream(c);
          // Either side may hang up, and the other learns of it by the same means.
          const options = { signal: gone };
          await Promise.allSettled([pipeline(outside, inside), pipeline(inside, outside, options)]);
        } catch (error) {
          inside.destroy();
          throw error;
        }
      });
      return RESPONSE_ALREADY_SENT as never;
    },
  );
}
