import { existsSync } from "node:fs";
import type { UpRequest } from "../api/requests.ts";
import { isRemote } from "../api/worktree.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { headCommit } from "../source/checkout.ts";
import { requireCommit } from "../source/revisions.ts";
import type { Binding, ProjectRow, TaskRow } from "../store/rows.ts";
import type { TaskContext } from "./context.ts";

/** Only `up` follows a ref that has moved. Everything else reads the commit that the task has. */
export const pinned = (task: TaskRow): Binding => ({ ...task, ref: task.ref && (task.hostCommit ?? task.ref) });

/** The source that a binding means now, and the host's commit. */
export async function readBound(
  context: TaskContext,
  project: ProjectRow,
  { worktree, ref }: Omit<Binding, "withGrant">,
) {
  if (isRemote(worktree)) return context.uploads.read(project.id, worktree, ref);
  if (worktree !== null && ref !== null) {
    const commit = await requireCommit(worktree, ref);
    return { source: await context.revisions.read(worktree, commit, project.id), commit };
  }
  const [commit, source] = await Promise.all([worktree && headCommit(worktree), context.readSource(project, worktree)]);
  return { source, commit };
}

/** A task follows a worktree that was moved or made again, but never a second one, and never turns into a ref's or back. */
export function bind(
  task: TaskRow | undefined,
  worktree: string | null,
  options: Pick<UpRequest, "ref" | "grant">,
): Binding {
  if (worktree === null && options.ref !== undefined) {
    throw new BaseforkError("invalid_argument", "An app has no repository to take a ref from.", {
      hint: "Leave out --ref.",
    });
  }
  const ref = options.ref ?? task?.ref ?? null;
  const mismatch = (has: string | null, wanted: string | null) =>
    new BaseforkError("source_mismatch", `Task ${task?.name} takes its source from ${has}, not ${wanted}.`, {
      hint: "Run the command in that folder, or give the task another name: `basefork up NAME`.",
    });
  if (task && task.ref === null && ref !== null) throw mismatch(task.worktree, ref);
  const isThere = (folder: string) => isRemote(folder) || existsSync(folder);
  if (task?.worktree && ref === null && task.worktree !== worktree && isThere(task.worktree))
    throw mismatch(task.worktree, worktree);
  // Each revision has to be trusted anew, since a ref may have moved to someone else's code.
  return { worktree, ref, withGrant: ref === null || options.grant === true };
}
