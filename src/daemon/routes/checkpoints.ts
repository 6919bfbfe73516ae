import { z } from "zod";
import { provisionRequest, waiting } from "../../api/requests.ts";
import { checkpointInfo, taskInfo, taskName } from "../../api/task.ts";
import { reset } from "../../tasks/activation.ts";
import { checkpoint, listCheckpoints } from "../../tasks/checkpoints/checkpoints.ts";
import { fork } from "../../tasks/checkpoints/fork-task.ts";
import { restore } from "../../tasks/checkpoints/restore.ts";
import type { Daemon } from "../wiring.ts";
import { projectsOf } from "./access.ts";
import { operate, operationResponses } from "./operations.ts";
import { type Api, jsonBody, jsonResponses, taskKey, taskParams, taskPath } from "./route.ts";

export function addCheckpointRoutes(api: Api, daemon: Daemon): void {
  const { context } = daemon;
  const named = (description: string) => waiting.extend({ name: taskName.describe(description) });

  api.openapi(
    {
      method: "get",
      path: `${taskPath}/checkpoints`,
      summary: "List a task's checkpoints, oldest first",
      request: { params: taskParams },
      responses: jsonResponses("The checkpoints", z.array(checkpointInfo)),
    },
    (c) => c.json(listCheckpoints(context, taskKey(daemon, c))),
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/checkpoints`,
      summary: "Save a task's files and data as they are at this instant",
      request: {
        params: taskParams,
        body: jsonBody(named("By default checkpoint-1, checkpoint-2 and so on").partial()),
      },
      responses: operationResponses("The checkpoint", checkpointInfo),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const request = c.req.valid("json");
      return operate(c, daemon, `checkpoint ${key.name}`, request, (operation) =>
        checkpoint(context, key, request.name, operation),
      );
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/restore`,
      summary: "Take a task back to a checkpoint, after saving what it holds",
      request: { params: taskParams, body: jsonBody(named("The checkpoint's name")) },
      responses: operationResponses("The running task", taskInfo),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const request = c.req.valid("json");
      return operate(c, daemon, `restore ${key.name}`, request, (operation) =>
        restore(context, key, request.name, operation),
      );
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/reset`,
      summary: "Make a task a new fork of its base, after saving what it holds",
      request: {
        params: taskParams,
        body: jsonBody(
          waiting.extend({
            resume: provisionRequest.shape.resume.describe("Continues a base that a crash interrupted"),
          }),
        ),
      },
      responses: operationResponses("The running task", taskInfo),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const request = c.req.valid("json");
      return operate(c, daemon, `reset ${key.name}`, request, (operation) => reset(context, key, request, operation));
    },
  );

  api.openapi(
    {
      method: "post",
      path: `${taskPath}/fork`,
      summary: "Make a new task with all that this one holds. An app's fork is a new app",
      request: {
        params: taskParams,
        body: jsonBody(
          named("The new task's name").extend({
            from: taskName.optional().meta({ description: "One of its checkpoints, to fork instead" }),
          }),
        ),
      },
      responses: operationResponses("The new task", taskInfo),
    },
    (c) => {
      const key = taskKey(daemon, c);
      const { name, from, ...request } = c.req.valid("json");
      const projects = projectsOf(daemon, c);
      const { template, provider } = key.project;
      const project = template === null ? key.project : { ...projects.app(name, template), provider };
      return operate(c, daemon, `fork ${key.name} ${name}`, request, (operation) =>
        fork(context, key, projects.key(project, name), from, operation),
      );
    },
  );
}
