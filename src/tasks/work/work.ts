import type { Manifest, RawPath } from "../../protocol/manifest.ts";
import type { AgentClient } from "../../sandbox/agent-client.ts";
import { manifestOf, Spool, type SpooledFiles } from "../../source/spool.ts";
import type { TaskRow } from "../../store/rows.ts";
import { surveyWorkspace } from "../../sync/scan.ts";
import { spoolFromSandbox } from "../../sync/spool-from-sandbox.ts";
import { workspaceOf } from "../contents.ts";
import type { TaskContext } from "../context.ts";

/** What was done in a task's source, copied to the host. */
export interface Work {
  /** Every path that was added, changed or deleted. */
  paths: RawPath[];
  /** Those of them that exist, and their ids. */
  files: SpooledFiles;
  after: Manifest;
  /** The source that the task was sent. */
  before: Manifest;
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
