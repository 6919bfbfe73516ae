import { listNames } from "../../api/wording.ts";
import type { Operation } from "../../operations/operation.ts";
import { BaseforkError, hasCode } from "../../protocol/errors.ts";
import type { Manifest, RawPath } from "../../protocol/manifest.ts";
import type { AgentClient } from "../../sandbox/agent-client.ts";
import { runCommand } from "../../sandbox/commands.ts";
import type { TaskCheckpointRow } from "../../store/rows.ts";
import { unsavedWork } from "../../sync/workspace.ts";
import { savedOf, workspaceOf } from "../contents.ts";
import type { HeldTask } from "../held-task.ts";
import { boot, freeze, whileUp } from "../machine.ts";
import { maskedPaths } from "../secrets.ts";
import { survey } from "./work.ts";

const inOwnGit = " in the task's own Git repository";

interface Unsaved {
  names: string[];
  /** Unset if they are in the task's own files. */
  checkpoint?: string;
}

/**
 * Throws `unpulled_changes` if the task's source, or a checkpoint that it has left behind, has changes that were never
 * pulled or exported, or can't be checked. A paused task is thawed for the check, and frozen again if it is refused.
 */
export async function assertNothingToLose(held: HeldTask): Promise<void> {
  const { row } = held;
  if (row.sandboxId === null) return;
  const refuse = async (message: string, { cause, checkpoint, names }: Partial<Unsaved> & { cause?: unknown }) => {
    if (row.state === "paused" && held.row.state === "running") await freeze(held);
    const first = checkpoint === undefined ? "" : "After `basefork restore` to it, ";
    const save = row.worktree === null ? "`basefork export` saves them as a zip" : "`basefork pull` brings them home";
    const git = `basefork exec ${row.name} --no-sync -- git`;
    const gather = names?.some((name) => name.endsWith(inOwnGit))
      ? `\`${git} merge NAME\` puts a branch or tag into the working files, and \`${git} stash pop\` a stash. Then `
      : "";
    const hint = `${first}${gather}${save}. --force deletes them.`;
    throw new BaseforkError("unpulled_changes", message, { hint, cause });
  };
  const found = await whileUp(held, (agent) => findUnsaved(held, agent)).catch((cause) => {
    const error = BaseforkError.from(cause);
    if (hasCode(error, "cancelled", "lease_lost")) throw error;
    return refuse(`Task ${row.name} could not be checked for changes. ${error.message}`, { cause });
  });
  if (!found) return;
  const holder = found.checkpoint === undefined ? "Task" : `Checkpoint ${found.checkpoint} of task`;
  await refuse(`${holder} ${row.name} has changes that exist nowhere else: ${listNames(found.names)}`, found);
}

async function findUnsaved(held: HeldTask, agent: AgentClient): Promise<Unsaved | undefined> {
  const { context, operation, row } = held;
  const underWay = () => context.connections.get(row.sandboxId)?.borrowers ?? 0;
  const before = underWay();
  const { files, work } = await survey(context, row, agent, operation.signal);
  const names = await namesOf(held, agent, unsavedWork(work, files, savedOf(context, row)));
  const found = names.length > 0 ? { names } : await findLeftBehind(held, files);
  // A call that ended meanwhile may have written where the survey had already looked.
  return !found && underWay() < before ? findUnsaved(held, agent) : found;
}

/** Along one way each checkpoint is only a draft of the next, so the last that still exists speaks for them all. */
function lastOfEachWayLeft({ context, row }: HeldTask): TaskCheckpointRow[] {
  const left = context.store.taskCheckpoints.list({ taskId: row.id }).filter((it) => it.leftBehind);
  return [...new Map(left.map((it) => [it.leftBehind?.tip, it])).values()];
}

async function findLeftBehind(held: HeldTask, current: Manifest): Promise<Unsaved | undefined> {
  for (const checkpoint of lastOfEachWayLeft(held).reverse()) {
    const names = await unsavedIn(held, checkpoint, current);
    if (names.length > 0) return { names, checkpoint: checkpoint.name };
  }
  return undefined;
}

/** Why deleting this checkpoint could lose work, as a sentence's end. Undefined if it can't. The task is not woken. */
export async function reasonToKeep(held: HeldTask, checkpoint: TaskCheckpointRow): Promise<string | undefined> {
  if (!lastOfEachWayLeft(held).some(({ id }) => id === checkpoint.id)) return undefined;
  try {
    const names = await unsavedIn(held, checkpoint, workspaceOf(held.context, held.row).synced);
    return names.length > 0 ? `has changes that were never pulled or exported: ${listNames(names)}.` : undefined;
  } catch (cause) {
    const error = BaseforkError.from(cause);
    if (hasCode(error, "cancelled", "lease_lost")) throw error;
    return `could not be checked for changes. ${error.message}`;
  }
}

/** Looks in a sandbox made for the purpose, with no service and no secret. `current` is the task's own source. */
async function unsavedIn(held: HeldTask, checkpoint: TaskCheckpointRow, current: Manifest): Promise<string[]> {
  const { context, operation, provider, row } = held;
  const sandboxId = await provider.create({ checkpoint: checkpoint.id });
  try {
    const { agent } = await boot(held, sandboxId, checkpoint.recipe.profile);
    const { synced, generated } = checkpoint;
    const { files, work } = await survey(context, { ...row, synced, generated }, agent, operation.signal);
    const gone = work.filter((path) => files.get(path) !== current.get(path));
    const unsavedThen = unsavedWork(gone, files, new Map(checkpoint.leftBehind?.saved));
    return await namesOf(held, agent, unsavedWork(unsavedThen, files, savedOf(context, row)));
  } finally {
    context.connections.close(sandboxId);
    await provider.discard("sandbox", sandboxId);
  }
}

async function namesOf({ context, key, operation, row }: HeldTask, agent: AgentClient, paths: RawPath[]) {
  return [...maskedPaths(context, key.project, row, paths), ...(await sideBranches(agent, operation))];
}

/** The stash, and the branches and tags in the sandbox's own repository with commits that the checked-out one lacks. */
async function sideBranches(agent: AgentClient, { signal }: Operation): Promise<string[]> {
  // A commit with no parent is a snapshot of the source. The * looks through an annotated tag.
  const format = "--format=%(if)%(parent)%(*parent)%(then)%(refname:short)%(end)";
  const command = ["git", "for-each-ref", "--no-merged=HEAD", format, "refs/heads", "refs/tags", "refs/stash"];
  const { stdout } = await runCommand(agent, { command, timeoutMs: 60_000 }, 10_000, { signal });
  return stdout.split("\n").flatMap((name) => (name ? name + inOwnGit : []));
}
