import { z } from "zod";
import { planReport, profileProposal, stepLogs } from "../../api/plan.ts";
import { projectInfo } from "../../api/project.ts";
import { planRequest, provisionRequest, removeRequest, scope, waiting } from "../../api/requests.ts";
import { spareInfo } from "../../api/spares.ts";
import { hasLabels } from "../../api/task.ts";
import { scopeOf } from "../../bases/scope.ts";
import { archiveProject, describeProject, removeProject } from "../../projects/lifecycle.ts";
import { plan, proposeProfile, provision, readStepLogs } from "../../projects/provisioning.ts";
import type { ProjectRow } from "../../store/rows.ts";
import type { Daemon } from "../wiring.ts";
import { projectsOf, reachOf } from "./access.ts";
import { operate, operationResponses } from "./operations.ts";
import { type Api, jsonBody, jsonResponses, labelQuery, scopeQuery } from "./route.ts";

export function addProjectRoutes(api: Api, daemon: Daemon): void {
  const { context } = daemon;

  api.openapi(
    {
      method: "get",
      path: "/v1/plan",
      summary: "Report what was detected, and which setup steps would run and why",
      request: {
        query: scopeQuery.extend({
          provider: planRequest.shape.provider.describe("Where a new project's sandboxes would run"),
        }),
      },
      responses: jsonResponses("The plan", planReport),
    },
    async (c) => c.json(await plan(context, await projectsOf(daemon, c).locate(c.req.valid("query")))),
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/plan/logs",
      summary: "Read the end of what each setup step printed when it last ran, with secrets masked",
      request: { query: scopeQuery },
      responses: jsonResponses("The logs, by step", stepLogs),
    },
    async (c) => c.json(await readStepLogs(context, await projectsOf(daemon, c).locate(c.req.valid("query")))),
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/detected-profile",
      summary: "Propose a profile for a project that has none",
      request: { query: scopeQuery },
      responses: jsonResponses("The profile's text, and where it belongs", profileProposal),
    },
    async (c) => c.json(await proposeProfile(context, await projectsOf(daemon, c).locate(c.req.valid("query")))),
  );

  api.openapi(
    {
      method: "post",
      path: "/v1/provision",
      summary: "Build the base that a project's source calls for",
      request: { body: jsonBody(provisionRequest) },
      responses: operationResponses("The plan, as it was carried out", planReport),
    },
    async (c) => {
      const request = c.req.valid("json");
      const place = daemon.projects.register(await projectsOf(daemon, c).locate(request));
      const subject = { project: place.project.name, task: null };
      return operate(c, daemon, `provision ${place.project.name}`, { ...request, subject }, (operation) =>
        provision(context, place, request, operation),
      );
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/projects",
      summary: "List the projects",
      request: { query: labelQuery },
      responses: jsonResponses("The projects", z.array(projectInfo)),
    },
    (c) => {
      const projects = projectsOf(daemon, c);
      const chosen = projects.list().filter(({ labels }) => hasLabels(labels, c.req.valid("query").labels));
      const tasksOf = (project: ProjectRow) => projects.tasksOf(project).map(({ name }) => name);
      return c.json(chosen.map((project) => ({ ...describeProject(context, project), tasks: tasksOf(project) })));
    },
  );

  api.openapi(
    {
      method: "post",
      path: "/v1/projects/archive",
      summary: "Stop all of a project's tasks, and keep every file",
      request: { body: jsonBody(scope.extend(waiting.shape)) },
      responses: operationResponses("The project", projectInfo),
    },
    async (c) => {
      const request = c.req.valid("json");
      const project = await projectsOf(daemon, c).existing(request);
      return operate(c, daemon, `project archive ${project.name}`, request, (operation) =>
        archiveProject(context, project, operation),
      );
    },
  );

  api.openapi(
    {
      method: "post",
      path: "/v1/projects/remove",
      summary: "Delete a project's tasks, bases and grant. Its repository is untouched",
      request: {
        body: jsonBody(
          scope.extend({
            ...waiting.shape,
            force: removeRequest.shape.force.describe("Even if a task holds changes that exist nowhere else"),
          }),
        ),
      },
      responses: operationResponses("What was removed", projectInfo),
    },
    async (c) => {
      const request = c.req.valid("json");
      const project = await projectsOf(daemon, c).existing(request);
      return operate(c, daemon, `project rm ${project.name}`, request, async (operation) => {
        const described = describeProject(context, project);
        await removeProject(context, project, request, operation);
        return described;
      });
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/spares",
      summary: "List the forks that are started ahead of need, and what they cost",
      request: {
        query: z.object({
          project: z.string().optional().describe("Only those that this project's next tasks can get"),
        }),
      },
      responses: jsonResponses("The spares that the project's next tasks can get, or all", z.array(spareInfo)),
    },
    async (c) => {
      const { project } = c.req.valid("query");
      if (project === undefined) return c.json(reachOf(c) ? [] : await context.spares.describe(undefined));
      return c.json(await context.spares.describe(scopeOf(projectsOf(daemon, c).named(project))));
    },
  );
}
