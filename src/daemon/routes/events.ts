import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { z } from "zod";
import { type TaskEvent, taskEvent } from "../../api/task.ts";
import type { Projects } from "../../projects/projects.ts";
import type { Daemon } from "../wiring.ts";
import { projectsOf, reachOf } from "./access.ts";
import { eventLines } from "./operations.ts";
import { type Api, responses } from "./route.ts";

/** A listener that has fallen this far behind is dropped, which it can tell, instead of being given gaps. */
const backlogBytes = 1 << 20;

export function addEventRoutes(api: Api, daemon: Daemon): void {
  const { context } = daemon;
  api.openapi(
    {
      method: "get",
      path: "/v1/events",
      summary: "Follow tasks' changes of state, until the connection closes",
      request: {
        query: z.object({
          project: z.string().optional().describe("Only this project's tasks"),
          name: z.string().optional().describe("Only tasks of this name"),
          since: z.iso
            .datetime()
            .optional()
            .meta({ description: "Also gives those of the last 1,000 that came after this" }),
        }),
      },
      responses: responses("One event a line", { [eventLines]: taskEvent }),
    },
    (c) => {
      const { outgoing } = c.env;
      const { project, name, since } = c.req.valid("query");
      if (project !== undefined && reachOf(c)) projectsOf(daemon, c).named(project);
      const isVisible = reachOf(c) ? eventsWithin(projectsOf(daemon, c)) : () => true;
      outgoing.writeHead(200, { "content-type": eventLines }).flushHeaders();
      const unfollow = context.events.follow(
        (event) => {
          if ((project ?? event.project) !== event.project || (name ?? event.name) !== event.name) return;
          if (!isVisible(event)) return;
          if (outgoing.writableLength > backlogBytes) outgoing.destroy();
          else outgoing.write(`${JSON.stringify(event)}\n`);
        },
        since === undefined ? undefined : new Date(since),
      );
      outgoing.once("close", unfollow);
      return RESPONSE_ALREADY_SENT;
    },
  );
}

/** A task has no row by the time that its removal is told, so those that were within reach are remembered. */
function eventsWithin(projects: Projects): (event: TaskEvent) => boolean {
  const idOf = (project: string, task: string) => JSON.stringify([project, task]);
  const seen = new Set(projects.list().flatMap((it) => projects.tasksOf(it).map(({ name }) => idOf(it.name, name))));
  return ({ project, name, state }) => {
    if (state === "removed") return seen.delete(idOf(project, name));
    const found = projects.find(project);
    const isOwn = found !== undefined && projects.tasksOf(found).some((task) => task.name === name);
    seen[isOwn ? "add" : "delete"](idOf(project, name));
    return isOwn;
  };
}
