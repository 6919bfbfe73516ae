import type { DaemonInfo } from "../api/daemon.ts";
import type { DashboardLink, DashboardRequest } from "../api/dashboard.ts";
import type { Diagnosis } from "../api/doctor.ts";
import { hasCode } from "../api/errors.ts";
import type { PlanReport, ProfileProposal, StepLogs } from "../api/plan.ts";
import type { CreateRequest, PlanRequest, ProvisionRequest, Scope, UpRequest } from "../api/requests.ts";
import type { SpareInfo } from "../api/spares.ts";
import type { DiskUsage, GcReport, GcRequest } from "../api/storage.ts";
import type { Labels, TaskEvent, TaskInfo, TaskMatch } from "../api/task.ts";
import type { Reading, Statement, UsageQuery } from "../api/usage.ts";
import { LocalDaemon } from "./daemon.ts";
import { type Endpoint, localEndpoint, remoteEndpoint } from "./endpoint.ts";
import { followEvents } from "./events.ts";
import type { AgentSetup } from "./init.ts";
import { Operations } from "./operations.ts";
import { Projects } from "./projects.ts";
import { scoped, withSource } from "./scope.ts";
import { Secrets } from "./secrets.ts";
import { describedTask, type Task, TaskHandle } from "./task.ts";
import { Templates } from "./templates.ts";
import { Tokens } from "./tokens.ts";
import { type OperationOptions, Transport } from "./transport.ts";

export interface ConnectOptions {
  /** The local daemon's home: by default BASEFORK_HOME, or ~/.basefork. If it is given, BASEFORK_URL is ignored. */
  home?: string;
  /** A remote daemon, by default BASEFORK_URL. This client then reads the source, and sends it. */
  url?: string;
  /** By default BASEFORK_TOKEN. */
  token?: string;
  /** With false, a local daemon that isn't running is never started, and calls fail with `daemon_unreachable`. */
  start?: boolean;
  /** False for a server that calls on behalf of others: no checkout on this machine is then named, sent or pulled into. */
  checkouts?: boolean;
}

/**
 * A client of the daemon. Where a call takes `dir` and `project`, the default is the project of the working folder.
 *
 * @example
 * const basefork = await Basefork.connect();
 * const task = await basefork.up({ dir: ".", name: "fix-login" });
 * console.log(task.previews[0].url);
 */
export class Basefork {
  /** This machine's daemon, which a client of a remote one neither starts nor uses. */
  readonly daemon: LocalDaemon;
  /** Lists, archives and removes projects. */
  readonly projects: Projects;
  /** Adds and removes what apps start from. */
  readonly templates: Templates;
  /** Grants secrets, and stores managed sets. */
  readonly secrets: Secrets;
  /** Makes and revokes remote clients' tokens. */
  readonly tokens: Tokens;
  /** Follows and cancels work that is under way. */
  readonly operations: Operations;
  readonly #transport: Transport;

  private constructor(daemon: LocalDaemon, endpoint: Endpoint, checkouts: boolean) {
    this.daemon = daemon;
    this.#transport = new Transport(endpoint, checkouts);
    this.projects = new Projects(this.#transport);
    this.templates = new Templates(this.#transport);
    this.secrets = new Secrets(this.#transport);
    this.tokens = new Tokens(this.#transport);
    this.operations = new Operations(this.#transport);
  }

  /** With no `url`, starts the local daemon if need be. */
  static async connect({ home, start = true, checkouts = true, ...remote }: ConnectOptions = {}): Promise<Basefork> {
    const { url = home === undefined ? process.env.BASEFORK_URL : undefined, token = process.env.BASEFORK_TOKEN } =
      remote;
    const daemon = new LocalDaemon(home);
    if (url) return new Basefork(daemon, await remoteEndpoint(url, token), checkouts);
    if (start) await daemon.start();
    return new Basefork(daemon, localEndpoint(daemon, start), checkouts);
  }

  /** Whether the daemon is reached by its address, and so can't see this machine's files. */
  get isRemote(): boolean {
    return this.#transport.isRemote;
  }

  /** The daemon that this client talks to. */
  describeDaemon(): Promise<DaemonInfo> {
    return this.#transport.json("GET", "/v1/daemon");
  }

  /**
   * Brings a worktree's task up, and waits until it is healthy. A new task is a fork of the project's base, which is
   * provisioned first if need be. An existing one keeps its data, and is synced.
   */
  async up({ onProgress, signal, ...request }: UpRequest & OperationOptions = {}): Promise<Task> {
    const ref = request.ref ?? (this.isRemote ? await this.#refOf(request) : undefined);
    const located = await withSource(this.#transport, { ...request, ref }, { onProgress, signal });
    return this.#task(await this.#transport.operate("/v1/up", located, { onProgress, signal }));
  }

  /**
   * Makes an app from a template. If one of that name exists, it is started as it is.
   *
   * @example
   * const app = await basefork.create({ name: "bakery", labels: { owner: "ada" } });
   * console.log(app.previews[0].url);
   */
  async create({ onProgress, signal, ...request }: CreateRequest & OperationOptions): Promise<Task> {
    return this.#task(await this.#transport.operate("/v1/apps", request, { onProgress, signal }));
  }

  /** An existing task, as it is now. The name may be left out inside its worktree; an app's works from anywhere. */
  async get(name?: string, scope: Scope = {}): Promise<Task> {
    return (await this.find(name, scope)).task.status();
  }

  /** Like `get`, but asks nothing of the sandbox. `inWorktree` says whether `dir` is in the task's own worktree. */
  async find(name?: string, scope: Scope = {}): Promise<{ task: TaskHandle; inWorktree: boolean }> {
    const match = await this.#transport.json<TaskMatch>("GET", "/v1/lookup", {
      query: { ...(await scoped(this.#transport, scope)), name },
    });
    return { task: new TaskHandle(this.#transport, match), inWorktree: match.inWorktree };
  }

  /** The tasks of the project that `dir` or `project` gives. With neither, or from outside a project, every task. `labels` keeps those that have them all. */
  async list({ labels, dir, project }: Scope & { labels?: Labels } = {}): Promise<Task[]> {
    const query = { ...(dir && (await scoped(this.#transport, { dir }))), project, labels };
    const tasks = await this.#transport.json<TaskInfo[]>("GET", "/v1/tasks", { query });
    return tasks.map((info) => this.#task(info));
  }

  /** The forks that are started ahead of need: those that one project's next tasks can get, or all. */
  spares({ project }: Pick<Scope, "project"> = {}): Promise<SpareInfo[]> {
    return this.#transport.json("GET", "/v1/spares", { query: { project } });
  }

  /**
   * Every task's changes of state from now on, or one `project`'s, until the loop ends or the signal aborts.
   *
   * @example
   * for await (const { name, state } of basefork.events({ signal })) console.log(name, state);
   */
  events({ project, signal }: { project?: string; signal?: AbortSignal } = {}): AsyncIterable<TaskEvent> {
    return followEvents(this.#transport, { project }, signal);
  }

  /** What was detected, and which setup steps would run and why. It changes nothing. */
  async plan(scope: PlanRequest = {}): Promise<PlanReport> {
    return this.#transport.json("GET", "/v1/plan", { query: await withSource(this.#transport, scope) });
  }

  /** The end of what each setup step printed when it last ran, by id, with secrets masked. */
  async stepLogs(scope: Scope = {}): Promise<StepLogs> {
    return this.#transport.json("GET", "/v1/plan/logs", { query: await withSource(this.#transport, scope) });
  }

  /** Builds the base ahead of the first task. */
  async provision({ onProgress, signal, ...request }: ProvisionRequest & OperationOptions = {}): Promise<PlanReport> {
    const options = { onProgress, signal };
    return this.#transport.operate("/v1/provision", await withSource(this.#transport, request, options), options);
  }

  /** Writes the detected profile to `.basefork/sandbox.toml`. It never replaces one. */
  async init(scope: Scope = {}): Promise<ProfileProposal> {
    return (await import("./init.ts")).init(this.#transport, scope);
  }

  /**
   * Adds Basefork's instructions and MCP server to the files that coding agents read, and writes the profile if there is
   * none. It keeps what they hold, and changes nothing if one can't be parsed.
   */
  async initAgents(scope: Scope = {}): Promise<AgentSetup> {
    return (await import("./init.ts")).initAgents(this.#transport, this.projects, scope);
  }

  /** A link that signs one browser in to the dashboard, once, with this client's scope. */
  async dashboardLink(request: DashboardRequest = {}): Promise<DashboardLink> {
    return this.#transport.json("POST", "/v1/dashboard/links", { json: await scoped(this.#transport, request) });
  }

  /** A month's statement, by default this month's, up to now. A scoped token gets only its own usage. */
  usage({ month, project, labels }: UsageQuery = {}): Promise<Statement> {
    return this.#transport.json("GET", "/v1/usage", { query: { month, project, labels } });
  }

  /** The same usage as CSV, with a line for each task on each day. No cell is a formula. */
  async usageCsv({ month, project, labels }: UsageQuery = {}): Promise<string> {
    return (await this.#transport.bytes("GET", "/v1/usage.csv", { query: { month, project, labels } })).toString();
  }

  /** Each running task's current CPU and memory. No task is woken, and none counts as used. */
  readings(): Promise<Reading[]> {
    return this.#transport.json("GET", "/v1/readings");
  }

  /** The storage of the whole home, with shared layers counted once. */
  df(): Promise<DiskUsage> {
    return this.#transport.json("GET", "/v1/df");
  }

  /** Deletes automatic checkpoints older than seven days that hold no unpulled work, and the bases, caches and toolchains that nothing uses. */
  gc({ onProgress, signal, ...request }: GcRequest & OperationOptions = {}): Promise<GcReport> {
    return this.#transport.operate("/v1/gc", request, { onProgress, signal });
  }

  /** Tries what sandboxes need from one provider, or from the default one and those of every project. `fix` first installs the tools that belong in the home. */
  doctor({ fix = false, provider }: { fix?: boolean; provider?: string } = {}): Promise<Diagnosis> {
    return this.#transport.json(fix ? "POST" : "GET", "/v1/doctor", { query: { provider } });
  }

  /** Closes this client's connections. A program ends without it too. */
  close(): void {
    this.#transport.close();
  }

  /** `using` closes it. */
  [Symbol.dispose](): void {
    this.close();
  }

  /** A task that was made with a ref follows it, so that is what `up` must send. */
  async #refOf({ name, dir, project }: UpRequest): Promise<string | undefined> {
    const scope = await scoped(this.#transport, { dir, project } as Scope);
    const query = { ...scope, name: name ?? scope.checkout?.branch };
    const match = await this.#transport.json<TaskMatch>("GET", "/v1/lookup", { query }).catch((error) => {
      if (!hasCode(error, "unknown_task", "not_a_repository", "invalid_argument")) throw error;
    });
    return match?.ref ?? undefined;
  }

  #task(info: TaskInfo): Task {
    return describedTask(this.#transport, info);
  }
}
