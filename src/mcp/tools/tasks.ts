import { z } from "zod";
import { hasCode } from "../../api/errors.ts";
import { taskName } from "../../api/task.ts";
import type { TaskInfo } from "../../sdk/index.ts";
import { inTask, project, type ToolCall, tool } from "../tool.ts";

const resume = z.boolean().optional().describe("Continues a setup that a crash interrupted");
const again = "A project's first setup can take minutes. It goes on if the call times out: call again to wait for it.";

export function describe(task: TaskInfo, more = {}): string {
  const { name, project, state, error, stopReason, worktree, services, previews } = task;
  const shown = { task: name, project, state, error, stopReason, worktree, services, previews, ...more };
  return JSON.stringify(shown, (_, value) => value ?? undefined);
}

/** Passes on no signal: clients give up after a minute or so, and a setup that was cancelled then would never end. */
export async function make({ onProgress }: ToolCall, work: (options: object) => Promise<TaskInfo>) {
  return describe(await work({ onProgress }));
}

export const taskTools = [
  tool({
    name: "list_tasks",
    title: "List tasks",
    description: "Lists the current project's tasks, or outside a project every task and app.",
    effect: "reads",
    input: { project, all: z.boolean().optional().describe("Lists every project's tasks, and the apps") },
    async run({ project, all }, { session }) {
      const tasks = await session.basefork.list(all ? {} : { dir: ".", ...session.scope(project) });
      const lines = tasks.map(({ name, project, state }) => JSON.stringify({ task: name, project, state }));
      return lines.join("\n") || "No tasks. start_task or create_app makes one.";
    },
  }),
  tool({
    name: "start_task",
    title: "Start a task",
    description:
      "Makes a task: a private, running copy of the repository, with its dependencies installed and its services up. " +
      `An existing task or app is started, and keeps its files and data. ${again}`,
    effect: "adds",
    input: {
      task: taskName.optional().describe("By default the branch's name"),
      project,
      ref: z.string().optional().describe("Runs this branch, tag or commit instead of the working files"),
      resume,
    },
    async run({ task: name, project, ref, resume }, call) {
      const { session } = call;
      const existing =
        name === undefined || ref !== undefined
          ? undefined
          : await session.find({ task: name, project }).catch((error) => {
              if (!hasCode(error, "unknown_task")) throw error;
            });
      if (existing && !existing.inWorktree) {
        const task = await existing.task.status();
        if (task.worktree !== null) return make(call, (options) => task.start(options));
        project = task.project;
      }
      return make(call, (options) => session.basefork.up({ ...session.scope(project), name, ref, resume, ...options }));
    },
  }),
  tool({
    name: "create_app",
    title: "Create an app",
    description: `Makes a new app from a template, as a running task of the same name. It needs no repository. ${again}`,
    effect: "adds",
    input: {
      name: taskName,
      template: z.string().optional().describe("By default nextjs: the App Router and Tailwind CSS, in JavaScript"),
      resume,
    },
    run: (request, call) => make(call, (options) => call.session.basefork.create({ ...request, ...options })),
  }),
  tool({
    name: "get_task",
    title: "Describe a task",
    description: "Gives a task's state, last error, services and checkpoints, and its previews' addresses and health.",
    effect: "reads",
    input: {
      ...inTask,
      link: z.boolean().optional().describe("Adds a link for the user that also opens a private preview, for an hour"),
    },
    async run({ link, ...name }, { session }) {
      const { task } = await session.find(name);
      const [info, saved, address] = await Promise.all([task.status(), task.checkpoints(), link && task.link()]);
      return describe(info, { checkpoints: saved, link: address ? address.url : undefined });
    },
  }),
  tool({
    name: "restart_task",
    title: "Restart services",
    description:
      "Restarts a task's services and waits until they are healthy. Call it after changing the code of a server " +
      "that doesn't reload by itself, or after installing a package.",
    effect: "adds",
    input: { ...inTask, service: z.string().optional().describe("By default all of them") },
    async run({ service, ...name }, { session, ...options }) {
      const { task } = await session.find(name);
      return describe(await task.restart(service, options));
    },
  }),
  tool({
    name: "stop_task",
    title: "Stop a task",
    description: "Ends a task's processes. Its files stay, and the next command or write starts it again.",
    effect: "adds",
    input: inTask,
    async run(name, { session, ...options }) {
      const { task } = await session.find(name);
      return describe(await task.stop(options));
    },
  }),
  tool({
    name: "remove_task",
    title: "Remove a task",
    description:
      "Deletes a task with its files, data and checkpoints. One with changes that were never pulled is refused.",
    effect: "destroys",
    input: { ...inTask, force: z.boolean().optional().describe("Deletes those changes too, for good") },
    async run({ force, ...name }, { session, ...options }) {
      const { task } = await session.find(name);
      await task.remove({ force, ...options });
      return `Removed ${task.name} of project ${task.project}.`;
    },
  }),
];
