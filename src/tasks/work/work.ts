import type { Manifest } from "../../protocol/manifest.ts";
import type { AgentClient } from "../../sandbox/agent-client.ts";
import type { Changes } from "../../source/pull/landing.ts";
import { manifestOf, Spool } from "../../source/spool.ts";
import type { TaskRow } from "../../store/rows.ts";
import { surveyWorkspace } from "../../sync/scan.ts";
import { spoolFromSandbox } from "../../sync/spool-from-sandbox.ts";
import { workspaceOf } from "../contents.ts";
import type { TaskContext } from "../context.ts";

export interface Work extends Changes {
  /** The ids of its `files`. */
  after: Manifest;
}

export const newSpool = ({ scratch, limits }: TaskContext) => new Spool(scratch, limits.sourceBytes);

export const survey = (context: TaskContext, task: TaskRow, agent: AgentClient, signal: AbortSignal) =>
  surveyWorkspace(agent, workspaceOf(context, task), { maxFiles: context.limits.sourceFiles, signal });

export async function collectWork(
  context: TaskContext,
  task: TaskRow,
  agent: AgentClient,
  spool: Spool,
  signal: AbortSignal,
): Promise<Work> {
  const { files: present, work, workspace } = await survey(context, task, agent, signal);
  const files = await spoolFromSandbox(
    spool,
    agent,
    work.filter((path) => present.has(path)),
    { signal },
  );
  const after = manifestOf(files);
  const before = workspace.synced;
  // A file may have been put back, or removed again, since the survey.
  return { paths: work.filter((path) => after.get(path) !== before.get(path)), files, after, before };
}
