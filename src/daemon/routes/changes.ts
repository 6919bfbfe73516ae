import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { z } from "zod";
import { diffResult, publishRequest, pullRequest, pullResult } from "../../api/changes.ts";
import { isRemote } from "../../api/worktree.ts";
import { Operation } from "../../operations/operation.ts";
import { outOfReach } from "../../projects/reach.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { batched, fileFrames } from "../../protocol/file-stream.ts";
import { decodeFrames } from "../../protocol/frames.ts";
import { Parcels } from "../../source/pull/parcels.ts";
import { start } from "../../tasks/activation.ts";
import { requireTask } from "../../tasks/held-task.ts";
import { diff } from "../../tasks/work/diff.ts";
import { type ConfirmExport, exportSource } from "../../tasks/work/export.ts";
import { buildSite } from "../../tasks/work/publish.ts";
import { pull } from "../../tasks/work/pull.ts";
import { clientRepository, hostRepository } from "../../tasks/work/repository.ts";
import { newSpool } from "../../tasks/work/work.ts";
import type { Daemon } from "../wiring.ts";
import { operate, operationResponses } from "./operations.ts";
import {
  type Api,
  bytes,
  flag,
  jsonBody,
  jsonResponses,
  responses,
  socketResponses,
  taskKey,
  taskParams,
  taskPath,
} from "./route.ts";
import { acceptStream, answerInFrames, attended, frameStream, streamBody, writeFrames } from "./stream-body.ts";

const receiptMs = 10 * 60_000;

export function addChangeRoutes(api: Api, daemon: Daemon): void {
  const { context } = daemon;
  const receipt = z.object({ receipt: z.uuid().describe("A UUID of the caller's choosing") });
  const unconfirmed = new Map<string, ConfirmExport>();

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/diff`,
      summary: "Show what was done in the task's source",
      request: { params: taskParams },
      responses: jsonResponses("The changes", diffResult),
    },
    async (c) => {
      const key = taskKey(daemon, c);
      return c.json(await diff(context, key, attended(c, `diff ${key.name}`)));
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/pull`,
      summary: "Bring the task's changes home, on a branch or into the working files",
      request: { params: taskParams, body: jsonBody(pullRequest) },
      responses: operationResponses("What was pulled", pullResult),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const request = c.req.valid("json");
      const repository = hostRepository(context, key);
      if (key.owner && key.project.template === null) {
        throw outOfReach(
          "A scoped token can't write to a repository on the daemon's host.",
          "`basefork export` gives the files.",
        );
      }
      return operate(c, daemon, `pull ${key.name}`, request, (operation) =>
        pull(context, key, request, repository, operation),
      );
    },
  );

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/pull/socket`,
      summary: "Pull to the client's own checkout, over a WebSocket. The SDK does the work of Git there",
      request: {
        params: taskParams,
        query: pullRequest.extend({
          wait: flag.optional(),
          branch: pullRequest.shape.branch.describe("As for `pull`"),
          worktree: flag.optional().describe("As for `pull`"),
        }),
      },
      responses: socketResponses("Frames"),
    },
    async (c) => {
      const key = taskKey(daemon, c);
      if (!isRemote(requireTask(context, key).worktree)) {
        throw new BaseforkError("source_mismatch", `Task ${key.name} doesn't take its source from a client.`, {
          hint: "Use `POST .../pull`.",
        });
      }
      const { stream, gone } = await acceptStream(c);
      const frames = decodeFrames(stream.iterator({ destroyOnReturn: false }));
      const request = c.req.valid("query");
      const operation = new Operation(`pull ${key.name}`, request);
      gone.addEventListener("abort", () => operation.cancel());
      await writeFrames(stream, operation, (send) =>
        pull(context, key, request, clientRepository(new Parcels("client", frames, send)), operation),
      );
      return RESPONSE_ALREADY_SENT as never;
    },
  );

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/export`,
      summary: "Download the task's source, with no top folder",
      description:
        "The task's work counts as saved once the last byte is sent. With a `receipt`, " +
        "it does only when that is confirmed, within ten minutes.",
      request: { params: taskParams, query: receipt.partial() },
      responses: responses("A zip", { "application/zip": bytes }),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const operation = attended(c, `export ${key.name}`);
      const id = c.req.valid("query").receipt;
      return streamBody(c, "application/zip", async (write) => {
        const confirm = await exportSource(context, key, operation, write);
        if (id === undefined) return await confirm(operation);
        unconfirmed.set(id, confirm);
        setTimeout(() => unconfirmed.delete(id), receiptMs).unref();
      });
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/export/confirm`,
      summary: "Confirm that an export has arrived, so that its work counts as saved",
      request: { params: taskParams, body: jsonBody(receipt) },
      responses: jsonResponses("It counts as saved", z.object({})),
    },
    async (c) => {
      const id = c.req.valid("json").receipt;
      const confirm = unconfirmed.get(id);
      if (!confirm) throw new BaseforkError("not_found", "No export has this receipt.", { hint: "Export it again." });
      unconfirmed.delete(id);
      await confirm(attended(c, `export ${c.req.valid("param").task}`));
      return c.json({});
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/publish`,
      summary: "Build a static site from the task, leaving nothing in its workspace",
      description:
        "The answer is frames, as for `exec/stream`: progress messages, which have a `type`; then for each file a message " +
        "with its `path` (a character for each byte), `mode` and `size`, and its bytes as data; then a result or an error.",
      request: { params: taskParams, body: jsonBody(publishRequest) },
      responses: responses("Frames", { [frameStream]: bytes }),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const request = c.req.valid("json");
      const operation = attended(c, `publish ${key.name}`, request);
      return answerInFrames(c, operation, async (send) => {
        using _ = context.activity.begin(requireTask(context, key).id);
        if (requireTask(context, key).state === "none") await start(context, key, operation);
        await using spool = newSpool(context);
        for (const [path, { location }] of await buildSite(context, key, request, spool, operation)) {
          for (const frames of batched(fileFrames(Buffer.from(location), path, false))) await send(frames);
        }
        return {};
      });
    },
  );
}
