import type { Context } from "hono";
import { z } from "zod";
import { createRequest, removeRequest, upRequest, waiting } from "../../api/requests.ts";
import { type Labels, taskInfo, taskMatch } from "../../api/task.ts";
import { listTasks, lookUpTask, targetOfUp } from "../../projects/lookup.ts";
import { stamped } from "../../projects/reach.ts";
import { defaultTemplate } from "../../projects/templates.ts";
import { hasCode } from "../../protocol/errors.ts";
import { record, start, up } from "../../tasks/activation.ts";
import { describeTask } from "../../tasks/describe.ts";
import { pause, restart, stop } from "../../tasks/lifecycle.ts";
import { remove } from "../../tasks/removal.ts";
import type { Daemon } from "../wiring.ts";
import { projectsOf, reachOf } from "./access.ts";
import { operate, operationResponses } from "./operations.ts";
import {
  type Api,
  type Env,
  jsonBody,
  jsonResponses,
  labelQuery,
  scopeQuery,
  taskKey,
  taskParams,
  taskPath,
} from "./route.ts";

const withOwner = <Request extends { labels?: Labels }>(c: Context<Env>, request: Request): Request => ({
  ...request,
  labels: stamped(reachOf(c), request.labels),
});

export function addTaskRoutes(api: Api, daemon: Daemon): void {
  const { context, templates } = daemon;

  api.openapi(
    {
      method: "post",
      path: "/v1/up",
      summary: "Bring a worktree's task up: fork its base, or sync it if it exists",
      request: { body: jsonBody(upRequest) },
      responses: operationResponses("The running task", taskInfo),
    },
    async (c) => {
      const request = withOwner(c, c.req.valid("json"));
      const { key, worktree } = await targetOfUp(context, projectsOf(daemon, c), request);
      const subject = { project: key.project.name, task: key.name };
      return operate(c, daemon, `up ${key.name}`, { ...request, subject }, (operation) =>
        up(context, key, worktree, request, operation),
      );
    },
  );

  api.openapi(
    {
      method: "post",
      path: "/v1/apps",
      summary: "Make an app from a template, or start the one of that name",
      request: { body: jsonBody(createRequest) },
      responses: operationResponses("The app's running task", taskInfo),
    },
    (c) => {
      const request = withOwner(c, c.req.valid("json"));
      const projects = projectsOf(daemon, c);
      const { name } = request;
      const existing = projects.find(name);
      const template = request.template ?? existing?.template ?? defaultTemplate;
      if (!existing) templates.require(template);
      const key = projects.key(projects.app(name, template, request.provider), name);
      return operate(c, daemon, `new ${name}`, { ...request, subject: { project: name, task: name } }, (operation) =>
        request.start === false ? record(context, key, request, operation) : up(context, key, null, request, operation),
      );
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/tasks",
      summary: "List one project's tasks, or every project's",
      request: { query: scopeQuery.extend(labelQuery.shape) },
      responses: jsonResponses("The tasks", z.array(taskInfo)),
    },
    async (c) => {
      const query = c.req.valid("query");
      const keys = await listTasks(context, projectsOf(daemon, c), query, query.labels);
      const unlessRemoved = (error: unknown) => (hasCode(error, "unknown_task") ? [] : Promise.reject(error));
      return c.json((await Promise.all(keys.map((key) => describeTask(context, key).catch(unlessRemoved)))).flat());
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/lookup",
      summary: "Say which task a name means in a folder",
      request: {
        query: scopeQuery.extend({
          name: z.string().optional().describe("By default the task of the worktree that `dir` is in"),
        }),
      },
      responses: jsonResponses("The task's project and name", taskMatch),
    },
    async (c) => c.json(await lookUpTask(context, projectsOf(daemon, c), c.req.valid("query"))),
  );

  api.openapi(
    {
      method: "get",
      path: taskPath,
      summary: "Describe a task as it is now",
      request: { params: taskParams },
      responses: jsonResponses("The task", taskInfo),
    },
    async (c) => c.json(await describeTask(context, taskKey(daemon, c))),
  );

  const transitions = [
    ["start", start, "Start a task with the files that it has, and wait until it is healthy"],
    ["stop", stop, "End a task's processes, and keep its files"],
    ["pause", pause, "Freeze a running task until it is next used"],
  ] as const;
  for (const [verb, change, summary] of transitions) {
    api.openapi(
      {
        method: "post",
        path: `${taskPath}/${verb}`,
        summary,
        request: { params: taskParams, body: jsonBody(waiting) },
        responses: operationResponses("The task", taskInfo),
      },
      (c) => {
        const key = taskKey(daemon, c);
        return operate(c, daemon, `${verb} ${key.name}`, c.req.valid("json"), (operation) =>
          change(context, key, operation),
        );
      },
    );
  }

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/restart`,
      summary: "Restart one service, or all of them, and wait until the task is healthy",
      request: {
        params: taskParams,
        body: jsonBody(waiting.extend({ service: z.string().optional().describe("By default every service") })),
      },
      responses: operationResponses("The task", taskInfo),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const request = c.req.valid("json");
      return operate(c, daemon, `restart ${key.name}`, request, (operation) =>
        restart(context, key, request.service, operation),
      );
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/remove`,
      summary: "Delete a task and its files",
      request: { params: taskParams, body: jsonBody(removeRequest) },
      responses: operationResponses("What was removed", taskMatch.pick({ project: true, name: true })),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const request = c.req.valid("json");
      return operate(c, daemon, `rm ${key.name}`, request, async (operation) => {
        await remove(context, key, request, operation);
        return { project: key.project.name, name: key.name };
      });
    },
  );
}
