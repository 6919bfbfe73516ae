import { OpenAPIHono } from "@hono/zod-openapi";
import { bodyLimit } from "hono/body-limit";
import { HTTPException } from "hono/http-exception";
import { routePath } from "hono/route";
import { version } from "../api/version.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { refuseSprawl } from "../protocol/untrusted-json.ts";
import { logError } from "./log.ts";
import { checkScope } from "./routes/access.ts";
import { addChangeRoutes } from "./routes/changes.ts";
import { addCheckpointRoutes } from "./routes/checkpoints.ts";
import { addCommandRoutes } from "./routes/commands.ts";
import { addDaemonRoutes } from "./routes/daemon.ts";
import { addDashboardRoutes } from "./routes/dashboard.ts";
import { addEventRoutes } from "./routes/events.ts";
import { addFileStreamRoutes } from "./routes/file-streams.ts";
import { addFileTreeRoutes } from "./routes/file-tree.ts";
import { addFileRoutes } from "./routes/files.ts";
import { addLogRoutes } from "./routes/logs.ts";
import { addOperationRoutes } from "./routes/operations.ts";
import { addPreviewRoutes } from "./routes/previews.ts";
import { addProjectRoutes } from "./routes/projects.ts";
import { type Api, type Env, invalidRequest, taskKey, taskPath } from "./routes/route.ts";
import { addSecretRoutes } from "./routes/secrets.ts";
import { addSyncRoutes } from "./routes/sync.ts";
import { addTaskRoutes } from "./routes/tasks.ts";
import { addTemplateRoutes } from "./routes/templates.ts";
import { addTerminalRoutes } from "./routes/terminal.ts";
import { addTokenRoutes } from "./routes/tokens.ts";
import { addUploadRoutes } from "./routes/uploads.ts";
import { addUsageRoutes } from "./routes/usage.ts";
import type { Daemon } from "./wiring.ts";

const mostValues = 50_000;

/** The HTTP API, which describes itself at /openapi.json. */
export function createApi(daemon: Daemon, shutDown: () => void): Api {
  const api = new OpenAPIHono<Env>({
    defaultHook(result) {
      if (!result.success) throw invalidRequest(result.error);
    },
  });

  api.use(async (c, next) => {
    await next();
    const { outgoing } = c.env;
    const status = outgoing.headersSent ? outgoing.statusCode : c.res.status;
    daemon.metrics.calls.inc({ method: c.req.method, route: routePath(c, -1), status });
  });
  api.use(checkScope);
  // Another owner's task is refused before its route looks at the request.
  api.use(`${taskPath.replace(/\{(\w+)\}/g, ":$1")}/*`, (c, next) => {
    taskKey(daemon, c);
    return next();
  });

  const maxSize = daemon.context.limits.documentBytes;
  const limitBody = bodyLimit({
    maxSize,
    onError() {
      throw new BaseforkError("too_large", `The request's JSON is larger than ${maxSize} bytes.`, {
        hint: "Send large content as a file, or on a command's stdin.",
      });
    },
  });
  // A file's bytes are streamed, whatever type the client gives them.
  api.use((c, next) => {
    if (c.req.method === "PUT" || !/json/i.test(c.req.header("content-type") ?? "")) return next();
    return limitBody(c, async () => {
      // The route itself reports a body that isn't JSON.
      refuseSprawl(await c.req.json().catch(() => null), mostValues);
      await next();
    });
  });

  addDaemonRoutes(api, daemon, shutDown);
  addOperationRoutes(api, daemon);
  addProjectRoutes(api, daemon);
  addSecretRoutes(api, daemon);
  addTaskRoutes(api, daemon);
  addCheckpointRoutes(api, daemon);
  addSyncRoutes(api, daemon);
  addChangeRoutes(api, daemon);
  addTemplateRoutes(api, daemon);
  addEventRoutes(api, daemon);
  addCommandRoutes(api, daemon);
  addTerminalRoutes(api, daemon);
  addFileRoutes(api, daemon);
  addFileTreeRoutes(api, daemon);
  addFileStreamRoutes(api, daemon);
  addLogRoutes(api, daemon);
  addPreviewRoutes(api, daemon);
  addUploadRoutes(api, daemon);
  addTokenRoutes(api, daemon);
  addUsageRoutes(api, daemon);
  addDashboardRoutes(api, daemon);

  api.openAPIRegistry.registerComponent("securitySchemes", "token", { type: "http", scheme: "bearer" });
  api.doc31("/openapi.json", { openapi: "3.1.0", info: { title: "Basefork", version }, security: [{ token: [] }] });
  api.notFound((c) => {
    throw new BaseforkError("not_found", `There is no route ${c.req.method} ${c.req.path}.`, {
      hint: "/openapi.json lists the routes.",
    });
  });
  api.onError((cause, c) => {
    const error =
      cause instanceof HTTPException
        ? new BaseforkError("invalid_argument", cause.message, { hint: "/openapi.json describes the request." })
        : logError(cause);
    return c.json({ error }, error.httpStatus);
  });
  return api;
}
