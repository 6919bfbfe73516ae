import type { Context } from "hono";
import { z } from "zod";
import { diskUsage, gcReport, gcRequest } from "../../api/storage.ts";
import { month, type Reading, reading, statement } from "../../api/usage.ts";
import { atMost } from "../../protocol/deadline.ts";
import { df } from "../../storage/df.ts";
import { gc } from "../../storage/gc.ts";
import type { AccountFilter } from "../../store/usage-tables.ts";
import { projectKey } from "../../usage/accounts.ts";
import type { Daemon } from "../wiring.ts";
import { projectsOf, reachOf } from "./access.ts";
import { operate, operationResponses } from "./operations.ts";
import { type Api, type Env, jsonBody, jsonResponses, labelQuery, responses } from "./route.ts";

/** How long an answer waits for fresh readings. Those that come later are in the next. */
const freshnessMs = 400;

const usageQuery = labelQuery.extend({
  month: month.optional().meta({ description: "By default this one, in UTC" }),
  project: z.string().optional().meta({ description: "Only this project, which may have been removed" }),
});

export function addUsageRoutes(api: Api, daemon: Daemon): void {
  const { context, storage, storageMeter } = daemon;
  const { usage, store } = context;

  /** Takes fresh readings, and returns what the caller asked for and may see. */
  async function select(c: Context<Env>, { project, labels }: z.infer<typeof usageQuery>): Promise<AccountFilter> {
    await atMost(freshnessMs, Promise.all([usage.meters.sample({ all: true }), storageMeter.sample()]));
    const reach = reachOf(c);
    const own = reach?.projectId ? store.projects.get(reach.projectId) : undefined;
    const visible = {
      projectKey: own ? projectKey(own) : (reach?.projectId ?? undefined),
      labels: Object.entries(reach?.labels ?? {}),
    };
    // A name with no usage must at least be a project's, so that a misspelt one isn't taken for an idle one.
    if (project !== undefined && usage.ledger.months({ ...visible, project }).length === 0)
      projectsOf(daemon, c).named(project);
    return { ...visible, project, labels: [...visible.labels, ...Object.entries(labels)] };
  }

  api.openapi(
    {
      method: "get",
      path: "/v1/usage",
      summary: "Read a month's statement. A scoped token gets only its own usage",
      request: { query: usageQuery },
      responses: jsonResponses("The statement", statement),
    },
    async (c) => {
      const query = c.req.valid("query");
      return c.json(usage.statement(query.month, await select(c, query)));
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/usage.csv",
      summary: "Read a month's usage as CSV, with a line for each task on each day",
      request: { query: usageQuery },
      responses: responses("The lines, after a heading", { "text/csv": z.string() }),
    },
    async (c) => {
      const query = c.req.valid("query");
      return c.text(usage.csv(query.month, await select(c, query)), 200, { "content-type": "text/csv; charset=utf-8" });
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/readings",
      summary: "Read each running task's current CPU and memory. No task is woken, and none counts as used",
      responses: jsonResponses("The readings", z.array(reading)),
    },
    async (c) => {
      await atMost(freshnessMs, usage.meters.sample());
      const projects = projectsOf(daemon, c);
      const own = reachOf(c) && projects.list().flatMap((project) => projects.tasksOf(project));
      const sandboxes = own && new Set(own.map(({ sandboxId }) => sandboxId));
      const readings = usage.meters.latest().flatMap(({ id, account: { project, task }, at, ...used }): Reading[] => {
        if (project === null || task === null || sandboxes?.has(id) === false) return [];
        return [{ project, task, ...used, at: new Date(at).toISOString() }];
      });
      return c.json(readings);
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/df",
      summary: "Measure the storage that this home takes, with shared layers counted once",
      responses: jsonResponses("The storage, by owner", diskUsage),
    },
    async (c) => c.json(await df(storage)),
  );

  api.openapi(
    {
      method: "post",
      path: "/v1/gc",
      summary: "Delete old automatic checkpoints, and the bases, caches and toolchains that nothing uses",
      request: { body: jsonBody(gcRequest) },
      responses: operationResponses("What was deleted, or would be", gcReport),
    },
    (c) => operate(c, daemon, "gc", {}, (operation) => gc(storage, c.req.valid("json"), operation)),
  );
}
