import { posix } from "node:path";
import picomatch from "picomatch";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { tidyPath } from "./document.ts";
import type { ProjectFiles } from "./project-files.ts";

/** Package managers put up with odd values in these fields, so an odd one is skipped. */
const textFields = z.record(z.string(), z.string().optional().catch(undefined)).catch({});
const optionalText = z.string().optional().catch(undefined);
const globs = z.array(z.string()).catch([]);

const packageSchema = z.object({
  name: optionalText,
  exports: z.unknown().optional(),
  main: optionalText,
  module: optionalText,
  packageManager: optionalText,
  scripts: textFields,
  engines: textFields,
  volta: textFields,
  dependencies: textFields,
  devDependencies: textFields,
  workspaces: z.union([z.object({ packages: globs }).transform(({ packages }) => packages), globs]),
});

export type Package = z.output<typeof packageSchema> & { folder: string };

export async function readPackage(project: ProjectFiles, folder: string): Promise<Package> {
  return { ...(await project.data(posix.join(folder, "package.json"), packageSchema, JSON.parse)), folder };
}

export const dependenciesOf = (from: Package) => ({ ...from.devDependencies, ...from.dependencies });

/** The packages of the workspace whose root is `root`. */
export async function workspaceMembers(project: ProjectFiles, root: Package): Promise<Package[]> {
  const pnpmFile = posix.join(root.folder, "pnpm-workspace.yaml");
  const pnpm = await project.data(pnpmFile, z.object({ packages: globs }).nullable(), (text) => parseYaml(text));
  const patterns = (pnpm?.packages.length ? pnpm.packages : root.workspaces).filter((glob) => /[^!]/.test(glob));
  if (patterns.length === 0) return [];
  const ignore = patterns.filter((glob) => glob.startsWith("!")).map((glob) => tidyPath(glob.slice(1)));
  const isMember = picomatch(patterns.filter((glob) => !glob.startsWith("!")).map(tidyPath), { ignore });
  const folders = project
    .landmarks(root.folder, /\/package\.json$/)
    .map((path) => posix.dirname(path))
    .filter((folder) => isMember(folder) && !folder.includes("node_modules/"));
  return Promise.all(folders.map((folder) => readPackage(project, posix.join(root.folder, folder))));
}

/** The scripts that a package manager runs while it installs `from`. */
export const installScripts = (from: Package): string[] =>
  ["preinstall", "install", "postinstall", "prepare"].flatMap((name) => from.scripts[name] ?? []);

export const wordsOf = (command: string) => command.split(/[\s"';&|()=]+/).filter(Boolean);

/** `command`, and the text of every script of `from` that it may run, directly or not. */
export function withScripts(from: Package, command: string): string {
  const commands = new Set([command]);
  for (const text of commands) {
    if (!/\b(npm|pnpm|yarn|bun|run-[ps]|concurrently|node --run)\b/.test(text)) continue;
    for (const word of wordsOf(text)) {
      const name = word.replace(/^(npm|pnpm|yarn|bun):/, "");
      const prefix = name.endsWith("*") ? name.replace(/\*+$/, "") : undefined;
      for (const [key, script] of Object.entries(from.scripts)) {
        if (script && (key === name || (prefix && key.startsWith(prefix)))) commands.add(script);
      }
    }
  }
  return [...commands].join("\n");
}

/** Whether a command hands scripts on to a workspace's packages. */
export const runsMembers = (command: string) =>
  /\b(turbo|lerna|nx|workspaces?)\b|\s(-r|--recursive|-w|-ws|-F|--filter|--parallel)\b/.test(command);

/** What only sets the stage for the program that follows it. */
const launcher = /^(?:\w+=\S*\s+|cross-env |npx (?:-y |--yes )?|bunx |(?:pnpm|yarn) (?:exec |dlx ))+/;

/** The simple commands that `script` comes down to, each from its program's name on. Calls of `from`'s scripts are followed. */
export function commandsOf(from: Package, script: string): string[] {
  return withScripts(from, script)
    .split(/&&|\|\||(?<!>)&|[;|\n]/)
    .map((part) => part.trim().replace(launcher, ""))
    .flatMap((command) => {
      const [call = "", name = ""] = /^(?:npm|pnpm|yarn|bun)(?: run)? (?=([^\s-]\S*))/.exec(command) ?? [];
      if (!command || /^(run-[ps]|npm-run-all) /.test(command)) return [];
      const runsMore =
        from.scripts[`pre${name}`] || from.scripts[`post${name}`] || runsMembers(command.split(" -- ")[0] ?? "");
      if (Object.hasOwn(from.scripts, name)) return runsMore ? command : [];
      // pnpm and Yarn run a dependency's program when no script has its name.
      return /^(pnpm|yarn)/.test(call) ? command.slice(call.length) : command;
    });
}
