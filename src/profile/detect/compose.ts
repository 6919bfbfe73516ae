import type { Warning } from "../../api/warning.ts";
import { defaultComposeFiles, readFiles } from "../compose-files.ts";
import type { PreviewEntry, ProfileDocument } from "../document.ts";
import type { ProjectFiles } from "../project-files.ts";

interface DetectedCompose {
  /** Unset if the files start nothing. */
  keys?: Pick<ProfileDocument, "runtime" | "compose_files">;
  names: string[];
  /** Whether a container runs the project's own code, and not just its databases. */
  runsApp: boolean;
  /** Whether all it runs is one image of the project, which no edit reaches without a build. */
  onlyPackages: boolean;
  /** One for each service that has a preview candidate, the project's own first. */
  previews: PreviewEntry[];
  warnings: Warning[];
}

/** Names of services that a visitor meets first, the likeliest last. */
const frontNames = [/^(front-?end|web|client|ui)/i, /^(proxy|nginx|traefik|caddy)/i];

/** These publish a port for their reports, and exit. A preview's service has to keep running. */
const testRunner = /^(playwright|cypress|e2e|tests?)$/i;

export async function detectCompose(
  project: ProjectFiles,
  env: Record<string, string>,
): Promise<DetectedCompose | undefined> {
  const files = defaultComposeFiles(project);
  if (files.length === 0) return undefined;
  const { services, warnings } = await readFiles(files, { version: 1, env }, project);
  const servers = services.filter(({ isStore }) => !isStore);
  const holdsCode = (path: string) => path === "." || /^(src|app|lib)$/.test(path) || project.has(path, "package.json");
  const own = servers.filter(({ build, mounts }) => build || mounts.some(holdsCode));
  const rank = (service: (typeof servers)[number]) =>
    2 * frontNames.findLastIndex((pattern) => pattern.test(service.name)) + Number(own.includes(service));
  return {
    ...(services.length > 0 && { keys: { runtime: "docker-compose", compose_files: files } }),
    names: services.map(({ name }) => name),
    runsApp: own.length > 0,
    onlyPackages: services.length === 1 && own.some(({ build, mounts }) => build && !mounts.some(holdsCode)),
    previews: servers
      .filter(({ name, pagePorts }) => pagePorts.length > 0 && !testRunner.test(name))
      .sort((a, b) => rank(b) - rank(a))
      .map(({ name }) => ({ name })),
    // The others come with the profile that runs these files.
    warnings: services.length > 0 ? [] : warnings,
  };
}
