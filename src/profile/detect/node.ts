import { posix } from "node:path";
import type { Warning } from "../../api/warning.ts";
import { isBerry, lockfiles, nodeManagerOf, suitableVersion } from "../node-manager.ts";
import {
  commandsOf,
  dependenciesOf,
  installScripts,
  type Package,
  readPackage,
  workspaceMembers,
} from "../package-json.ts";
import type { ProjectFiles } from "../project-files.ts";
import { inFolder } from "../shell.ts";
import { type NodeManager, namedVersion } from "../versions.ts";
import { nodeApps } from "./node-apps.ts";
import { type Detector, type Install, presetsFor } from "./stack.ts";

const clients = {
  postgres: /^(pg|pg-promise|postgres|slonik|@prisma\/adapter-pg)$/m,
  redis: /^(redis|ioredis|@redis\/client|bull|bullmq)$/m,
};

export const detectNode: Detector = async (project, folder, env) => {
  if (!project.first(folder, ["package.json", "server.js", "server.mjs"])) return undefined;
  const root = await readPackage(project, folder);
  const members = await workspaceMembers(project, root);
  const packages = [root, ...members];
  const manager = await nodeManagerOf(project, folder);
  const dependencies = new Set(packages.flatMap((each) => Object.keys(dependenciesOf(each))));
  const presets = presetsFor([...dependencies].join("\n"), clients);
  if (dependencies.has("prisma") || dependencies.has("@prisma/client")) {
    const schemas = project.landmarks(folder, /\.prisma$/).map((path) => project.head(folder, path));
    if (schemas.some((schema) => /provider\s*=\s*"postgres/.test(schema))) presets.push("postgres");
  }
  return {
    language: "node",
    folder,
    packageManager: manager,
    install: async () =>
      project.has(folder, "package.json") ? install(project, folder, manager, packages) : undefined,
    apps: nodeApps(project, manager, root, members, env),
    presets,
    env: {
      ...(dependencies.has("next") && { NEXT_TELEMETRY_DISABLED: "1" }),
      // These open a browser when they start, Vite if `server.open` is set.
      ...((dependencies.has("vite") || dependencies.has("react-scripts")) && { BROWSER: "none" }),
    },
  };
};

const installCommands = {
  npm: { locked: "npm ci --no-audit --no-fund", unlocked: "npm install --no-package-lock --no-audit --no-fund" },
  pnpm: { locked: "pnpm install --frozen-lockfile", unlocked: "pnpm install --no-lockfile" },
  yarn: { locked: "yarn install --frozen-lockfile", unlocked: "yarn install --no-lockfile" },
  // Berry runs no script without a lockfile, so it has to write one.
  berry: { locked: "yarn install --immutable", unlocked: "yarn install --no-immutable" },
  bun: { locked: "bun install --frozen-lockfile", unlocked: "bun install --no-save" },
};

/** Install scripts that read only what a lockfile brings, or whose output the dev server makes again. */
const containedCommand =
  /^(husky|is-ci|lefthook|simple-git-hooks|only-allow|patch-package|prisma generate|(svelte-kit|astro) sync|(nux[ti]|nitro|nitropack) prepare|next telemetry|playwright install|manypkg|sherif|git config|echo|true|exit|(node|sh|bash) [\w./-]+$)([\s@]|$)/;

async function install(
  project: ProjectFiles,
  folder: string,
  manager: NodeManager,
  packages: Package[],
): Promise<Install> {
  const berry =
    manager === "yarn" &&
    isBerry(project, folder, (await namedVersion(project, folder, "yarn")) ?? suitableVersion(project, folder, "yarn"));
  const lockfile = project.first(folder, lockfiles[manager]);
  const command = inFolder(folder, installCommands[berry ? "berry" : manager][lockfile ? "locked" : "unlocked"]);

  const warnings: Warning[] = [];
  const unused = Object.values(lockfiles)
    .flat()
    .filter((name) => !lockfiles[manager].includes(name) && project.has(folder, name));
  if (unused.length > 0) {
    const message = `Installing with ${manager}, which doesn't read ${unused.join(" or ")}. "packageManager" in package.json chooses another.`;
    warnings.push({ code: "unused_lockfile", message });
  }
  const [openEnded] = packages.flatMap((each) =>
    installScripts(each).filter((script) => !commandsOf(each, script).every((part) => containedCommand.test(part))),
  );
  if (!openEnded) return { command, cacheKey: [posix.join(folder, lockfile ?? "package.json")], warnings };
  warnings.push({
    code: "install_reads_source",
    message: `The install script "${openEnded}" may read any file, so every change to the source installs again. To narrow that, run \`basefork init\` and give the step a cache_key.`,
  });
  return { command, warnings };
}
