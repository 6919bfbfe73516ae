import { z } from "zod";
import { scope } from "./requests.ts";
import { tokenInfo } from "./tokens.ts";

/** Where the dashboard opens: at a task, at a project, at the report of a repository that is no project yet, or at the overview. */
export const dashboardRequest = scope
  .extend({
    /** Opens it at this task. */
    task: z.string().optional(),
  })
  .meta({ id: "DashboardRequest" });

export const dashboardLink = z
  .object({
    /** Its fragment holds a code that signs one browser in, once. */
    url: z.string(),
    expiresAt: z.string(),
  })
  .meta({ id: "DashboardLink" });

/** What a browser gets for a code. */
export const dashboardSession = z.object({
  ...tokenInfo.shape,
  token: z.string(),
  /** The repository that the link was made in, if it is no project yet. */
  dir: z.string().nullable(),
});

export type DashboardRequest = z.infer<typeof dashboardRequest>;
export type DashboardLink = z.infer<typeof dashboardLink>;
export type DashboardSession = z.infer<typeof dashboardSession>;
