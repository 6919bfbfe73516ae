import type { Scope } from "../api/requests.ts";
import type { Basefork } from "../sdk/index.ts";

export interface TaskName {
  task: string;
  project?: string;
}

/** One caller's client, and the folder or project that its calls mean by default. */
export class Session {
  readonly basefork: Basefork;
  readonly #scope: Scope;

  constructor(basefork: Basefork, scope: Scope) {
    this.basefork = basefork;
    this.#scope = scope;
  }

  scope(project = this.#scope.project): Scope {
    return { ...this.#scope, project };
  }

  /** The task that the name means now: anyone may have removed, made or rebound one since the last call. */
  find({ task, project }: TaskName) {
    return this.basefork.find(task, this.scope(project));
  }
}
