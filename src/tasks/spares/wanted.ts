import type { ProjectRow } from "../../store/rows.ts";
import type { TaskContext } from "../context.ts";
import type { Mould } from "./spare.ts";

/** Keeps spares of a base for the project's next tasks: as many as its template was added with, or its profile asks for. */
export function keepSpares({ spares, store }: TaskContext, project: ProjectRow, mould: Mould): void {
  const own = project.template === null ? undefined : store.recall(templateSparesKey(project.template));
  spares.keepFor(project, mould, own ? Number(own) : mould.profile.pool.spares);
}

export const templateSparesKey = (template: string) => `spares:${template}`;
