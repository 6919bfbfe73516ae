import type { Warning } from "../api/warning.ts";
import type { Profile } from "../profile/profile.ts";
import { displayPath, type RawPath } from "../protocol/manifest.ts";
import { Masker } from "../protocol/masker.ts";
import { Delivery } from "../secrets/delivery.ts";
import type { Binding, ProjectRow, TaskRow } from "../store/rows.ts";
import { sandboxOf } from "./contents.ts";
import type { TaskContext } from "./context.ts";

/** The granted values, read afresh; none for a ref that wasn't trusted with them. */
export function secretsFor(context: TaskContext, project: ProjectRow, binding: Omit<Binding, "ref">, profile: Profile) {
  if (binding.withGrant) return context.grants.resolve({ project, worktree: binding.worktree, profile });
  const message = "A task made with --ref gets no secrets. If you trust its code, add --grant.";
  const warnings: Warning[] = profile.secrets.allow.length > 0 ? [{ code: "secrets_withheld", message }] : [];
  return { delivery: new Delivery([], profile.secrets.allow), warnings };
}

/** The values that must not leave a task in a file, by name: those that are granted, and those that the SDK passed. */
export function secretsOf(context: TaskContext, project: ProjectRow, task: TaskRow): Map<string, string> {
  const { profile } = sandboxOf(task).contents.recipe;
  const supplied = [...context.supplied.of(task.id)].map(([name, value]) => [name, value.reveal()] as const);
  return new Map([...context.grants.guarded({ project, worktree: task.worktree, profile }), ...supplied]);
}

/** Paths from a task's sandbox, as a message may name them. */
export function maskedPaths(context: TaskContext, project: ProjectRow, task: TaskRow, paths: RawPath[]): string[] {
  const masker = new Masker(paths.length > 0 ? [...secretsOf(context, project, task).values()] : []);
  return paths.map((path) => masker.mask(displayPath(path)));
}
