import type { SecretsReport } from "../api/secrets.ts";
import { liveStates } from "../api/task.ts";
import { scopeOf } from "../bases/scope.ts";
import { Operation } from "../operations/operation.ts";
import { loadProfile } from "../profile/load.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { Subject } from "../secrets/candidates.ts";
import type { ProjectRow } from "../store/rows.ts";
import type { TaskContext } from "../tasks/context.ts";
import { redeliverSecrets, stop } from "../tasks/lifecycle.ts";
import type { Place } from "./projects.ts";

async function subjectAt(context: TaskContext, { project, worktree }: Place): Promise<Subject> {
  const { profile } = await loadProfile(await context.readSource(project, worktree), context.limits);
  return { project, worktree, profile };
}

export async function listSecrets(context: TaskContext, place: Place): Promise<SecretsReport> {
  return context.grants.report(await subjectAt(context, place));
}

export async function grantSecrets(context: TaskContext, place: Place, shared: string[], operation: Operation) {
  const subject = await subjectAt(context, place);
  await changeGrant(context, place, operation, () => context.grants.grant(subject, shared));
  return context.grants.report(subject);
}

export async function revokeSecrets(
  context: TaskContext,
  place: Place,
  names: string[] | undefined,
  operation: Operation,
) {
  await changeGrant(context, place, operation, () => context.grants.revoke(place.project.id, names));
  return listSecrets(context, place);
}

/** Running tasks follow the grant at once. When it loses a name, so goes every base that a step could have left it in. */
function changeGrant(context: TaskContext, { project }: Place, operation: Operation, change: () => unknown) {
  const granted = () => context.store.grants.get(project.id)?.names ?? [];
  return context.leases.hold(`grant:${project.id}`, "The grant", operation, async () => {
    const before = granted();
    await change();
    const narrowed = before.some((name) => !granted().includes(name));
    if (narrowed || granted().length === 0) {
      await context.bases.purge(
        { scope: scopeOf(project), withSecrets: true },
        context.provider(project.provider),
        operation,
      );
      await context.spares.end(scopeOf(project));
    }
    await redeliverSecrets(context, project, operation).catch(async (error) => {
      throw narrowed ? await stopTasks(context, project, operation, BaseforkError.from(error)) : error;
    });
  });
}

/** A withdrawn value must leave the tasks even if the remaining ones can't be read. Returns the error to report. */
async function stopTasks(context: TaskContext, project: ProjectRow, operation: Operation, cause: BaseforkError) {
  const live = context.store.tasks.list({ projectId: project.id }).filter(({ state }) => liveStates.includes(state));
  // Not the caller's operation, which may have been cancelled.
  await Promise.all(live.map(({ name }) => stop(context, { project, name }, new Operation(operation.title))));
  const outcome = "The names are withdrawn, and the project's tasks were stopped so that none keeps their values.";
  return new BaseforkError(cause.code, `${cause.message}\n${outcome}`, { hint: cause.hint, cause });
}
