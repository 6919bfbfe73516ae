import { digestOf } from "../store/ids.ts";
import type { ProjectRow } from "../store/rows.ts";

export const templateScope = (name: string, provider: string) => `template-${digestOf(name, provider)}`;

/** All apps of a template on one provider share its bases; a repository's are its own. */
export const scopeOf = (project: ProjectRow) =>
  project.template === null ? project.id : templateScope(project.template, project.provider);
