import { utimesSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { unlessGone } from "../../protocol/walk.ts";
import { ask, type DevServer } from "./dev-server.ts";
import type { Changes } from "./restart-rules.ts";
import { newSentinelName, Sentinel } from "./sentinel.ts";

/** Vite's watcher drops a file's second change within 50 ms, and holds a removal back for 100 ms. */
const watcher = { deafMs: 70, removalMs: 200 };
const tries = 15;
const mostModules = 1000;
let lastChangeAt = Number.NEGATIVE_INFINITY;

/** The path under which Vite serves everything: its `base`. */
async function baseOf(server: DevServer, signal: AbortSignal): Promise<string> {
  const { path, body } = await ask(server, "/", signal);
  return /src="([^"]*\/)@vite\/client"/.exec(body)?.[1] ?? (path.endsWith("/") ? path : "/");
}

/** A module that accepts its own updates, so that changing it never reloads an open page. It has been served once. */
export async function viteSentinel(server: DevServer, signal: AbortSignal): Promise<Sentinel | undefined> {
  const file = join(server.root, `${newSentinelName()}.js`);
  const url = `${await baseOf(server, signal)}@fs${encodeURI(file)}`;
  const sentinel = new Sentinel({
    file,
    url,
    source: (nonce) => `import.meta.hot.accept();\nexport default "${nonce}";\n`,
    trace: file,
  });
  const nonce = sentinel.write();
  // A first request reads the disk, and proves nothing. From then on, only the watcher brings a new nonce.
  const served = await ask(server, url, signal).catch(() => undefined);
  if (served?.body.includes(nonce)) return sentinel;
  sentinel.remove();
  return undefined;
}

/** Whether the server has seen these changes, which were made just now. */
export async function confirmVite(
  server: DevServer,
  sentinel: Sentinel,
  changes: Changes,
  changedAt: number,
  signal: AbortSignal,
) {
  const wasDeaf = changedAt - lastChangeAt < watcher.deafMs;
  if (wasDeaf) {
    await sleep(watcher.deafMs, undefined, { signal });
    const now = new Date();
    for (const path of [...changes.added, ...changes.modified]) unlessGone(() => utimesSync(path, now, now));
  }
  if (changes.added.length + changes.removed.length > 0) await sleep(watcher.removalMs, undefined, { signal });

  try {
    for (let attempt = 0; attempt < tries; attempt++) {
      const nonce = sentinel.write();
      for (const until = performance.now() + watcher.deafMs; performance.now() < until; ) {
        await sleep(3, undefined, { signal });
        if ((await ask(server, sentinel.plan.url, signal)).body.includes(nonce)) return true;
      }
    }
    return false;
  } finally {
    noteViteChange();
  }
}

export function noteViteChange(): void {
  lastChangeAt = performance.now();
}

/** Has the server transform the modules of its first page, as a browser's visit would. */
export async function loadModules(server: DevServer, signal: AbortSignal): Promise<void> {
  const paths = new Set(["/"]);
  for (const path of paths) {
    const { body } = await ask(server, path, signal);
    const imports = body.matchAll(/(?:\bfrom |\bimport |<script[^>]* src=)"(\/[!#-~]+)"/g);
    for (const [, next = ""] of imports) if (paths.size < mostModules) paths.add(next);
  }
}
