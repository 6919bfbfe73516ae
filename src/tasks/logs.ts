import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { defaultLimits } from "../api/limits.ts";
import { liveStates } from "../api/task.ts";
import type { Operation } from "../operations/operation.ts";
import type { Frame } from "../protocol/frames.ts";
import { malformedReply } from "../sandbox/agent-client.ts";
import { setupLog } from "../sandbox/logs.ts";
import { unknownService } from "../services/failure.ts";
import type { TaskRow } from "../store/rows.ts";
import { withAgent } from "./access.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { findTask, requireTask } from "./held-task.ts";
import { refusalsOf } from "./refusals.ts";

const networkLog = "network";
/** How many times its limit a log may seem to be, before the agent is taken to be lying. */
const logAllowance = 4;
const noteIfCut = "[basefork] earlier output is left out; a longer tail shows it\n";
const refusalPollMs = 1_000;

export interface LogQuery {
  /** A service, `setup` for the steps that ran in the task, or `network` for refusals. By default the services and those. */
  service?: string;
  /** Null for all that is kept. */
  tailCharacters: number | null;
  follow: boolean;
}

/** Hands over a task's logs, in any state. With several, each line starts with its log's name. */
export async function readLogs(
  context: TaskContext,
  key: TaskKey,
  { service, tailCharacters, follow }: LogQuery,
  operation: Operation,
  onText: (text: string) => unknown,
): Promise<void> {
  const task = requireTask(context, key);
  // A task whose base failed has no sandbox, and the step's output is in its error.
  if (task.sandboxId === null) return void (await onText(task.failure ? `${task.failure.message}\n` : ""));

  const names = logNames(task, service);
  const refusals = refusalReader(context, key, service ? "" : `${networkLog} | `, tailCharacters, onText);
  if (names.length === 0) return follow ? refusals.follow(operation.signal) : refusals.show();
  await withAgent(context, key, { wake: false, passive: follow, operation }, async (agent) => {
    const { state } = requireTask(context, key);
    const following = follow && (state === "running" || state === "creating");
    const read = async (name: string) => {
      const decoder = new StringDecoder();
      const lines = new LineLabeller(names.length > 1 ? `${name === setupLog ? "setup" : name} | ` : "");
      let room = following
        ? Number.POSITIVE_INFINITY
        : logAllowance * Math.max(context.limits.logBytes, defaultLimits.logBytes);
      const onFrame = ({ payload }: Frame) => {
        room -= payload.length + 1;
        if (room < 0) throw malformedReply();
        return onText(lines.label(decoder.write(payload)));
      };
      await agent.call(
        "readLog",
        { name, tailCharacters, follow: following, noteIfCut },
        {
          onFrame,
          signal: operation.signal,
          deadlineMs: null,
        },
      );
      await onText(lines.finish());
    };
    if (following) {
      const ended = new AbortController();
      const services = Promise.all(names.map(read)).finally(() => ended.abort());
      await Promise.all([services, service === undefined && refusals.follow(ended.signal)]);
    } else {
      for (const name of names) await read(name);
      if (service === undefined) await refusals.show();
    }
  });
}

/** Shows a task's refusals: each once, with the last time that it happened. */
function refusalReader(
  context: TaskContext,
  key: TaskKey,
  label: string,
  tail: number | null,
  onText: (text: string) => unknown,
) {
  const shown = new Set<string>();
  const show = async () => {
    const task = findTask(context, key);
    const refusals = task ? await refusalsOf(context, key, task) : [];
    const lines = refusals
      .filter(({ text }) => !shown.has(text))
      .map(({ at, text }) => `${label}${new Date(at).toISOString().replace(/\.\d+/, "")} ${text}\n`);
    shown.clear();
    for (const { text } of refusals) shown.add(text);
    while (tail !== null && lines.length > 1 && lines.join("").length > tail) lines.shift();
    if (lines.length > 0 && tail !== 0) await onText(lines.join(""));
    tail = null;
  };
  const isLive = () => liveStates.includes(findTask(context, key)?.state ?? "none");
  return {
    show,
    async follow(signal: AbortSignal) {
      do await show();
      while (isLive() && (await sleep(refusalPollMs, true, { signal }).catch(() => false)));
    },
  };
}

function logNames({ name, recipe, state }: TaskRow, wanted: string | undefined): string[] {
  const services = recipe?.profile.services.map((service) => service.name) ?? [];
  if (wanted === undefined) return state === "error" || services.length === 0 ? [setupLog, ...services] : services;
  if (services.includes(wanted)) return [wanted];
  if (wanted === "setup") return [setupLog];
  if (wanted === networkLog) return [];
  throw unknownService(name, wanted, [...services, "setup", networkLog]);
}

class LineLabeller {
  readonly #label: string;
  #midLine = false;

  constructor(label: string) {
    this.#label = label;
  }

  label(text: string): string {
    if (!this.#label || !text) return text;
    const labelled = (this.#midLine ? "" : this.#label) + text.replace(/\n(?!$)/g, () => `\n${this.#label}`);
    this.#midLine = !text.endsWith("\n");
    return labelled;
  }

  finish(): string {
    return this.#midLine ? "\n" : "";
  }
}
