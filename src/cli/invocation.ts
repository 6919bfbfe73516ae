import { resolve } from "node:path";
import { hasCode } from "../api/errors.ts";
import type { Scope } from "../api/requests.ts";
import { Basefork, BaseforkError, type OperationOptions, type TaskHandle } from "../sdk/index.ts";
import { showProgress } from "./progress.ts";
import { paint, printable } from "./text.ts";

/** One run of the CLI: its global options, its client, and how it reports. Results go to stdout, all else to stderr. */
export class Invocation {
  /** The arguments before `--`, and those after it, if there is one. */
  readonly ownArguments: string[];
  readonly passedOn: string[] | undefined;
  /** Known before parsing, so that a usage error is JSON too. */
  readonly json: boolean;
  scope: Scope = {};
  /** Replaces the error's own exit code. */
  failureExitCode: number | undefined;
  #client: Promise<Basefork> | undefined;

  constructor(args: string[]) {
    const dashes = args.indexOf("--");
    this.ownArguments = dashes < 0 ? args : args.slice(0, dashes);
    this.passedOn = dashes < 0 ? undefined : args.slice(dashes + 1);
    this.json = this.ownArguments.includes("--json");
  }

  /** Whether there is a person to ask. */
  get interactive(): boolean {
    return !this.json && process.stdin.isTTY && process.stderr.isTTY;
  }

  client(): Promise<Basefork> {
    this.#client ??= Basefork.connect();
    return this.#client;
  }

  /** For a command that acts on this machine, where it would be taken to have acted on the daemon's. */
  refuseRemote(command: string): void {
    if (!process.env.BASEFORK_URL) return;
    throw new BaseforkError(
      "unsupported",
      `\`${command}\` acts on this machine, but BASEFORK_URL names a remote daemon.`,
      {
        hint: "Run it on the daemon's host, with BASEFORK_URL unset.",
      },
    );
  }

  async task(name: string | undefined): Promise<TaskHandle> {
    return (await (await this.client()).find(name, this.scope)).task;
  }

  /** For `[task] <argument>`: with one word, the task is this worktree's. */
  async taskAnd(first: string, second: string | undefined): Promise<[TaskHandle, string]> {
    return second === undefined ? [await this.task(undefined), first] : [await this.task(first), second];
  }

  /** For `[task] [argument]`: inside a task's worktree, one word that names no task is the argument. */
  async taskAndOptional(
    first: string | undefined,
    second: string | undefined,
  ): Promise<[TaskHandle, string | undefined]> {
    try {
      return [await this.task(first), second];
    } catch (error) {
      if (first === undefined || second !== undefined || !hasCode(error, "unknown_task")) throw error;
      const own = await (await this.client()).find(undefined, this.scope).catch(() => undefined);
      if (!own?.inWorktree) throw error;
      return [own.task, first];
    }
  }

  /** A path on the host, which `-C` applies to. */
  path(given: string): string {
    return resolve(this.scope.dir ?? ".", given);
  }

  /** Shows an operation's progress. The first Ctrl-C cancels it and waits for its rollback; a second only leaves. */
  async operate<T>(work: (options: Required<OperationOptions>) => Promise<T>): Promise<T> {
    using progress = showProgress(process.stderr);
    const interruption = new AbortController();
    const interrupt = () => interruption.abort();
    process.once("SIGINT", interrupt);
    try {
      return await work({ onProgress: progress.show, signal: interruption.signal });
    } finally {
      process.off("SIGINT", interrupt);
    }
  }

  async confirm(message: string, { byDefault = true } = {}): Promise<boolean> {
    const { confirm } = await import("@clack/prompts");
    const answer = await confirm({ message: printable(message), initialValue: byDefault, output: process.stderr });
    if (typeof answer === "boolean") return answer;
    throw new DOMException("Cancelled", "AbortError");
  }

  print<T>(result: T, asText: (result: T) => string): void {
    const text = this.json ? JSON.stringify(result, null, 2) : asText(result);
    if (text) process.stdout.write(`${text}\n`);
  }

  note(message: string): void {
    process.stderr.write(`${printable(message)}\n`);
  }

  fail(error: BaseforkError): void {
    process.exitCode = this.failureExitCode ?? error.exitCode;
    if (this.json) return void process.stdout.write(`${JSON.stringify({ error }, null, 2)}\n`);
    const label = paint(process.stderr, "red", `Error [${error.code}]`);
    const state = error.failedState ? ` (while ${error.failedState})` : "";
    process.stderr.write(`${label}${state}: ${printable(error.message)}\n\n${printable(error.hint)}\n`);
  }
}
