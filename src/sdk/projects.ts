import type { ProjectInfo } from "../api/project.ts";
import type { RemoveRequest, Scope, Waiting } from "../api/requests.ts";
import type { Labels } from "../api/task.ts";
import { scoped } from "./scope.ts";
import type { OperationOptions, Transport } from "./transport.ts";

/** Repositories that Basefork has run, and apps. Each call takes a project's name, or a scope. */
export class Projects {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Every project, or those that have all of `labels`. */
  list({ labels }: { labels?: Labels } = {}): Promise<ProjectInfo[]> {
    return this.#transport.json("GET", "/v1/projects", { query: { labels } });
  }

  /** The project that a folder is in. Undefined outside a repository, and in one that Basefork has never run. */
  async at(dir = "."): Promise<ProjectInfo | undefined> {
    const [{ rootsOf }, projects] = await Promise.all([import("./remote/checkout.ts"), this.list()]);
    const roots = await rootsOf(dir, this.#transport.isRemote);
    return projects.find(({ root }) => root !== null && roots.includes(root));
  }

  /** Stops every task, and keeps every file. A command, a write or `up` starts a task again. */
  archive(project: string | Scope, options: Waiting & OperationOptions = {}): Promise<ProjectInfo> {
    return this.#change("archive", project, options);
  }

  /** Deletes its tasks, bases and grant. Without `force`, it is refused if a task holds changes that exist nowhere else. */
  remove(project: string | Scope, options: RemoveRequest & OperationOptions = {}): Promise<ProjectInfo> {
    return this.#change("remove", project, options);
  }

  async #change(
    verb: string,
    project: string | Scope,
    { onProgress, signal, ...request }: OperationOptions,
  ): Promise<ProjectInfo> {
    const scope = typeof project === "string" ? { project } : await scoped(this.#transport, project);
    return this.#transport.operate(`/v1/projects/${verb}`, { ...scope, ...request }, { onProgress, signal });
  }
}
