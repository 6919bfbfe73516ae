import type { DiskUsage } from "../api/storage.ts";
import { templateScope } from "../bases/scope.ts";
import { providerNames } from "../providers/catalog.ts";
import type { TaskContext } from "../tasks/context.ts";
import { type Account, sharedAccount, taskAccount, templateAccount } from "../usage/accounts.ts";

/** What the functions of this folder work with. */
export interface StorageContext extends TaskContext {
  home: string;
  defaultProvider: string;
  templateNames(): string[];
}

export interface Owner {
  kind: DiskUsage["rows"][number]["kind"];
  account: Account | undefined;
  /** When it was made. */
  since: number;
}

/** The names that reports give an account. */
export const namesOf = (account: Account | undefined) => ({
  project: account?.project ?? null,
  template: account?.template ?? null,
  task: account?.task ?? null,
});

/** The providers that the store says hold something. */
export function providersInUse({ store }: TaskContext): string[] {
  const rows = [...store.projects.list(), ...store.checkpoints.list(), ...store.journal.list()];
  return [...new Set(rows.map(({ provider }) => provider))];
}

export function basesAccount({ store, templateNames }: StorageContext, scope: string): Account {
  const project = store.projects.get(scope);
  if (project) return sharedAccount("bases", project);
  const isItsOwn = (name: string) => providerNames.some((provider) => templateScope(name, provider) === scope);
  return templateAccount("bases", templateNames().find(isItsOwn) ?? null);
}

/** The owner of each sandbox, checkpoint and cache that the store knows of, by its id. Any other is an orphan. */
export function ownersOf(context: StorageContext): Map<string, Owner> {
  const { store, usage } = context;
  const owners = new Map<string, Owner>();
  for (const { id } of store.journal.list()) {
    const run = usage.meters.runOf(id);
    owners.set(id, { kind: run?.account.kind ?? "pending", account: run?.account, since: run?.since ?? 0 });
  }

  const projects = new Map(store.projects.list().map((project) => [project.id, project]));
  const accounts = new Map<string, Account | undefined>();
  for (const task of store.tasks.list()) {
    const project = projects.get(task.projectId);
    const account = project && taskAccount(project, task);
    accounts.set(task.id, account);
    if (task.sandboxId) owners.set(task.sandboxId, { kind: "task", account, since: task.createdAt });
  }
  for (const { id, taskId, createdAt } of store.taskCheckpoints.list()) {
    owners.set(id, { kind: "checkpoints", account: accounts.get(taskId), since: createdAt });
  }

  const ofScope = (scope: string) =>
    accounts.get(scope) ?? accounts.set(scope, basesAccount(context, scope)).get(scope);
  for (const { id, scope, createdAt } of store.checkpoints.list()) {
    owners.set(id, { kind: "bases", account: ofScope(scope), since: createdAt });
  }
  for (const { scope, startedAt } of store.bases.list().toReversed()) {
    owners.set(scope, { kind: "cache", account: ofScope(scope), since: startedAt });
  }
  return owners;
}
