import { z } from "zod";
import { previewRequest } from "../../api/previews.ts";
import { pageCharacters, redactedNote, shortened } from "../results.ts";
import { inTask, sync, tool } from "../tool.ts";

const bodyCharacters = 20_000;
const headerCharacters = 1_500;
const timeoutSeconds = (description: string) => z.int().min(1).max(3600).optional().describe(description);

const cutBy = {
  length: "The body was cut. Pass a larger `length`, or ask for less.",
  time: "The body had not ended when the time ran out.",
  connection: "The server hung up before the body ended. read_logs may show why.",
};

export const runningTools = [
  tool({
    name: "run_command",
    title: "Run a command",
    description:
      "Runs a shell command in a task, such as a test or an install, and gives its exit code and the start and end of " +
      "its output. The task's dev server already runs: a command that would start another, or stay in the background, " +
      "is refused, and whatever a command leaves running is ended.",
    effect: "runs",
    input: {
      ...inTask,
      command: z.string().min(1).describe("For /bin/sh"),
      cwd: z.string().optional().describe("Relative to the project's root"),
      service: z.string().optional().describe("Runs it in this service's container or folder, with its variables"),
      timeoutSeconds: timeoutSeconds("By default 180"),
      sync,
    },
    async run({ task: name, project, command, timeoutSeconds, sync, ...place }, { session, ...options }) {
      const { task, inWorktree } = await session.find({ task: name, project });
      const { exitCode, stdout, stderr, timedOut, redacted } = await task.exec(command, {
        ...place,
        ...options,
        timeoutMs: timeoutSeconds && timeoutSeconds * 1000,
        sync: sync ?? inWorktree,
        guarded: true,
      });
      const parts = [`Exit code: ${exitCode}`, stdout && `stdout:\n${stdout}`, stderr && `stderr:\n${stderr}`];
      return [
        parts.filter(Boolean).join("\n"),
        timedOut && "It was killed at its time limit. Pass a larger timeoutSeconds, or run less at once.",
        redacted && redactedNote,
      ];
    },
  }),
  tool({
    name: "read_logs",
    title: "Read logs",
    description: "Gives the end of a task's logs. Compile errors, crashes and refused connections show here.",
    effect: "reads",
    input: {
      ...inTask,
      service: z.string().optional().describe("One service, `setup` or `network`. By default every service"),
      tail: z.int().min(1).max(pageCharacters).optional().describe("Characters of each log. By default 6000"),
    },
    async run({ service, tail, ...name }, { session, signal }) {
      const { task } = await session.find(name);
      return (await task.logs({ service, tail, signal })) || "The logs are empty.";
    },
  }),
  tool({
    name: "fetch_preview",
    title: "Request a preview",
    description:
      "Makes one HTTP request to a task's running app, and gives the status, headers and body. Use it to check a " +
      "change: it waits for a Next.js or Vite dev server to take your edits in. It runs no JavaScript, and follows no redirect.",
    effect: "runs",
    input: {
      ...inTask,
      ...previewRequest.omit({ timeoutMs: true }).shape,
      length: z
        .int()
        .min(1)
        .max(pageCharacters)
        .optional()
        .describe(`Characters of the body. By default ${bodyCharacters}`),
      timeoutSeconds: timeoutSeconds("By default 45"),
      sync,
    },
    async run({ task: name, project, path, sync, timeoutSeconds = 45, ...request }, { session, signal, onProgress }) {
      const { task, inWorktree } = await session.find({ task: name, project });
      if (sync ?? inWorktree) await task.sync({ signal, onProgress });
      const limits = { length: bodyCharacters, timeoutMs: timeoutSeconds * 1000, signal };
      const { status, headers, binary, text, truncated, redacted } = await task.fetch(path, {
        ...limits,
        ...request,
      });
      const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
      return [
        `HTTP ${status}\n${shortened(lines.join("\n"), headerCharacters)}\n\n${text}`,
        binary && "The body is binary or compressed, and is left out.",
        truncated && cutBy[truncated],
        status >= 500 && "read_logs may show the cause.",
        redacted && redactedNote,
      ];
    },
  }),
];
