import type { PullRequest, PullResult } from "../../api/changes.ts";
import { listNames } from "../../api/wording.ts";
import type { Operation } from "../../operations/operation.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { displayPath, type RawPath } from "../../protocol/manifest.ts";
import { defaultBranch } from "../../source/pull/branch.ts";
import type { Tools } from "../../source/pull/landing.ts";
import { assertNoSecrets } from "../../sync/secret-check.ts";
import { describeChanges, savedAt, savedWork, withPaths } from "../../sync/workspace.ts";
import { savedOf, workspaceOf } from "../contents.ts";
import type { TaskContext, TaskKey } from "../context.ts";
import { type HeldTask, holdTask } from "../held-task.ts";
import { whileUp } from "../machine.ts";
import { secretsOf } from "../secrets.ts";
import { readHostSource } from "../sync-task.ts";
import { provenanceOf, type Repository, toolsOf } from "./repository.ts";
import { collectWork, newSpool, type Work } from "./work.ts";

/** Brings the task's work to its repository: onto a branch, or into the working files. */
export function pull(
  context: TaskContext,
  key: TaskKey,
  request: PullRequest,
  repository: Repository,
  operation: Operation,
): Promise<PullResult> {
  return holdTask(context, key, operation, (held) => {
    if (held.row.worktree === null) {
      throw new BaseforkError("invalid_argument", `${key.name} is an app, and has no repository to pull into.`, {
        hint: "`basefork export` gives its source as a zip.",
      });
    }
    if (request.worktree && (request.branch !== undefined || held.row.ref !== null)) {
      const other = request.branch === undefined ? `Task ${key.name} runs ${held.row.ref}` : "A branch was given";
      throw new BaseforkError("invalid_argument", `${other}, so it can't be pulled into the working files.`, {
        hint: "Leave out --worktree.",
      });
    }
    return whileUp(held, async (agent) => {
      await using spool = newSpool(context);
      const work = await operation.step("collect", "Collecting the changes", () =>
        collectWork(context, held.row, agent, spool, operation.signal),
      );
      await assertNoSecrets(work.files, secretsOf(context, key.project, held.row));
      return request.worktree
        ? await intoWorktree(held, work, repository)
        : await ontoBranch(
            held,
            work,
            request.branch ?? defaultBranch(key.name),
            repository,
            toolsOf(spool, agent, operation),
          );
    });
  });
}

async function ontoBranch(
  held: HeldTask,
  work: Work,
  branch: string,
  repository: Repository,
  tools: Tools,
): Promise<PullResult> {
  const { key, operation, row } = held;
  const last = row.pulls.find((earlier) => earlier.branch === branch);
  if (work.paths.length === 0) return { files: [], branch: null, commit: null };

  held.lease.check();
  const terms = { ...provenanceOf(row), task: key.name, taskId: row.id, branch, last };
  const { commit, hostTree, left } = await repository.commit(work, terms, tools);
  if (left.length > 0) {
    operation.warn({
      code: "submodule_changes",
      message: `Not pulled, since they are in a submodule: ${listNames(left.map(displayPath))}. --worktree brings them.`,
    });
  }
  if (commit === null) return { files: [], branch: null, commit: null };

  const inSubmodules = new Set(left);
  const committed = work.paths.filter((path) => !inSubmodules.has(path));
  held.lease.write(() => {
    const saved = held.recordSaved(savedWork(committed, work.after));
    held.update({ pulls: [...row.pulls.filter((other) => other !== last), { branch, commit, hostTree, saved }] });
  });
  return { files: describeChanges(committed, work.before, work.after), branch, commit };
}

async function intoWorktree(held: HeldTask, work: Work, repository: Repository): Promise<PullResult> {
  const { context, key, row } = held;
  const saved = savedOf(context, row);
  held.lease.check();
  await repository.write(work, new Map([...(saved?.keys() ?? [])].map((path) => [path, savedAt(saved, path) ?? null])));

  // Both sides now agree on these. One that the host's Git ignores isn't source there, and must not look deleted to a sync.
  const { source } = await readHostSource(context, key);
  const isAgreed = (path: RawPath) => source.paths.has(path) || !work.after.has(path);
  const agreed = work.paths.filter(isAgreed);
  const unsent = work.paths.filter((path) => !isAgreed(path));
  const { generated } = workspaceOf(context, row);
  held.lease.write(() => {
    held.recordWorkspace({
      synced: withPaths(work.before, agreed, work.after),
      generated: withPaths(generated, agreed, new Map()),
    });
    // The others are source now. Were they still saved work, a later pull could overwrite the host's return to them.
    held.recordSaved(savedWork(unsent, work.after));
  });
  return { files: describeChanges(work.paths, work.before, work.after), branch: null, commit: null };
}
