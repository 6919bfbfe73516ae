import type { HttpBindings } from "@hono/node-server";
import type { Context, MiddlewareHandler } from "hono";
import { routePath } from "hono/route";
import type { Reach } from "../../projects/reach.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { tokenOf } from "../authorization.ts";
import type { Daemon } from "../wiring.ts";

type Env = { Bindings: HttpBindings };

/** What the call's token is limited to. Undefined for one that can do everything, and on the socket. */
export function reachOf(c: Context<Env>): Reach | undefined {
  const token = tokenOf(c.env.incoming);
  const isScoped = token && (token.projectId !== null || Object.keys(token.labels).length > 0);
  return isScoped ? { projectId: token.projectId, labels: token.labels } : undefined;
}

/** The projects and tasks, as the caller may see them. Routes find every project and task through this. */
export const projectsOf = (daemon: Daemon, c: Context<Env>) => daemon.projects.within(reachOf(c));

/** The routes that keep to a scope by themselves. A scoped token may call these and its own tasks', and no other. */
const openToScopes = new Set([
  "GET /healthz",
  "GET /openapi.json",
  "GET /v1/daemon",
  "POST /v1/dashboard/links",
  "GET /v1/detected-profile",
  "GET /v1/events",
  "GET /v1/lookup",
  "GET /v1/operations",
  "GET /v1/operations/:id",
  "DELETE /v1/operations/:id",
  "GET /v1/plan",
  "GET /v1/plan/logs",
  "GET /v1/projects",
  "POST /v1/projects/archive",
  "POST /v1/projects/remove",
  "POST /v1/provision",
  "GET /v1/readings",
  "GET /v1/spares",
  "GET /v1/tasks",
  "GET /v1/templates",
  "GET /v1/usage",
  "GET /v1/usage.csv",
  "POST /v1/apps",
  "POST /v1/up",
  "POST /v1/uploads",
  "PUT /v1/uploads/contents",
  "PUT /v1/uploads/manifest",
]);

/** Whether a token with a project or labels may call the route, whose parameters are written as `:name`. */
export const isOpenToScopes = (method: string, path: string) =>
  openToScopes.has(`${method} ${path}`) || path.startsWith("/v1/projects/:project/tasks/:task");

/** Refuses a scoped token before a route reads anything of its request. */
export const checkScope: MiddlewareHandler<Env> = (c, next) => {
  const token = tokenOf(c.env.incoming);
  if (!token) return next();
  const path = routePath(c, -1);
  if (token.metrics ? path === "/metrics" : isOpenToScopes(c.req.method, path) || !reachOf(c)) return next();
  throw new BaseforkError("forbidden", `This token's scope doesn't cover ${c.req.method} ${c.req.path}.`, {
    hint: "Use a token that was made with no --project, --label or --metrics.",
  });
};
