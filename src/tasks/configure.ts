import { limitsOn } from "../api/limits.ts";
import type { Profile } from "../profile/profile.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { configureSandbox } from "../services/environment.ts";
import type { Run } from "../services/run.ts";
import { workspaceOf } from "./contents.ts";
import type { TaskContext } from "./context.ts";
import type { HeldTask } from "./held-task.ts";
import { secretsFor } from "./secrets.ts";

/** Gives a task's sandbox its variables and secrets, read afresh, and returns what steps and services need. */
export async function configure(held: HeldTask, agent: AgentClient, profile: Profile): Promise<Run> {
  const { context, key, operation, row } = held;
  const previewUrls = previewUrlsOf(context, row.id, profile.previews);
  const source = () => workspaceOf(context, held.row).synced;
  const limits = limitsOn(context.limits, context.provider(key.project.provider).capabilities);
  const run = { agent, profile, limits, operation, source, previewUrls };

  const supplied = context.supplied.of(row.id);
  const missing = row.suppliedSecrets.filter((name) => !supplied.has(name));
  if (missing.length > 0) {
    operation.warn({
      code: "secrets_withheld",
      message: `Withheld ${missing.join(", ")}: values from the SDK are never stored, and the daemon has restarted. Pass them again.`,
    });
  }
  using granted = secretsFor(context, key.project, row, profile).delivery;
  // An app's profile is its template's, so there the caller's word is what allows a name.
  const alsoAllowed = key.project.template === null ? [] : [...supplied.keys()];
  await configureSandbox(run, granted.with(supplied, alsoAllowed));
  return run;
}

/** By name, for those that have an address. */
export const previewUrlsOf = ({ addresses }: TaskContext, taskId: string, previews: Profile["previews"]) =>
  new Map(
    previews.flatMap(({ name }) => {
      const address = addresses.of(taskId, name);
      return address ? [[name, address.url] as const] : [];
    }),
  );
