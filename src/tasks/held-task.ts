import { hasLabels, type Labels } from "../api/task.ts";
import { listNames } from "../api/wording.ts";
import { FencedProvider } from "../operations/fenced-provider.ts";
import type { Lease } from "../operations/leases.ts";
import { Operation } from "../operations/operation.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { Manifest } from "../protocol/manifest.ts";
import type { Health } from "../services/await-previews.ts";
import type { TaskRow } from "../store/rows.ts";
import { saveWorkspace, type Workspace } from "../sync/workspace.ts";
import { type Account, taskAccount } from "../usage/accounts.ts";
import type { Connection } from "./connections.ts";
import type { TaskContext, TaskKey } from "./context.ts";

export const taskResource = ({ project, name }: TaskKey) => `task:${project.id}/${name}`;

/** Held beside it while a task is made from another, so that recovery can tell. */
export const forkResource = (key: TaskKey) => `fork:${taskResource(key)}`;

export const isOwned = ({ store }: Pick<TaskContext, "store">, owner: Labels | undefined, task: TaskRow) =>
  !owner || hasLabels({ ...store.projects.get(task.projectId)?.labels, ...task.labels }, owner);

/** The owner is checked at every look, since another may have taken the name while an operation waited its turn. */
export function findTask(context: TaskContext, { project, name, owner }: TaskKey): TaskRow | undefined {
  const task = context.store.tasks.find({ projectId: project.id, name });
  if (!task || isOwned(context, owner, task)) return task;
  throw new BaseforkError("forbidden", `The name ${name} is another owner's.`, { hint: "Choose another name." });
}

export function requireTask(context: TaskContext, key: TaskKey): TaskRow {
  const task = findTask(context, key);
  if (task) return task;
  const names = context.store.tasks
    .list({ projectId: key.project.id })
    .flatMap((other) => (isOwned(context, key.owner, other) ? other.name : []));
  throw new BaseforkError("unknown_task", `Project ${key.project.name} has no task named ${key.name}.`, {
    hint: names.length > 0 ? `Its tasks: ${listNames(names)}.` : "`basefork up` makes one.",
  });
}

/** Runs `work` once no other lifecycle operation has the task. */
export function holdTask<T>(
  context: TaskContext,
  key: TaskKey,
  operation: Operation,
  work: (held: HeldTask) => Promise<T>,
) {
  return context.leases.hold(taskResource(key), `Task ${key.name}`, operation, (lease) =>
    work(new HeldTask(context, key, operation, lease)),
  );
}

/** For the daemon's own upkeep, which never waits its turn: undefined if the task is busy. */
export async function holdIfFree<T>(
  context: TaskContext,
  key: TaskKey,
  title: string,
  work: (held: HeldTask) => Promise<T>,
): Promise<T | undefined> {
  return context.leases.holder(taskResource(key)) ? undefined : holdTask(context, key, new Operation(title), work);
}

/** A task, for the operation that holds its lease. Every change to a task's row or sandbox goes through one. */
export class HeldTask {
  readonly context: TaskContext;
  readonly key: TaskKey;
  readonly operation: Operation;
  readonly lease: Lease;
  readonly provider: FencedProvider;
  /** What this operation found when it waited for the previews. */
  health: Health | undefined;

  constructor(context: TaskContext, key: TaskKey, operation: Operation, lease: Lease) {
    this.context = context;
    this.key = key;
    this.operation = operation;
    this.lease = lease;
    this.provider = new FencedProvider(context.provider(key.project.provider), context.store, lease, {
      meters: context.usage.meters,
      account: () => this.account,
    });
  }

  /** The row as it is now. Throws `unknown_task` if there is none. */
  get row(): TaskRow {
    return requireTask(this.context, this.key);
  }

  get account(): Account {
    return this.accountWith({});
  }

  /** Whose usage the task's is, or will be once it is stored with these labels too. */
  accountWith(labels: Labels | undefined): Account {
    const { project, name } = this.key;
    const stored = this.context.store.projects.get(project.id) ?? project;
    return taskAccount(stored, { name, labels: { ...findTask(this.context, this.key)?.labels, ...labels } });
  }

  /** The line to one of its sandboxes, which is opened if need be. */
  connect(sandboxId: string): Connection {
    return this.context.connections.open(this.context.provider(this.key.project.provider), sandboxId);
  }

  update(changes: Partial<TaskRow>): void {
    const { store, events } = this.context;
    const before = this.row;
    const { recipe, state } = changes;
    const expires = recipe ? Object.values(recipe.profile.lifecycle).some((ms) => ms !== undefined) : undefined;
    this.lease.write(() => {
      store.tasks.update(before.id, { ...changes, expires });
      const replaced = (["synced", "generated", "saved"] as const).filter((key) => changes[key] !== undefined);
      store.manifests.release(...replaced.map((key) => before[key]));
    });
    if (state !== undefined && state !== before.state) events.emit(this.key, state);
  }

  recordWorkspace(workspace: Workspace, also: Partial<TaskRow> = {}): void {
    this.lease.write(() => this.update({ ...saveWorkspace(this.context.store.manifests, workspace), ...also }));
  }

  /** Remembers work that now exists outside the sandbox too, and returns its digest. */
  recordSaved(work: Manifest): string {
    return this.lease.write(() => {
      const saved = this.context.store.manifests.put(work);
      this.update({ saved });
      return saved;
    });
  }
}
