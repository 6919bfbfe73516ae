import type { DiffResult, PublishRequest, PullRequest, PullResult, SyncResult } from "../api/changes.ts";
import type { CommandOutcome, CommandResult } from "../api/command.ts";
import { hasCode } from "../api/errors.ts";
import type { PreviewRequest, PreviewResponse } from "../api/previews.ts";
import type { RemoveRequest, SyncRequest, Waiting } from "../api/requests.ts";
import type { CheckpointInfo, TaskEvent, TaskInfo, TaskMatch } from "../api/task.ts";
import type { LinkRequest, PreviewLink } from "../api/tokens.ts";
import { isRemote } from "../api/worktree.ts";
import { frameJson } from "../protocol/frames.ts";
import { type Command, type CommandOptions, runCommand, type StreamOptions } from "./commands.ts";
import { followEvents } from "./events.ts";
import { Files } from "./files.ts";
import type { Forwarding, ForwardOptions } from "./forward.ts";
import { saveFile, saveSite } from "./saving.ts";
import { Terminal, type TerminalOptions } from "./terminal.ts";
import type { OperationOptions, Transport } from "./transport.ts";
import { decodeText, pathOfTask } from "./wire.ts";

interface LogOptions {
  /** A service, `setup` for the steps that ran in the task, or `network` for refusals. By default the services and those. */
  service?: string;
  /** How many characters from the end of each log. By default 6,000. */
  tail?: number | "all";
  /** Cancels the call. */
  signal?: AbortSignal;
}

type Change = Waiting & OperationOptions;

/** Acts on one task, by its name. */
export class TaskHandle {
  /** Its project's name. */
  readonly project: string;
  /** Its name within the project. */
  readonly name: string;
  readonly #transport: Transport;
  readonly #path: string;
  readonly #source: Pick<TaskMatch, "worktree" | "ref">;

  /** @internal */
  constructor(transport: Transport, { project, name, worktree, ref }: Omit<TaskMatch, "inWorktree">) {
    this.#source = { worktree, ref };
    this.name = name;
    this.project = project;
    this.#transport = transport;
    this.#path = pathOfTask(project, name);
  }

  /** Reads and changes its files. */
  get files(): Files {
    return new Files(this.#transport, this.#path);
  }

  /** The task as it is now. Its previews are requested, to say whether they are healthy. */
  async status(): Promise<Task> {
    return this.described(await this.#transport.json("GET", this.#path));
  }

  /**
   * Runs a command, and starts the task first if it is stopped. A non-zero exit code is a result, not an error. Of long
   * output, the head and the tail are kept.
   *
   * @example
   * const { stdout, exitCode } = await task.exec("npm test", { timeoutMs: 60_000 });
   */
  async exec(command: Command, options: CommandOptions = {}): Promise<CommandResult> {
    if (options.sync) await (await this.#checkout())?.send(options);
    return runCommand(this.#transport, this.#path, command, { ...options, collect: true });
  }

  /**
   * Like `exec`, but hands over every byte as it comes.
   *
   * @example
   * await task.stream(["npm", "run", "build"], { onStdout: (bytes) => process.stdout.write(bytes) });
   */
  async stream(command: Command, options: StreamOptions = {}): Promise<CommandOutcome> {
    if (options.sync) await (await this.#checkout())?.send(options);
    return runCommand(this.#transport, this.#path, command, { ...options, collect: false });
  }

  /**
   * Opens a shell, or `command`, on a terminal. It starts the task first if it is stopped.
   *
   * @example
   * await using terminal = await task.terminal({ columns: 80, rows: 24 });
   * await terminal.write("ls; exit\r");
   * for await (const bytes of terminal.output) process.stdout.write(bytes);
   */
  async terminal(options: TerminalOptions): Promise<Terminal> {
    if (options.sync) await (await this.#checkout())?.send(options);
    return Terminal.open(this.#transport, this.#path, options);
  }

  /** A preview's addresses, with a key that expires if previews are private. They work in an iframe. */
  link(request: LinkRequest = {}): Promise<PreviewLink> {
    return this.#transport.json("POST", `${this.#path}/links`, { json: request });
  }

  /**
   * Makes one request to a preview's server, and follows no redirect. The answer is masked, then cut as a page of text is.
   *
   * @example
   * const { status, text } = await task.fetch("/api/items");
   */
  fetch(
    path = "/",
    { signal, ...json }: Omit<PreviewRequest, "path"> & { signal?: AbortSignal } = {},
  ): Promise<PreviewResponse> {
    return this.#transport.json("POST", `${this.#path}/fetch`, { json: { ...json, path }, signal });
  }

  /**
   * Listens on this machine, and carries each connection to a TCP port in the task, which it starts if it is stopped.
   *
   * @example
   * using database = await task.forward(5432, { localPort: 0 });
   * await migrate(`postgres://127.0.0.1:${database.localPort}/app`);
   */
  async forward(port: number, options: ForwardOptions = {}): Promise<Forwarding> {
    return (await import("./forward.ts")).forward(this.#transport, this.#path, port, options);
  }

  /** The end of the logs, in any state, with secrets masked. */
  async logs({ signal, ...query }: LogOptions = {}): Promise<string> {
    return (await this.#transport.bytes("GET", `${this.#path}/logs`, { query, signal })).toString();
  }

  /** The end of the logs, then what is added to them, until the task stops or the loop ends. */
  followLogs({ signal, ...query }: LogOptions = {}): AsyncIterable<string> {
    return decodeText(
      this.#transport.stream("GET", `${this.#path}/logs`, { query: { ...query, follow: true }, signal }),
    );
  }

  /** Its changes of state from now on, until the loop ends or the signal aborts. */
  events({ signal }: { signal?: AbortSignal } = {}): AsyncIterable<TaskEvent> {
    return followEvents(this.#transport, { project: this.project, name: this.name }, signal);
  }

  /** Sends what changed in its worktree, and restarts the services that don't reload. A file changed on both sides is a `conflict`. */
  async sync(options: SyncRequest & OperationOptions = {}): Promise<SyncResult> {
    await (await this.#checkout())?.send(options);
    return this.#operate("sync", options);
  }

  /** Syncs now, and after each change on the host, until the loop ends or the signal aborts. A conflict is a warning. */
  async *watch({
    force,
    onProgress,
    signal,
  }: Pick<SyncRequest, "force"> & OperationOptions = {}): AsyncGenerator<SyncResult> {
    try {
      const checkout = this.#source.ref === null ? await this.#checkout() : undefined;
      const sync = (): Promise<SyncResult> => this.#operate("sync", { force, onProgress, signal });
      if (checkout) return yield* checkout.watch(sync, { onProgress, signal });
      for await (const frame of this.#transport.frames(
        `${this.#path}/sync/watch`,
        { json: { force }, signal },
        onProgress,
      )) {
        yield frameJson(frame) as SyncResult;
      }
    } catch (error) {
      if (!signal?.aborted) throw error;
    }
  }

  /** What was done in its source since that was sent. */
  diff({ signal }: { signal?: AbortSignal } = {}): Promise<DiffResult> {
    return this.#transport.json("GET", `${this.#path}/diff`, { signal });
  }

  /**
   * Commits the changes that `diff` shows on the branch `basefork/NAME`, or with `worktree` writes them into the working files.
   *
   * @example
   * const { branch, files } = await task.pull();
   */
  async pull({ onProgress, signal, ...request }: PullRequest & OperationOptions = {}): Promise<PullResult> {
    const options = { onProgress, signal };
    return (
      (await this.#checkout())?.pull(this.#path, request, options) ?? this.#operate("pull", { ...request, ...options })
    );
  }

  /** Writes its source to a zip, with no top folder. Once the file is whole, its changes count as saved. */
  async export(file: string, { signal }: { signal?: AbortSignal } = {}): Promise<{ path: string; bytes: number }> {
    const { zip, confirm } = this.#export(signal);
    const saved = await saveFile(file, zip);
    await confirm();
    return saved;
  }

  /** The same zip, to be sent on. Its changes count as saved once the loop has run to its end. */
  async *exportStream({ signal }: { signal?: AbortSignal } = {}): AsyncIterable<Buffer> {
    const { zip, confirm } = this.#export(signal);
    yield* zip;
    await confirm();
  }

  /** Builds a static site into `dir`, which must be new, empty or an earlier site, whose files it replaces. Nothing is left in the workspace. */
  publish(
    dir: string,
    { onProgress, signal, ...json }: PublishRequest & OperationOptions = {},
  ): Promise<{ path: string; files: number }> {
    return saveSite(dir, this.#transport.frames(`${this.#path}/publish`, { json, signal }, onProgress));
  }

  /**
   * Saves its files and data as they are at this instant. It goes on running.
   *
   * @example
   * const saved = await task.checkpoint("before-migration");
   * const { exitCode } = await task.exec("npm run migrate");
   * if (exitCode !== 0) await task.restore(saved);
   */
  checkpoint(name?: string, options: Change = {}): Promise<CheckpointInfo> {
    return this.#operate("checkpoints", { name, ...options });
  }

  /** Its checkpoints, oldest first. */
  checkpoints(): Promise<CheckpointInfo[]> {
    return this.#transport.json("GET", `${this.#path}/checkpoints`);
  }

  /** Takes it back to a checkpoint, and waits until it is healthy. What it held is saved first. */
  restore(checkpoint: string | CheckpointInfo, options: Change = {}): Promise<Task> {
    return this.#change("restore", { name: typeof checkpoint === "string" ? checkpoint : checkpoint.name, ...options });
  }

  /** Makes it a new fork of its base, with the host's source. What it held is saved first. `resume` continues an interrupted base. */
  async reset(options: Change & { resume?: boolean } = {}): Promise<Task> {
    await (await this.#checkout())?.send(options, { ifHere: true });
    return this.#change("reset", options);
  }

  /**
   * A new, running task with all that this one holds at this instant, or held at the checkpoint `from`.
   *
   * @example
   * await using trial = await task.fork("trial");
   * console.log((await trial.exec("npm test")).exitCode);
   */
  async fork(name: string, options: Change & { from?: string } = {}): Promise<Task> {
    return describedTask(this.#transport, await this.#operate("fork", { name, ...options }));
  }

  /** Starts it with the files that it has, and waits until it is healthy. */
  start(options: Change = {}): Promise<Task> {
    return this.#change("start", options);
  }

  /** Restarts one service, or all of them, and waits until it is healthy. */
  restart(service?: string, options: Change = {}): Promise<Task> {
    return this.#change("restart", { service, ...options });
  }

  /** Freezes it until a request, a command or a file call wakes it. */
  pause(options: Change = {}): Promise<Task> {
    return this.#change("pause", options);
  }

  /** Ends its processes. Its files and addresses stay. */
  stop(options: Change = {}): Promise<Task> {
    return this.#change("stop", options);
  }

  /** Deletes it. Without `force`, a task with source changes that exist nowhere else is refused (`unpulled_changes`). */
  async remove(options: RemoveRequest & OperationOptions = {}): Promise<void> {
    await this.#operate("remove", options);
  }

  /** `await using` removes the task, or only stops it if that would lose changes to its source. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.remove().catch(async (error) => {
      if (hasCode(error, "unpulled_changes")) await this.stop();
      else if (!hasCode(error, "unknown_task", "unknown_project")) throw error;
    });
  }

  /** @internal */
  described(info: TaskInfo): Task {
    return Object.assign(this, info);
  }

  /** Undefined unless the task's source is uploaded from a client's checkout. */
  async #checkout() {
    const { worktree, ref } = this.#source;
    if (!isRemote(worktree) || !this.#transport.hasCheckouts) return undefined;
    const { BoundCheckout } = await import("./remote/bound-checkout.ts");
    return new BoundCheckout(this.#transport, { project: this.project, name: this.name, worktree, ref });
  }

  #export(signal: AbortSignal | undefined) {
    const receipt = crypto.randomUUID();
    const confirm = () =>
      this.#transport.json("POST", `${this.#path}/export/confirm`, { json: { receipt }, signal }).catch((error) => {
        // The zip is good all the same, and `remove` errs on the safe side.
        if (!hasCode(error, "not_found", "unknown_project")) throw error;
      });
    return { zip: this.#transport.stream("GET", `${this.#path}/export`, { query: { receipt }, signal }), confirm };
  }

  async #change<Request extends Change>(verb: string, request: Request): Promise<Task> {
    return this.described(await this.#operate(verb, request));
  }

  #operate<Result, Request extends Change>(verb: string, { onProgress, signal, ...json }: Request): Promise<Result> {
    return this.#transport.operate(`${this.#path}/${verb}`, json, { onProgress, signal });
  }
}

/** A handle, with the task as the last call that returned it described it. It serialises as just that description. */
export type Task = TaskHandle & Readonly<TaskInfo>;

export const describedTask = (transport: Transport, info: TaskInfo): Task =>
  new TaskHandle(transport, info).described(info);
