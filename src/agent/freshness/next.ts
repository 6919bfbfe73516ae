import { existsSync, readFileSync, realpathSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { layout } from "../../protocol/layout.ts";
import { toRawPath } from "../../protocol/manifest.ts";
import { makeParents } from "../workspace/place.ts";
import { onDisk } from "../workspace/tree.ts";
import { ask, type DevServer } from "./dev-server.ts";
import { type Changes, configurationFiles } from "./restart-rules.ts";
import { newSentinelName, Sentinel } from "./sentinel.ts";

/** How long the server may keep answering without the nonce. The time that it spends compiling doesn't count. */
const patienceMs = 2_000;
/** A compile error makes every route answer 500. One that lasts this long is in the new code, not left from the old. */
const brokenMs = 600;
const pollMs = 10;
/** Next.js 14 learns of a new route this late. Asked sooner, it compiles its 404 page, which can take seconds. */
const routeTableMs = 230;

const routesFolder = (root: string, kind: "app" | "pages") =>
  [kind, `src/${kind}`].map((folder) => join(root, folder)).find(existsSync);

/** A setting that is a path, where the configuration spells it out. */
function pathSetting(root: string, key: "basePath" | "distDir"): string | undefined {
  const text = configurationFiles(root).map((file) => readFileSync(file, "utf8"));
  return new RegExp(`\\b${key}["']?\\s*:\\s*["'\`]([\\w./-]+)["'\`]`).exec(text.join("\n"))?.[1];
}

export const basePathOf = (root: string) => pathSetting(root, "basePath") ?? "";

/**
 * At each compile Next.js writes a file of types for each route, and one that outlives its route fails `tsc`. Removing it
 * is no answer: a compile that is under way writes it again or, finding its folder gone, fails until the server restarts.
 */
function discardTypes(root: string, route: string): void {
  // The setting may be in a comment, or for production only.
  for (const output of new Set([".next", pathSetting(root, "distDir") ?? ".next"])) {
    const built = [join(root, output, "dev"), join(root, output)].find(existsSync);
    if (!built) continue;
    try {
      const types = toRawPath(relative(layout.workspace, join(realpathSync(built), "types/app", route, "route.ts")));
      if (types.startsWith("../")) continue;
      makeParents(types);
      symlinkSync("/dev/null", onDisk(types));
    } catch {
      // The sentinel works without it, and a fresh page matters more.
    }
  }
}

/** A route handler, or for the Pages Router a page. Undefined if the project has no routes. */
export function nextSentinel({ root }: DevServer): Sentinel | undefined {
  const name = newSentinelName();
  const url = `${basePathOf(root)}/${name}`;
  const [app, pages] = [routesFolder(root, "app"), routesFolder(root, "pages")];
  if (app) {
    discardTypes(root, name);
    return new Sentinel({
      url,
      file: join(app, name, "route.js"),
      source: (nonce) => `export const GET = () => new Response("${nonce}");\n`,
      trace: join(app, name),
    });
  }
  if (!pages) return undefined;
  const file = join(pages, `${name}.js`);
  return new Sentinel({
    url,
    file,
    source: (nonce) => `export default function Page() { return "${nonce}"; }\n`,
    trace: file,
  });
}

/** The table of routes has a watcher of its own, which only a sentinel at a new address shows to have caught up. */
export const changesRoutes = ({ added, removed }: Changes) =>
  [...added, ...removed].some((path) => /\/(app|pages)\//.test(path));

/** Whether the server has seen everything that was written before this call. */
export async function confirmNext(server: DevServer, sentinel: Sentinel, signal: AbortSignal): Promise<boolean> {
  const isNew = !existsSync(sentinel.plan.file);
  const nonce = sentinel.write();
  const writtenAt = performance.now();
  if (isNew) await sleep(routeTableMs, undefined, { signal });
  for (let waitedMs = 0; waitedMs < patienceMs; ) {
    const pauseMs = Math.max(pollMs, waitedMs / 5);
    await sleep(pauseMs, undefined, { signal });
    const askedAt = performance.now();
    const { status, body } = await ask(server, sentinel.plan.url, signal);
    if (body.includes(nonce)) return true;
    const mayBeBroken = status === 500 && askedAt - writtenAt > brokenMs;
    if (mayBeBroken && (await ask(server, `${basePathOf(server.root)}/`, signal)).status === 500) return true;
    waitedMs += pauseMs;
  }
  return false;
}

/** The page at `/`, which priming edits. */
export function homePage({ root }: DevServer): string | undefined {
  const stems = [join(routesFolder(root, "app") ?? root, "page"), join(routesFolder(root, "pages") ?? root, "index")];
  return stems.flatMap((stem) => ["jsx", "tsx", "js"].map((ending) => `${stem}.${ending}`)).find(existsSync);
}
