import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Context } from "hono";
import { z } from "zod";
import { type OperationEvent, operationEvent, operationInfo } from "../../api/progress.ts";
import type { Waiting } from "../../api/requests.ts";
import { Operation, type Subject } from "../../operations/operation.ts";
import { reachKey } from "../../projects/reach.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { tokenOf } from "../authorization.ts";
import { logError, logger } from "../log.ts";
import type { Daemon } from "../wiring.ts";
import { reachOf } from "./access.ts";
import { type Api, type Env, jsonResponses, responses } from "./route.ts";

export const eventLines = "application/x-ndjson";

export const operationResponses = (description: string, result: z.ZodType) =>
  responses(`${description}. With \`Accept: ${eventLines}\`, the operation's events instead, one a line.`, {
    "application/json": result,
    [eventLines]: operationEvent,
  });

/**
 * Starts an operation, which goes on if the client leaves, and answers with its result or its events. Its subject is
 * by default the task in the route's path.
 */
export function operate(
  c: Context<Env>,
  daemon: Daemon,
  title: string,
  options: Waiting & { subject?: Subject },
  work: (operation: Operation) => Promise<object>,
) {
  const { project = null, task = null } = c.req.param() as Record<string, string | undefined>;
  const operation = new Operation(title, { subject: { project, task }, ...options });
  operation.warn(...daemon.settings.warnings);
  const result = daemon.operations.run(operation, () => work(operation), ownerOf(c));
  const startedAt = performance.now();
  const record = (outcome: string) => {
    const ms = performance.now() - startedAt;
    daemon.metrics.operationSeconds.observe({ operation: title.split(" ")[0], outcome }, ms / 1000);
    logger.info({ operation: title, outcome, ms: Math.round(ms), token: tokenOf(c.env.incoming)?.id }, "Operation");
  };
  void result
    .then(
      () => "ok",
      (error) => BaseforkError.from(error).code,
    )
    .then((outcome) => setImmediate(record, outcome));
  return answer(c, operation, result);
}

const ownerOf = (c: Context<Env>) => reachKey(reachOf(c));

async function answer(c: Context<Env>, operation: Operation, result: Promise<unknown>): Promise<Response> {
  if (!c.req.header("accept")?.includes(eventLines)) return c.json(await result);
  const { outgoing } = c.env;
  const send = (event: OperationEvent) => outgoing.write(`${JSON.stringify(event)}\n`);
  outgoing.writeHead(200, { "content-type": eventLines });
  send({ type: "operation", id: operation.id });
  const unfollow = operation.follow(send, outgoing);
  outgoing.once("close", unfollow);
  const last = await result.then(
    (value): OperationEvent => ({ type: "result", result: value }),
    (error): OperationEvent => ({ type: "error", error: logError(error).toJSON() }),
  );
  unfollow();
  send(last);
  outgoing.end();
  return RESPONSE_ALREADY_SENT;
}

export function addOperationRoutes(api: Api, { operations }: Daemon): void {
  const params = z.object({ id: z.string() });
  api.openapi(
    {
      method: "get",
      path: "/v1/operations",
      summary: "List the operations that are under way",
      responses: jsonResponses("The operations", z.array(operationInfo)),
    },
    (c) => c.json(operations.list(ownerOf(c)).map(({ id, title, subject }) => ({ id, title, ...subject }))),
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/operations/{id}",
      summary: "Follow an operation to its end",
      request: { params },
      responses: operationResponses("Its result", z.unknown()),
    },
    (c) => {
      const { operation, result } = operations.get(c.req.valid("param").id, ownerOf(c));
      return answer(c, operation, result);
    },
  );

  api.openapi(
    {
      method: "delete",
      path: "/v1/operations/{id}",
      summary: "Cancel an operation, which then rolls back",
      request: { params },
      responses: jsonResponses("It has been asked to stop", z.object({})),
    },
    (c) => {
      operations.get(c.req.valid("param").id, ownerOf(c)).operation.cancel();
      return c.json({});
    },
  );
}
