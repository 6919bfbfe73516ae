import type { DiffResult } from "../../api/changes.ts";
import type { Operation } from "../../operations/operation.ts";
import { displayPath, type RawPath } from "../../protocol/manifest.ts";
import { Masker } from "../../protocol/masker.ts";
import { GitTrees } from "../../source/pull/git-trees.ts";
import { buildTrees } from "../../source/pull/landing.ts";
import { describeChanges } from "../../sync/workspace.ts";
import { withAgent } from "../access.ts";
import type { TaskContext, TaskKey } from "../context.ts";
import { requireTask } from "../held-task.ts";
import { secretsOf } from "../secrets.ts";
import { hostSide, toolsOf } from "./repository.ts";
import { collectWork, newSpool } from "./work.ts";

/** What was done in the task since it was sent its source. It takes no lock, and writes nothing to the repository. */
export function diff(context: TaskContext, key: TaskKey, operation: Operation): Promise<DiffResult> {
  return withAgent(context, key, { wake: false, operation }, async (agent) => {
    const task = requireTask(context, key);
    await using spool = newSpool(context);
    const work = await collectWork(context, task, agent, spool, operation.signal);
    const files = describeChanges(work.paths, work.before, work.after);
    if (files.length === 0) return { files, patch: "", redacted: false };

    const host = await hostSide(context, key.project, task, work);
    const trees = await GitTrees.inScratch(host.root, spool.folder);
    const { hostTree, taskTree, left } = await buildTrees(host, work, trees, toolsOf(spool, agent, operation));
    const options = ["-p", "-M", "--relative", "--no-ext-diff", "--no-textconv", "--no-color"];
    const raw = await trees.git([
      "-c",
      "core.bigFileThreshold=1m",
      "-c",
      "core.quotePath=false",
      "diff-tree",
      ...options,
      hostTree,
      taskTree,
    ]);
    // Git skips any text that comes before a patch.
    const notes = left.map((path) => `Changed in a submodule: ${JSON.stringify(displayPath(path))}\n`).join("");
    const secrets = [...secretsOf(context, key.project, task).values()];
    // A hunk's heading is a line that Git has cut short, perhaps in the middle of a value.
    const hunks = secrets.length > 0 ? raw.replace(/(?<=\n)(@@ [^@]+ @@)[^\n]*/g, "$1") : raw;
    const exact = notes + (hunks && `${displayPath(hunks as RawPath)}\n`);
    const masker = new Masker(secrets);
    const patch = masker.mask(exact);
    return {
      files: files.map((file) => ({ ...file, path: masker.mask(file.path) })),
      patch,
      redacted: patch !== exact,
    };
  });
}
