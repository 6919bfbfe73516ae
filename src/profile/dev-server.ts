import { posix } from "node:path";
import { type Package, readPackage, runsMembers, withScripts, wordsOf, workspaceMembers } from "./package-json.ts";
import type { ProjectFiles } from "./project-files.ts";

interface DevServer {
  name: "nextjs" | "vite";
  /** Set only where nothing that detection can't see could change it. */
  port: number | undefined;
}

/** Whether Next.js or Vite is among the programs that a service's command may run. */
export async function mayRunDevServer(project: ProjectFiles, cwd: string, command: string): Promise<boolean> {
  const own = await readPackage(project, cwd);
  const text = withScripts(own, command);
  const named = wordsOf(text)
    .filter((word) => project.has(cwd, word, "package.json"))
    .map((word) => readPackage(project, posix.join(cwd, word)));
  const others = [...(await Promise.all(named)), ...(runsMembers(text) ? await workspaceMembers(project, own) : [])];
  return [text, ...others.map((other) => withScripts(other, `npm run ${text}`))].some((commands) =>
    wordsOf(commands).some((word) => /(^|\/)(next|vite)(\.js)?$/.test(word)),
  );
}

/** Whether a service's command runs Next.js or Vite and nothing else, by itself or as a package's script. */
export async function runsOnlyDevServer(project: ProjectFiles, cwd: string, command: string): Promise<boolean> {
  const own = await readPackage(project, cwd);
  const name = /^(?:npm|pnpm|yarn|bun)(?: run)? ([\w:.-]+)(?: +-[^;&|\n]*)?$/.exec(command.trim())?.[1];
  const script = name === undefined ? command : own.scripts[`pre${name}`] ? "" : (own.scripts[name] ?? name);
  return soleDevServer(project, own, script, {}) !== undefined;
}

/** The dev server that `script` runs, if it runs that and nothing else. `env` is what the service will be given. */
export function soleDevServer(
  project: ProjectFiles,
  from: Package,
  script: string,
  env: Record<string, string>,
): DevServer | undefined {
  const [, variables = "", program, options = ""] =
    /^(?:cross-env )?((?:\w+=\S+ )*)(?:npx |bunx |bun )?(?:--bun )?(next|vite)(?: dev| serve)?( +-[^;&|\n]*)?$/.exec(
      script.trim(),
    ) ?? [];
  if (!program) return undefined;
  const option = /\s(?:-p|--port)[ =]+(\S+)/.exec(options)?.[1];
  if (program === "next") {
    return { name: "nextjs", port: asPort(option ?? /\bPORT=(\S+)/.exec(variables)?.[1] ?? env.PORT ?? "3000") };
  }
  if (option) return { name: "vite", port: asPort(option) };
  return { name: "vite", port: /\s(-c|--config)\b/.test(options) ? undefined : vitePort(project, from.folder) };
}

const asPort = (text: string) => (/^[1-9]\d*$/.test(text) && Number(text) < 65536 ? Number(text) : undefined);

const viteConfigs = ["js", "mjs", "ts", "cjs", "mts", "cts"].map((extension) => `vite.config.${extension}`);

function vitePort(project: ProjectFiles, folder: string): number | undefined {
  const file = project.first(folder, viteConfigs);
  const config = file ? project.head(folder, file) : "";
  // Any other module, a plugin or the project's own, may set the port.
  const imports = [...config.matchAll(/\b(?:from|require|import)[ (]*["']([^"']+)/g)].map((match) => match[1] ?? "");
  if (!imports.every((name) => /^(vite$|vitest\/|@vitejs\/|@tailwindcss\/|node:|path$|url$)/.test(name)))
    return undefined;
  const mentions = config.match(/\bport\b/gi)?.length ?? 0;
  if (mentions === 0) return 5173;
  const literal = /\bserver: *\{[^{}/?]*\bport: *(\d+)\s*[,}]/.exec(config)?.[1];
  return mentions === 1 && literal && !/\/\*|\/\/.*\bserver:/.test(config) ? asPort(literal) : undefined;
}
