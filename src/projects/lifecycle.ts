import type { ProjectInfo } from "../api/project.ts";
import { listNames } from "../api/wording.ts";
import { templateScope } from "../bases/scope.ts";
import type { Operation } from "../operations/operation.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { providerNames } from "../providers/catalog.ts";
import type { ProjectRow } from "../store/rows.ts";
import type { TaskContext } from "../tasks/context.ts";
import { holdTask } from "../tasks/held-task.ts";
import { stop } from "../tasks/lifecycle.ts";
import { remove } from "../tasks/removal.ts";
import { assertNothingToLose } from "../tasks/work/unsaved.ts";
import type { Templates } from "./templates.ts";

const keysOf = ({ store }: TaskContext, project: ProjectRow) =>
  store.tasks.list({ projectId: project.id }).map(({ name }) => ({ project, name }));

export function describeProject(context: TaskContext, project: ProjectRow): ProjectInfo {
  const { name, provider, root, template, archived, labels } = project;
  return { name, provider, root, template, archived, labels, tasks: keysOf(context, project).map((key) => key.name) };
}

/** Stops every task, and keeps every file. Starting one of them ends the archiving. */
export async function archiveProject(
  context: TaskContext,
  project: ProjectRow,
  operation: Operation,
): Promise<ProjectInfo> {
  await Promise.all(keysOf(context, project).map((key) => stop(context, key, operation)));
  await context.spares.end(project.id);
  // A task that was started again meanwhile has ended the archiving already.
  const archived = context.store.tasks
    .list({ projectId: project.id })
    .every(({ state }) => state === "stopped" || state === "none" || state === "error");
  context.store.write(() => context.store.projects.update(project.id, { archived }));
  return describeProject(context, { ...project, archived });
}

/** Deletes a project's tasks, bases, package cache and grant. Without `force` it deletes nothing if a task holds unpulled work. */
export async function removeProject(
  context: TaskContext,
  project: ProjectRow,
  options: { force?: boolean },
  operation: Operation,
) {
  const { store, bases } = context;
  const keys = keysOf(context, project);
  if (!options.force && keys.length > 1)
    for (const key of keys) await holdTask(context, key, operation, assertNothingToLose);
  for (const key of keys) await remove(context, key, options, operation);
  // An app's bases are its template's, and its project went with its task.
  if (project.template !== null) return;
  // First, or the last spare's removal would wait for its base's files. Another may have started meanwhile.
  await context.spares.end(project.id);
  await bases.purge({ scope: project.id }, context.provider(project.provider), operation);
  await context.spares.end(project.id);
  store.write(() => {
    if (keysOf(context, project).length === 0) return store.projects.delete(project.id);
    throw new BaseforkError("busy", `A task was made in ${project.name} while it was being removed.`, {
      hint: "Run the command again.",
    });
  });
  await context.uploads.remove(project.id);
  await context.revisions.remove(project.id);
}

/** Apps that were started keep working, since their files are their own. */
export async function removeTemplate(context: TaskContext, templates: Templates, name: string, operation: Operation) {
  const { store } = context;
  const unstarted = store.projects
    .list({ template: name })
    .filter(({ id }) => store.tasks.list({ projectId: id }).some(({ sandboxId }) => sandboxId === null));
  if (unstarted.length > 0) {
    throw new BaseforkError(
      "in_use",
      `These apps have yet to get their files from ${name}: ${listNames(unstarted.map((app) => app.name))}.`,
      {
        hint: "Start or remove them first.",
      },
    );
  }
  await templates.remove(name);
  for (const provider of providerNames)
    await context.bases.purge({ scope: templateScope(name, provider) }, context.provider(provider), operation);
  await endTemplateSpares(context, name);
}

export const endTemplateSpares = ({ spares }: TaskContext, name: string) =>
  Promise.all(providerNames.map((provider) => spares.end(templateScope(name, provider))));
