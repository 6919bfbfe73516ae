import { z } from "zod";
import { fileChange, filePage, searchResult } from "../../protocol/file-replies.ts";
import { type Frame, jsonFrame } from "../../protocol/frames.ts";
import { readMessage } from "../../sandbox/agent-client.ts";
import type { Daemon } from "../wiring.ts";
import { fileAccess, workspacePath } from "./file-access.ts";
import { type Api, bytes, flag, jsonResponses, responses, taskParams, taskPath } from "./route.ts";
import { frameStream, streamBody } from "./stream-body.ts";

const changes = z.array(fileChange);
const tree = z.object({
  path: workspacePath.default("."),
  hidden: flag.default(false).meta({ description: "Includes node_modules, .next and .git" }),
});
/** How long after its own limit a search may take to answer. */
const searchGraceMs = 30_000;

export function addFileTreeRoutes(api: Api, daemon: Daemon): void {
  const { limits } = daemon.context;
  const { reading } = fileAccess(daemon);
  const hiddenNames = (hidden: boolean) => (hidden ? [] : limits.hiddenNames);

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/files`,
      summary: "List a folder, a page at a time",
      request: {
        params: taskParams,
        query: tree.extend({
          recursive: flag.default(true).describe("Includes what its folders hold. By default true"),
          mask: flag.optional().meta({ description: "Masks secrets in the names" }),
          cursor: z
            .string()
            .regex(/^[\w-]+$/, "Give the cursor of the page before")
            .optional()
            .describe("The `cursor` of the page before"),
        }),
      },
      responses: jsonResponses("A page", filePage),
    },
    async (c) => {
      const { hidden, ...query } = c.req.valid("query");
      const request = { ...query, hiddenNames: hiddenNames(hidden), most: limits.listEntries };
      return c.json(await reading(c, (agent, signal) => agent.call("listFiles", request, { signal })));
    },
  );

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/files/search`,
      summary: "Find the lines that hold a text or match a regular expression, with secrets masked",
      request: {
        params: taskParams,
        query: tree.extend({
          query: z.string().min(1).max(1000).describe("The text to find"),
          regex: flag.default(false).describe("Takes `query` as a regular expression"),
          ignoreCase: flag.default(false).describe("Matches either case"),
        }),
      },
      responses: jsonResponses("The matches", searchResult),
    },
    async (c) => {
      const { hidden, ...query } = c.req.valid("query");
      const bounds = { most: limits.searchMatches, mostBytes: limits.searchFileBytes, timeoutMs: limits.searchMs };
      const request = { ...query, ...bounds, hiddenNames: hiddenNames(hidden) };
      const deadlineMs = limits.searchMs + searchGraceMs;
      return c.json(await reading(c, (agent, signal) => agent.call("searchFiles", request, { signal, deadlineMs })));
    },
  );

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/files/watch`,
      summary: "Follow the changes under a folder, until the connection is closed",
      description:
        "The answer is frames, as for `exec/stream`. Each message is an array of `{event, path, type}`. The first is " +
        "empty, and says that the watch has begun. An error frame ends it, as when the task is stopped.",
      request: { params: taskParams, query: tree },
      responses: responses("Frames", { [frameStream]: bytes }),
    },
    (c) => {
      const { path, hidden } = c.req.valid("query");
      const request = { path, hiddenNames: hiddenNames(hidden) };
      return streamBody(c, frameStream, (write) => {
        const onFrame = (frame: Frame) => write(jsonFrame("message", readMessage(changes, frame)));
        return reading(c, (agent, signal) => agent.call("watchFiles", request, { onFrame, signal, deadlineMs: null }));
      });
    },
  );
}
