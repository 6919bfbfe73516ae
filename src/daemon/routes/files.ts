import { z } from "zod";
import { textEdits, textPage } from "../../api/files.ts";
import { editResult } from "../../protocol/file-replies.ts";
import { contentFrames } from "../../protocol/file-stream.ts";
import { readFile, readText, writeFile } from "../../sandbox/files.ts";
import type { Daemon } from "../wiring.ts";
import { fileAccess, octalMode, requestBody, workspacePath } from "./file-access.ts";
import { type Api, bytes, flag, jsonBody, jsonResponses, responses, taskParams, taskPath } from "./route.ts";
import { streamBody } from "./stream-body.ts";

const binary = "application/octet-stream";
const file = z.object({ path: workspacePath });
const done = jsonResponses("It is done", z.object({}));
const parseMode = (mode: string | undefined) => (mode === undefined ? undefined : Number.parseInt(mode, 8));

const newFile = z
  .object({
    path: workspacePath,
    content: z.string(),
    encoding: z.enum(["utf8", "base64"]).optional(),
    mode: octalMode,
  })
  .refine(({ content, encoding }) => encoding !== "base64" || z.base64().safeParse(content).success, "It isn't base64");

export function addFileRoutes(api: Api, daemon: Daemon): void {
  const { limits } = daemon.context;
  const { reading, writing } = fileAccess(daemon);

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/file`,
      summary: "Read a file, byte for byte",
      request: { params: taskParams, query: file },
      responses: responses("Its bytes", { [binary]: bytes }),
    },
    (c) =>
      streamBody(c, binary, (write) =>
        reading(c, (agent, signal) => readFile(agent, c.req.valid("query").path, write, signal)),
      ),
  );

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/file/text`,
      summary: "Read a page of a file's text, for a model or a code view",
      request: {
        params: taskParams,
        query: file.extend({
          offset: z.coerce.number().int().min(0).default(0).meta({ description: "In characters" }),
          line: z.coerce.number().int().min(1).optional().meta({ description: "The line from which `offset` counts" }),
          length: z.coerce.number().int().min(1).optional().meta({ description: "For a shorter page than the limit" }),
          mask: flag.optional().meta({ description: "Masks secrets, before the text is cut" }),
        }),
      },
      responses: jsonResponses("The page", textPage),
    },
    async (c) => {
      const { length = limits.textCharacters, ...query } = c.req.valid("query");
      const request = { ...query, most: Math.min(length, limits.textCharacters) };
      return c.json(await reading(c, (agent, signal) => readText(agent, request, signal)));
    },
  );

  api.openapi(
    {
      method: "put",
      path: `${taskPath}/file`,
      summary: "Write a file, wholly or not at all, starting the task if it is stopped",
      request: {
        params: taskParams,
        query: file.extend({
          mode: octalMode,
          mask: flag.optional().meta({ description: "Refuses the markers that a masked or cut read adds" }),
        }),
        body: { content: { [binary]: { schema: bytes } } },
      },
      responses: done,
    },
    async (c) => {
      const { path, mode, mask } = c.req.valid("query");
      await writing(c, (agent, signal) =>
        writeFile(agent, path, requestBody(c), { mode: parseMode(mode), mask, signal }),
      );
      return c.json({});
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/file/edit`,
      summary: "Replace exact texts in a file, all or none, starting the task if it is stopped",
      request: {
        params: taskParams,
        body: jsonBody(
          file.extend({
            edits: textEdits.describe("Applied in order"),
            mask: z.boolean().optional().describe("A secret matches nothing, and the marker for one can't be added"),
          }),
        ),
      },
      responses: jsonResponses("It is done", editResult),
    },
    async (c) => {
      const request = { ...c.req.valid("json"), mostBytes: limits.searchFileBytes };
      return c.json(await writing(c, (agent, signal) => agent.call("editFile", request, { signal })));
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/files`,
      summary: "Write several files, all or none, starting the task if it is stopped",
      description: "For more than a JSON body holds, use PUT.",
      request: {
        params: taskParams,
        body: jsonBody(
          z.object({
            files: z
              .array(newFile)
              .describe("`encoding` is that of `content`, by default utf8. `mode` is three octal digits"),
          }),
        ),
      },
      responses: done,
    },
    async (c) => {
      const files = c.req.valid("json").files.map(({ path, content, encoding, mode }) => ({
        path,
        content: Buffer.from(content, encoding),
        mode: parseMode(mode),
      }));
      const request = { mostFiles: limits.sourceFiles };
      return c.json(
        await writing(c, (agent, signal) => agent.call("writeMany", request, { input: contentFrames(files), signal })),
      );
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/file/move`,
      summary: "Move a file, link or folder to a new path, starting the task if it is stopped",
      request: {
        params: taskParams,
        body: jsonBody(
          z.object({
            from: workspacePath,
            to: workspacePath,
            overwrite: z.boolean().default(false).describe("Lets a file replace a file"),
          }),
        ),
      },
      responses: done,
    },
    async (c) =>
      c.json(
        await writing(c, (agent, signal) => agent.call("moveFile", c.req.valid("json"), { signal, deadlineMs: null })),
      ),
  );

  api.openapi(
    {
      method: "delete",
      path: `${taskPath}/file`,
      summary: "Remove a file, link or folder, starting the task if it is stopped",
      request: {
        params: taskParams,
        query: file.extend({
          recursive: flag.default(false).describe("Needed for a folder that holds anything"),
        }),
      },
      responses: done,
    },
    async (c) =>
      c.json(
        await writing(c, (agent, signal) =>
          agent.call("removeFile", c.req.valid("query"), { signal, deadlineMs: null }),
        ),
      ),
  );
}
