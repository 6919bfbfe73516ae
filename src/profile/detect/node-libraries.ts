import { posix } from "node:path";
import { listNames } from "../../api/wording.ts";
import { dependenciesOf, type Package, runsMembers, withScripts, wordsOf } from "../package-json.ts";
import type { ProjectFiles } from "../project-files.ts";
import { pathWord } from "../shell.ts";
import type { NodeManager } from "../versions.ts";
import type { App } from "./stack.ts";

/** These order the builds of a workspace themselves. */
const buildsItself = /\b(turbo|nx|lerna|wireit)\b|(?<!\S)build\b/;

/**
 * `app`, after the builds of the workspace's libraries that it can't import unbuilt. They go in its command because a
 * sync restarts that, and runs no step.
 */
export function afterLibraries(
  project: ProjectFiles,
  manager: NodeManager,
  app: App,
  packages: Package[],
  memberApps: App[],
): App {
  const own = packages.find(({ folder }) => folder === app.folder);
  const { scripts = "" } = app;
  if (!own || buildsItself.test(`${scripts}\n${withScripts(own, own.scripts.predev ?? "")}`)) return app;
  const servers = packages.filter(({ folder }) => memberApps.some((each) => each.folder === folder));
  const words = wordsOf(scripts).map((word) => posix.join(app.folder, word));
  const named = servers.filter(({ name = "", folder }) => wordsOf(scripts).includes(name) || words.includes(folder));
  const started = [own, ...(named.length === 0 && runsMembers(scripts) ? servers : named)];

  const libraries = dependenciesFirst(started, packages).filter(
    (each) => !started.includes(each) && each.scripts.build && isUnbuilt(project, each),
  );
  if (libraries.length === 0) return app;
  const builds = libraries.map(
    ({ folder }) => `(cd ${pathWord(posix.relative(app.folder, folder))} && ${manager} run build)`,
  );
  const message = `The app imports what ${listNames(libraries.map(({ folder }) => folder))} builds, so each sync builds that again and restarts the app. To build only on \`up\`, run \`basefork init\` and move the build to a [[task_setup]] step.`;
  return {
    ...app,
    command: [...builds, app.command].join(" && "),
    reloads: false,
    warnings: [{ code: "libraries_built", message }],
  };
}

/** `roots` and the packages that they depend on, each after its own dependencies. */
function dependenciesFirst(roots: Package[], packages: Package[]): Package[] {
  const byName = new Map(packages.map((each) => [each.name, each]));
  const seen = new Set<Package>();
  const visit = (from: Package | undefined): Package[] => {
    if (!from || seen.has(from)) return [];
    seen.add(from);
    return [...Object.keys(dependenciesOf(from)).flatMap((name) => visit(byName.get(name))), from];
  };
  return roots.flatMap(visit);
}

/** The paths in `exports` that a server or a bundler loads. */
function exportedPaths(target: unknown): string[] {
  if (typeof target === "string") return [target];
  const { development, types: _, ...others } = (target ?? {}) as Record<string, unknown>;
  return (development ? [development] : Object.values(others)).flatMap(exportedPaths);
}

function isUnbuilt(project: ProjectFiles, { folder, exports, module, main }: Package): boolean {
  const entries = exports ? exportedPaths(exports) : [module ?? main ?? []].flat();
  const inSource = (entry: string) =>
    ["", ".js", ".ts", ".tsx", "/index.js", "/index.ts"].some((ending) => project.has(folder, entry + ending)) ||
    (entry.includes("*") && project.match([posix.join(folder, entry.replace(/[^/]*\*.*/, "**"))]).length > 0);
  return !entries.every(inSource);
}
