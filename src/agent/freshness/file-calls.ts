import { watcherLagMs } from "../../protocol/calls.ts";
import { layout } from "../../protocol/layout.ts";
import { displayPath, type RawPath } from "../../protocol/manifest.ts";
import { commit } from "../workspace/commit.ts";
import { WorkspaceTree } from "../workspace/tree.ts";
import { hasCaughtUp } from "./catch-up.ts";
import { findDevServers } from "./dev-server.ts";
import type { Changes } from "./restart-rules.ts";
import { noteViteChange } from "./vite.ts";

/* A file call returns at once. It is the next request for a page that waits for the dev servers. */

let recent: { changes: Changes; until: number } | undefined;
let caughtUp: Promise<unknown> = Promise.resolve();
/** Beyond this, writes that never pause only take memory. */
const mostNoted = 10_000;

const pending = () => (recent && performance.now() < recent.until ? recent.changes : undefined);

export function noteChange(kind: keyof Changes, path: RawPath): void {
  const changes = pending() ?? { added: [], modified: [], removed: [] };
  if (changes[kind].length < mostNoted) changes[kind].push(`${layout.workspace}/${displayPath(path)}`);
  recent = { changes, until: performance.now() + watcherLagMs };
}

/** `commit`, for the writes of a file call. */
export const commitNoted: typeof commit = (changes, lastCheck) => {
  const tree = new WorkspaceTree();
  const existed = changes.map(({ path }) => tree.stat(path) !== undefined);
  commit(changes, lastCheck);
  for (const [index, { path }] of changes.entries()) noteChange(existed[index] ? "modified" : "added", path);
};

/** Resolves once these services' dev servers have seen every file call so far, as far as that can be shown. */
export function awaitFileCalls(services: string[]): Promise<unknown> {
  const changes = pending();
  recent = undefined;
  if (!changes) return caughtUp;
  caughtUp = caughtUp.then(() => {
    // Two of the calls may have come so close together that Vite dropped the second.
    noteViteChange();
    const catchUp = async (name: string) =>
      Promise.allSettled((findDevServers(name) ?? []).map((it) => hasCaughtUp(it, changes, performance.now())));
    return Promise.allSettled(services.map(catchUp));
  });
  return caughtUp;
}
