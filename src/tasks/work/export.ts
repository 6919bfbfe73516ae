import type { Operation } from "../../operations/operation.ts";
import { manifestOf } from "../../source/spool.ts";
import { assertNoSecrets } from "../../sync/secret-check.ts";
import { spoolFromSandbox } from "../../sync/spool-from-sandbox.ts";
import { savedWork } from "../../sync/workspace.ts";
import { zipOf } from "../../sync/zip.ts";
import { withAgent } from "../access.ts";
import type { TaskContext, TaskKey } from "../context.ts";
import { findTask, holdTask, requireTask } from "../held-task.ts";
import { secretsOf } from "../secrets.ts";
import { newSpool, survey } from "./work.ts";

/** Makes a task's exported work count as saved. */
export type ConfirmExport = (operation: Operation) => Promise<void>;

/** Hands over the task's whole source as a zip. Call the result once the zip is known to have arrived. */
export async function exportSource(
  context: TaskContext,
  key: TaskKey,
  operation: Operation,
  onBytes: (bytes: Buffer) => unknown,
): Promise<ConfirmExport> {
  const { signal } = operation;
  await using spool = newSpool(context);
  const { files, work } = await withAgent(
    context,
    key,
    { wake: requireTask(context, key).state === "none", operation },
    async (agent) => {
      const found = await survey(context, requireTask(context, key), agent, signal);
      return {
        files: await spoolFromSandbox(spool, agent, [...found.files.keys()].sort(), { signal }),
        work: found.work,
      };
    },
  );
  const task = requireTask(context, key);
  await assertNoSecrets(files, secretsOf(context, key.project, task));
  for await (const bytes of zipOf(files)) {
    await onBytes(bytes);
    signal.throwIfAborted();
  }
  const saved = savedWork(work, manifestOf(files));
  return (confirmation) =>
    holdTask(context, key, confirmation, async (held) => {
      if (findTask(context, key)?.id === task.id) held.recordSaved(saved);
    });
}
