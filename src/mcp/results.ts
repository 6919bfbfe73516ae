import type { CallToolResult } from "@modelcontextprotocol/server";
import { BaseforkError, type ErrorCode } from "../api/errors.ts";
import { defaultLimits } from "../api/limits.ts";
import type { ChangedFile } from "../sdk/index.ts";
import type { Answer } from "./tool.ts";

/* Whatever arrives here was masked by the daemon or the agent, so cutting it can't leave part of a secret. */

export const pageCharacters = defaultLimits.textCharacters;
/** Of a whole result: a page, and what is said about it. */
const mostCharacters = pageCharacters + 4_000;
const noteCharacters = 2_000;

export const redactedNote = "[REDACTED] stands for a secret. Never write it to a file: edit the text round it.";

/** Keeps the start and the end. */
export function shortened(text: string, most: number): string {
  if (text.length <= most) return text;
  const half = most / 2 - 50;
  const head = text.slice(0, half).replace(/[\ud800-\udbff]$/, "");
  const tail = text.slice(-half).replace(/^[\udc00-\udfff]/, "");
  return `${head}\n…[${text.length - head.length - tail.length} characters dropped: ask for less at a time]…\n${tail}`;
}

const asContent = (blocks: string[]) => blocks.filter(Boolean).map((text) => ({ type: "text" as const, text }));

/** The first block is the result itself. The others, and the warnings, are notes on it, and become one. */
export function answered(answer: Answer, warnings: string[]): CallToolResult {
  const [first, ...rest] = [answer].flat().filter(Boolean) as string[];
  const blocks = [
    shortened(first ?? "Nothing.", mostCharacters - noteCharacters),
    shortened([...rest, ...warnings].join("\n"), noteCharacters),
  ];
  return { content: asContent(blocks) };
}

const diagnose = "read_logs shows the cause. Fix it with edit_file, then call restart_task.";
const makeRoom = "list_tasks shows what runs. stop_task frees a place, and keeps the task's files.";

/** Hints name the CLI's commands. These name the tools. */
const nextSteps: Partial<Record<ErrorCode, string>> = {
  unknown_task: "list_tasks shows the tasks. start_task and create_app make one.",
  unknown_project: "list_tasks shows each task's project.",
  not_a_repository: "Pass `project` to start_task, or make an app with create_app.",
  unknown_checkpoint: "get_task lists the checkpoints.",
  unknown_service: "get_task lists the services.",
  not_running: "Call start_task.",
  base_interrupted: "Call start_task or create_app again, with `resume`.",
  command_refused:
    "`guarded` can't be turned off. Use fetch_preview, read_logs and restart_task for the task's servers.",
  unpulled_changes:
    "get_diff shows the working files' changes, and pull_changes saves them. Pass `force` only if the user wants them lost.",
  secret_in_file: "search_files finds it as [REDACTED]. Replace that file with write_file.",
  lanes_full: makeRoom,
  host_full: makeRoom,
  service_exited: diagnose,
  service_not_listening: diagnose,
  service_unhealthy: diagnose,
  sandbox_unreachable: "get_task shows its state, and start_task brings it back.",
};

export function failed(cause: unknown, warnings: string[] = []): CallToolResult {
  const { code, message, hint } = BaseforkError.from(cause);
  const next = nextSteps[code] ? `\nWith these tools: ${nextSteps[code]}` : "";
  const text = `Error [${code}]: ${shortened(message, pageCharacters)}\n\n${shortened(hint, noteCharacters)}${next}`;
  const blocks = [text, shortened(warnings.join("\n"), noteCharacters)];
  return { content: asContent(blocks), isError: true };
}

/** A name from a sandbox stays on one line. */
export const oneLine = (name: string) => (/\p{Cc}/u.test(name) ? JSON.stringify(name) : name);

export const changeList = (files: ChangedFile[]) =>
  files.map(({ change, path }) => `${change} ${oneLine(path)}`).join("\n");
