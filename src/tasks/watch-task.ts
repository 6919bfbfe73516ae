import type { ChangedFile } from "../api/changes.ts";
import { isRemote } from "../api/worktree.ts";
import type { Operation } from "../operations/operation.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { RawPath } from "../protocol/manifest.ts";
import { WatchLoop } from "../source/watch-loop.ts";
import { changedPaths, withPaths } from "../sync/workspace.ts";
import { workspaceOf } from "./contents.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { requireTask } from "./held-task.ts";
import { type HostSource, readHostSource, syncTask } from "./sync-task.ts";

/** What these files say decides which files are source. */
const steersListing = (path: RawPath) => /(^|\/)\.(gitignore|npmrc)$/.test(path);

/** Syncs the task after each change on the host, until the operation is cancelled. A conflict is a warning, and holds the rest back. */
export async function watchTask(
  context: TaskContext,
  key: TaskKey,
  { force }: { force?: boolean },
  operation: Operation,
  onSync: (files: ChangedFile[]) => void,
): Promise<never> {
  const { worktree, ref, name } = requireTask(context, key);
  let { source } = await readHostSource(context, key);
  if (ref !== null) {
    throw new BaseforkError("invalid_argument", `Task ${name} runs ${ref}, not the working files.`, {
      hint: "Leave out --watch.",
    });
  }
  if (isRemote(worktree)) {
    throw new BaseforkError("source_mismatch", `Task ${name} takes its source from ${worktree}.`, {
      hint: "Run the command there.",
    });
  }
  using loop = new WatchLoop(worktree as string, (warning) => operation.warn(warning));

  const syncedNow = () => workspaceOf(context, requireTask(context, key)).synced;
  const send = async (read: () => Promise<HostSource>) => {
    using _ = context.activity.begin(requireTask(context, key).id);
    onSync(await syncTask(context, key, operation, { force, read }));
  };

  const readAll = async () => {
    const host = await loop.look(() => readHostSource(context, key));
    source = host.source;
    return host;
  };
  const sendAll = async () => {
    const { synced, hostCommit } = requireTask(context, key);
    const host = await readAll();
    const workspace = workspaceOf(context, requireTask(context, key));
    const isInStep = !workspace.unconfirmed && changedPaths(workspace.synced, host.wanted).length === 0;
    if (isInStep && host.commit === hostCommit) return;
    // After another sync or a pull, what was read before it would undo it.
    await send(async () => (requireTask(context, key).synced === synced ? host : readAll()));
  };
  /** Edits to files that are already source need no listing, which in a large repository takes far longer than they do. */
  const sendEdits = async (paths: RawPath[]) => {
    const edited = await source.manifest(paths);
    if (edited.size < paths.length) return false;
    const before = syncedNow();
    if (paths.every((path) => before.get(path) === edited.get(path))) return true;
    await send(async () => {
      const current = syncedNow();
      if (current !== before) return readAll();
      return { source, wanted: withPaths(current, paths, edited), commit: requireTask(context, key).hostCommit };
    });
    return true;
  };

  loop.follow(source);
  await loop.attempt(() => send(readAll));
  if (loop.isHeldUp) onSync([]);
  for (;;) {
    const paths = await loop.next(operation.signal);
    await loop.attempt(async () => {
      const known = paths.filter((path) => source.paths.has(path));
      const isSent = !loop.isHeldUp && !paths.some(steersListing) && (await sendEdits(known));
      if (!isSent || known.length < paths.length || loop.isLookDue) await sendAll();
    });
  }
}
