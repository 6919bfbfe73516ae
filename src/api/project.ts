import { z } from "zod";
import { labels } from "./task.ts";

export const projectInfo = z
  .object({
    name: z.string(),
    provider: z.string(),
    /** A repository's folder in its main worktree. Null for an app. */
    root: z.string().nullable(),
    template: z.string().nullable(),
    /** Until one of its tasks is started again. */
    archived: z.boolean(),
    labels,
    tasks: z.array(z.string()),
  })
  .meta({ id: "ProjectInfo" });

export const templateName = z
  .string()
  .regex(/^[a-z0-9][a-z0-9._-]{0,62}$/, "Use lower-case letters, digits, dots and dashes");

export const templateInfo = z.object({ name: z.string(), builtIn: z.boolean() }).meta({ id: "TemplateInfo" });

export type ProjectInfo = z.infer<typeof projectInfo>;
export type TemplateInfo = z.infer<typeof templateInfo>;
