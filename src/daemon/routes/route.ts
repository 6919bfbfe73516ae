import type { HttpBindings } from "@hono/node-server";
import type { OpenAPIHono } from "@hono/zod-openapi";
import type { Context } from "hono";
import { z } from "zod";
import { errorBody } from "../../api/progress.ts";
import { scope } from "../../api/requests.ts";
import { labels } from "../../api/task.ts";
import { remoteCheckout } from "../../api/uploads.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { TaskKey } from "../../tasks/context.ts";
import { findTask } from "../../tasks/held-task.ts";
import type { Daemon } from "../wiring.ts";
import { projectsOf } from "./access.ts";

export type Env = { Bindings: HttpBindings };
export type Api = OpenAPIHono<Env>;

export const jsonBody = <Schema extends z.ZodType>(schema: Schema) => ({
  required: true,
  content: { "application/json": { schema } },
});

/** A query's `true` or `false`. */
export const flag = z.stringbool().meta({ type: "boolean" });

export const bytes = z.string().meta({ format: "binary" });

/** The responses of a route that gives these types, or an error. */
export const responses = (description: string, types: Record<string, z.ZodType>) => ({
  200: { description, content: Object.fromEntries(Object.entries(types).map(([type, schema]) => [type, { schema }])) },
  default: { description: "A failure", content: { "application/json": { schema: z.object({ error: errorBody }) } } },
});

export const jsonResponses = (description: string, schema: z.ZodType) =>
  responses(description, { "application/json": schema });

export const socketResponses = (description: string) => ({ 101: { description }, default: responses("", {}).default });

export const taskPath = "/v1/projects/{project}/tasks/{task}";
export const taskParams = z.object({ project: z.string(), task: z.string() });

/** The task in the route's path. Throws if it is out of the caller's reach. */
export function taskKey(daemon: Daemon, c: Context<Env>): TaskKey {
  const projects = projectsOf(daemon, c);
  const { project = "", task = "" } = c.req.param() as Record<string, string | undefined>;
  const key = projects.key(projects.named(project), task);
  if (key.owner) findTask(daemon.context, key);
  return key;
}

/** Aborts if the client goes away before the response is whole. */
export function whileConnected(c: Context<Env>): AbortSignal {
  const { outgoing } = c.env;
  const gone = new AbortController();
  outgoing.once("close", () => outgoing.writableFinished || gone.abort());
  return gone.signal;
}

/** Names the field, and never quotes its value, which may be a secret. */
export function invalidRequest({ issues }: z.ZodError): BaseforkError {
  const problems = issues
    .slice(0, 3)
    .map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  return new BaseforkError("invalid_argument", `${problems.join("; ")}.`, { hint: "Correct it, and try again." });
}

const fromJson = z.string().transform((text, context) => {
  try {
    return JSON.parse(text);
  } catch {
    context.addIssue("Not JSON");
  }
});

export const labelQuery = z.object({
  labels: fromJson
    .pipe(labels)
    .prefault("{}")
    .meta({ description: 'Only those with all of these labels, as JSON: {"owner":"ada"}' }),
});

export const scopeQuery = scope.extend({
  checkout: fromJson.pipe(remoteCheckout).optional().meta({ description: "A RemoteCheckout, as JSON" }),
});
