import { z } from "zod";
import { taskName } from "../../api/task.ts";
import { changeList, pageCharacters, redactedNote } from "../results.ts";
import { inTask, tool } from "../tool.ts";
import { describe, make } from "./tasks.ts";

export const historyTools = [
  tool({
    name: "create_checkpoint",
    title: "Take a checkpoint",
    description:
      "Saves a task's files and databases as they are now. It goes on running. Take one before a risky change.",
    effect: "adds",
    input: { ...inTask, name: z.string().optional().describe("By default checkpoint-1, checkpoint-2 and so on") },
    async run({ name, ...which }, { session, ...options }) {
      const { task } = await session.find(which);
      return `Saved ${(await task.checkpoint(name, options)).name}.`;
    },
  }),
  tool({
    name: "restore_checkpoint",
    title: "Restore a checkpoint",
    description:
      "Takes a task's files and databases back to a checkpoint. What it held is first saved as an automatic " +
      "checkpoint. get_task lists them all.",
    effect: "destroys",
    input: { ...inTask, name: z.string() },
    async run({ name, ...which }, { session, ...options }) {
      const { task } = await session.find(which);
      return describe(await task.restore(name, options));
    },
  }),
  tool({
    name: "fork_task",
    title: "Fork a task",
    description: "Makes a new, running task with all the files and data of another, to try a second approach.",
    effect: "adds",
    input: { ...inTask, name: taskName.describe("The new task's name") },
    run: ({ name, ...which }, call) =>
      make(call, async (options) => (await call.session.find(which)).task.fork(name, options)),
  }),
  tool({
    name: "get_diff",
    title: "Show changes",
    description: "Gives what was changed inside a task since it got its source, as a Git patch.",
    effect: "reads",
    input: {
      ...inTask,
      namesOnly: z.boolean().optional().describe("Lists the changed files instead"),
      offset: z.int().min(0).optional().describe("Skips this many characters"),
    },
    async run({ namesOnly, offset = 0, ...name }, { session, signal }) {
      const { task } = await session.find(name);
      const { files, patch, redacted } = await task.diff({ signal });
      const text = (!namesOnly && patch) || changeList(files) || "Nothing was changed in the task.";
      const page = text.slice(offset, offset + pageCharacters).replace(/[\ud800-\udbff]$/, "");
      const next = offset + page.length;
      return [
        page,
        next < text.length && `Cut, of ${text.length} chars. To read on, pass the offset ${next}.`,
        redacted && redactedNote,
      ];
    },
  }),
  tool({
    name: "pull_changes",
    title: "Pull changes",
    description:
      "Brings what was changed inside a task to its repository, as a commit on a branch. An app has no repository: " +
      "the user downloads one with `basefork export`.",
    effect: "destroys",
    input: {
      ...inTask,
      branch: z.string().optional().describe("By default basefork/TASK"),
      worktree: z.boolean().optional().describe("Writes the changes into the user's working files instead"),
    },
    async run({ branch, worktree, ...name }, { session, ...options }) {
      const { task } = await session.find(name);
      const pulled = await task.pull({ branch, worktree, ...options });
      if (pulled.files.length === 0) return "Nothing to pull.";
      const where = pulled.commit ? `on branch ${pulled.branch}, as ${pulled.commit}` : "in the working files";
      return `The changes are ${where}.\n${changeList(pulled.files)}`;
    },
  }),
];
