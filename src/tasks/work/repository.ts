import { existsSync } from "node:fs";
import { isRemote } from "../../api/worktree.ts";
import type { Operation } from "../../operations/operation.ts";
import { BaseforkError, hasCode } from "../../protocol/errors.ts";
import type { FileId, RawPath } from "../../protocol/manifest.ts";
import type { AgentClient } from "../../sandbox/agent-client.ts";
import type { HostSide } from "../../source/pull/host-tree.ts";
import * as landing from "../../source/pull/landing.ts";
import { type Parcels, pullReply } from "../../source/pull/parcels.ts";
import { writeIntoWorktree } from "../../source/pull/working-files.ts";
import type { Spool } from "../../source/spool.ts";
import type { ProjectRow, TaskRow } from "../../store/rows.ts";
import { spoolFromSandbox } from "../../sync/spool-from-sandbox.ts";
import { sandboxOf } from "../contents.ts";
import type { TaskContext, TaskKey } from "../context.ts";
import { requireTask } from "../held-task.ts";
import { readHostSource } from "../sync-task.ts";

/** Where a pull lands: in a repository on this host, or in a client's. */
export interface Repository {
  commit(changes: landing.Changes, terms: landing.BranchTerms, tools: landing.Tools): Promise<landing.Landed>;
  /** `saved` is the task's own earlier work, which may be replaced. */
  write(changes: landing.Changes, saved: ReadonlyMap<RawPath, FileId | null>): Promise<void>;
}

export const provenanceOf = (task: TaskRow): landing.Provenance => ({
  hostCommit: task.hostCommit,
  isRef: task.ref !== null,
  exclude: sandboxOf(task).contents.recipe.profile.exclude,
});

export function hostRepository(context: TaskContext, key: TaskKey): Repository {
  const { worktree } = requireTask(context, key);
  if (isRemote(worktree)) {
    throw new BaseforkError("source_mismatch", `Task ${key.name} takes its source from ${worktree}.`, {
      hint: "Run `basefork pull` there. `basefork export` gives the files anywhere.",
    });
  }
  return {
    async commit(changes, terms, tools) {
      return landing.landOnBranch(
        await folderOf(context, key.project, requireTask(context, key)),
        changes,
        terms,
        tools,
      );
    },
    async write(changes, saved) {
      // This makes sure that the worktree is still there.
      await readHostSource(context, key);
      writeIntoWorktree(worktree as string, changes, saved);
    },
  };
}

/** The client does the same in its checkout, and uploads its working files again after it has changed them. */
export function clientRepository(client: Parcels): Repository {
  const order = ({ paths, before, files }: landing.Changes, rest: object) =>
    client.send({ paths, before: [...before], ...rest }, files);
  async function outcome(tools?: landing.Tools) {
    for (;;) {
      const reply = (await client.receive(pullReply))?.value;
      if (!reply) throw new BaseforkError("cancelled", "The client left.", { hint: "Pull again." });
      if ("landed" in reply) return reply.landed;
      await client.send(null, await tools?.fromSandbox(reply.want));
    }
  }
  return {
    async commit(changes, terms, tools) {
      await order(changes, { into: "branch", terms });
      const landed = await outcome(tools);
      if (landed) return landed;
      throw new BaseforkError("invalid_argument", "The client made no commit.", { hint: "Pull again." });
    },
    async write(changes, saved) {
      await order(changes, { into: "worktree", saved: [...saved] });
      await outcome();
    },
  };
}

/** What `diff` compares a task's changes with. */
export async function hostSide(
  context: TaskContext,
  project: ProjectRow,
  task: TaskRow,
  { paths, before }: landing.Changes,
): Promise<HostSide> {
  const from = provenanceOf(task);
  if (task.worktree !== null && !isRemote(task.worktree)) {
    const { root, source } = await folderOf(context, project, task);
    return landing.hostSideAt(root, source, from);
  }
  const sent = new Map(paths.flatMap((path) => (before.has(path) ? [[path, before.get(path) as FileId]] : [])));
  const source =
    task.worktree === null
      ? await context.readSource(project, null).catch((error) => {
          if (!hasCode(error, "unknown_template")) throw error;
        })
      : context.uploads.holding(project.id, sent);
  return { root: null, commit: null, clean: false, source: source?.without(from.exclude), exclude: from.exclude };
}

/** A task's work can still come home after its worktree has gone. */
async function folderOf(context: TaskContext, project: ProjectRow, { worktree, ref }: TaskRow) {
  if (worktree === null || !existsSync(worktree)) return { root: project.root as string, source: undefined };
  return { root: worktree, source: ref === null ? await context.readSource(project, worktree) : undefined };
}

export const toolsOf = (spool: Spool, agent: AgentClient, { signal }: Operation): landing.Tools => ({
  spool,
  fromSandbox: (paths) => spoolFromSandbox(spool, agent, paths, { signal }),
});
