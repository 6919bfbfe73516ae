import { posix } from "node:path";
import { soleDevServer } from "../dev-server.ts";
import { commandsOf, dependenciesOf, type Package, runsMembers, withScripts, wordsOf } from "../package-json.ts";
import type { ProjectFiles } from "../project-files.ts";
import { pathWord } from "../shell.ts";
import type { NodeManager } from "../versions.ts";
import { afterLibraries } from "./node-libraries.ts";
import { type App, isIncidental } from "./stack.ts";

/** The scripts that may start a server, the likeliest first. */
const serverScripts = ["dev", "start:dev", "develop", "start", "serve"];

/** Programs that compile, tidy or test, and never listen unless an option or a subcommand says so. */
const builder =
  /^(tsc|vue-tsc|tsup|tsdown|unbuild|babel|swc|bunchee|microbundle|pkgroll|rollup|rolldown|rslib|esbuild|webpack|svelte-package|tailwindcss|postcss|sass|(vite|ng|parcel|bun) build|vitest|jest|mocha|ava|rimraf|rm|mkdir|cp)(\s|$)/;
const servingOption = /\s(s|server?|--serve\S*|--on-?success\S*)(\s|$)/i;
/** With one of these, a bundler's own configuration may start a server. */
const servingPlugin = /^(rollup-plugin-(serve|dev|livereload|browsersync)|@rollup\/plugin-run|webpack-plugin-serve)$/;

function onlyBuilds(from: Package, script: string): boolean {
  const bundlerServes = Object.keys(dependenciesOf(from)).some((name) => servingPlugin.test(name));
  return commandsOf(from, script).every(
    (command) =>
      builder.test(command) && !servingOption.test(command) && !(bundlerServes && /^(rollup|webpack)/.test(command)),
  );
}

/** A script that runs `dev` in every package of a workspace. */
const eachDev = /^(turbo|lerna|npm|pnpm|yarn|bun) (?!.*(--filter|-F|workspace)[ =]).*\bdev\b/m;

const listens = /\.listen\(|\bcreateServer\(|\bserve\(/;
const serverLibraries = ["express", "fastify", "koa", "hono", "elysia", "@hapi/hapi"];

/** The root package's app if it has one, which then stands for the whole workspace; otherwise its members' apps. */
export function nodeApps(
  project: ProjectFiles,
  manager: NodeManager,
  root: Package,
  members: Package[],
  env: Record<string, string>,
): App[] {
  const appOf = (from: Package): App | undefined =>
    scriptApp(project, manager, from, env) ?? fileApp(project, manager, from);
  const memberApps = members.flatMap((member) => appOf(member) ?? []);
  const app = appOf(root);
  const apps = app ? rootApps(app, members, memberApps) : memberApps.filter(({ folder }) => !isIncidental(folder));
  return apps.map((each) => afterLibraries(project, manager, each, [root, ...members], memberApps));
}

/** The root's app, with what is known of the members' that it starts. None if it starts no server. */
function rootApps(app: App, members: Package[], memberApps: App[]): App[] {
  const [only, ...others] = memberApps;
  const { scripts = "" } = app;
  const handsOn = runsMembers(scripts) && !/[;&|]|concurrently|run-p|npm-run-all/.test(scripts);
  if (!handsOn) return [app];
  const runsEachDev = eachDev.test(scripts);
  // In a workspace of libraries, that starts only their compilers.
  if (!only) return runsEachDev && members.some(({ scripts }) => scripts.dev) ? [] : [app];
  const alike = others.every(({ framework }) => framework === only.framework);
  const devServers = memberApps.filter(({ reloads }) => reloads);
  const port = runsEachDev && others.length > 0 ? pagePort(scripts, devServers) : undefined;
  return [
    { ...app, ...(alike && { framework: only.framework }), port, reloads: devServers.length === memberApps.length },
  ];
}

/**
 * The port of the one dev server among the servers that `scripts` start, unless they could change it. Left to be found,
 * the preview would be of whichever listens first, which is usually the API.
 */
function pagePort(scripts: string, devServers: Pick<App, "port">[]): number | undefined {
  const steers = /\bcd |PORT|\s(--|-p|--port|--prefix|--scope)[\s=]/.test(scripts);
  return devServers.length === 1 && !steers ? devServers[0]?.port : undefined;
}

function scriptApp(
  project: ProjectFiles,
  manager: NodeManager,
  from: Package,
  env: Record<string, string>,
): App | undefined {
  for (const name of serverScripts) {
    const script = from.scripts[name]?.trim();
    if (!script || onlyBuilds(from, script)) continue;
    const server = soleDevServer(project, from, script, env);
    const parts = commandsOf(from, script).map((text) => ({ text, server: soleDevServer(project, from, text, env) }));
    const scripts = withScripts(from, script);
    // A dev server's own options have been read.
    const rest = parts.reduce((left, part) => (part.server ? left.replace(part.text, "") : left), scripts);
    const devServers = parts.flatMap((part) => part.server ?? []);
    return {
      framework: server?.name ?? frameworkOf(from),
      folder: from.folder,
      command: `${name === "start" && needsBuild(project, from) ? `${manager} run build && ` : ""}${manager} run ${name}`,
      scripts,
      port: server ? server.port : pagePort(rest, devServers),
      reloads: server !== undefined,
    };
  }
  return undefined;
}

/** Whether the `start` script runs what only the `build` script makes. */
function needsBuild(project: ProjectFiles, from: Package): boolean {
  const { build, prestart = "", start = "" } = from.scripts;
  if (!build || withScripts(from, `${prestart}\n${start}`).includes(build)) return false;
  const output = /^(?:\.\/)?(dist|build|out|\.output)(\/|$)/;
  return (
    /\bnext start\b/.test(start) ||
    wordsOf(start).some((word) => output.test(word) && project.match([posix.join(from.folder, word)]).length === 0)
  );
}

function frameworkOf(from: Package): string {
  const { next, vite } = dependenciesOf(from);
  return next ? "nextjs" : vite ? "vite" : "node";
}

/** A library's `main` exits at once, so a file other than server.js must look like a server. */
function fileApp(project: ProjectFiles, manager: NodeManager, from: Package): App | undefined {
  const bunEntries = manager === "bun" ? [from.module, "server.ts", "index.ts"] : [];
  const usesServerLibrary = serverLibraries.some((name) => from.dependencies[name]);
  const file = [from.main, "server.js", "server.mjs", ...bunEntries, "index.js", "app.js"].find(
    (path) =>
      path &&
      project.has(from.folder, path) &&
      (/^server\./.test(path) ||
        listens.test(project.head(from.folder, path)) ||
        (path === from.main && usesServerLibrary)),
  );
  if (!file) return undefined;
  // Under Plug'n'Play only `yarn node` finds the dependencies.
  const runtime = { npm: "node", pnpm: "node", yarn: "yarn node", bun: "bun" }[manager];
  return { framework: "node", folder: from.folder, command: `${runtime} ${pathWord(posix.normalize(file))}` };
}
