import { type Watchers, watcherLagMs } from "../../protocol/calls.ts";
import { stopService } from "../services/supervisor.ts";
import { type DevServer, findDevServers } from "./dev-server.ts";
import { changesRoutes, confirmNext, nextSentinel } from "./next.ts";
import { takeStandingSentinel } from "./priming.ts";
import { type Changes, needsRestart } from "./restart-rules.ts";
import { confirmVite, noteViteChange, viteSentinel } from "./vite.ts";

const compileMs = 60_000;

export const noChanges: Changes = { added: [], modified: [], removed: [] };
/** The last changes that nobody waited for. */
let unconfirmed = { changes: noChanges, until: 0 };

/**
 * Call it right after changing the source. On return, each of these services has seen the changes, or has been stopped
 * for its owner to start again. Without `confirm`, one that will see them by itself isn't waited for.
 */
export async function catchUp({ services, confirm }: Watchers, latest: Changes): Promise<void> {
  const changedAt = performance.now();
  const earlier = changedAt < unconfirmed.until ? unconfirmed.changes : noChanges;
  const both = (kind: keyof Changes) => [...new Set([...earlier[kind], ...latest[kind]])];
  const changes = { added: both("added"), modified: both("modified"), removed: both("removed") };
  unconfirmed = { changes, until: confirm ? 0 : changedAt + watcherLagMs };
  await Promise.all(
    services.map(async (name) => {
      const servers = findDevServers(name);
      const check = async (server: DevServer) =>
        !needsRestart(server.root, latest) && (!confirm || (await hasCaughtUp(server, changes, changedAt)));
      const verdicts = await Promise.all(servers?.map((server) => check(server).catch(() => false)) ?? [!confirm]);
      if (verdicts.includes(false)) await stopService({ name });
    }),
  );
  if (!confirm) noteViteChange();
}

export async function hasCaughtUp(server: DevServer, changes: Changes, changedAt: number): Promise<boolean> {
  const signal = AbortSignal.timeout(compileMs);
  const isNext = server.framework === "next";
  const standing = isNext && changesRoutes(changes) ? undefined : takeStandingSentinel(server);
  const sentinel = standing ?? (isNext ? nextSentinel(server) : await viteSentinel(server, signal));
  if (!sentinel) return false;
  sentinel.keep();
  try {
    return await (isNext
      ? confirmNext(server, sentinel, signal)
      : confirmVite(server, sentinel, changes, changedAt, signal));
  } finally {
    sentinel.retire();
  }
}
