import type { Warning } from "../../api/warning.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { ProfileDocument, ServiceEntry, StepEntry } from "../document.ts";
import { presets } from "../presets.ts";
import type { ProjectFiles } from "../project-files.ts";
import { detectCompose } from "./compose.ts";
import { exampleEnv } from "./example-env.ts";
import type { App, Stack } from "./stack.ts";

/** The profile for a project that has none. */
export async function proposeDocument(
  project: ProjectFiles,
  found: Stack[],
): Promise<{ document: ProfileDocument; warnings: Warning[] }> {
  const { env, warnings } = await exampleEnv(project);
  const compose = await detectCompose(project, env);
  // What the containers run, they also install.
  const stacks = compose?.runsApp ? [] : found;
  const app = chooseApp(stacks);
  warnings.push(...stacks.flatMap((stack) => stack.warnings ?? []), ...(compose?.warnings ?? []));
  const setup: StepEntry[] = [];
  for (const stack of stacks) {
    const install = await stack.install();
    if (!install) continue;
    const { command, cacheKey } = install;
    const id =
      ["deps", `${stack.language}-deps`].find((id) => setup.every((step) => step.id !== id)) ?? `deps-${setup.length}`;
    setup.push({
      id,
      command,
      ...(cacheKey && { cache_key: cacheKey.length === 1 ? cacheKey[0] : cacheKey }),
      checkpoint_after: true,
    });
    warnings.push(...(install.warnings ?? []));
  }

  for (const stack of stacks) Object.assign(env, stack.env);
  const service: ServiceEntry[] = [];
  for (const preset of new Set(compose?.keys ? [] : stacks.flatMap((stack) => stack.presets))) {
    service.push({ name: preset === "postgres" ? "db" : preset, preset });
    delete env[presets[preset].variable];
    warnings.push({
      code: "preset_proposed",
      message: `The project depends on a ${preset} client, so each task gets an empty ${preset} server at ${presets[preset].variable}. To migrate or seed it, or to drop it, run \`basefork init\` and edit the profile.`,
    });
  }
  const appName = compose?.names.includes("app") ? "workspace-app" : "app";
  if (app) {
    service.push({
      name: appName,
      command: app.command,
      ...(app.folder !== "." && { cwd: app.folder }),
      ...(app.reloads && { reloads: true }),
    });
  }

  const preview = app
    ? [{ name: "web", ...(compose?.keys && { service: appName }), ...(app.port && { port: app.port }) }]
    : (compose?.previews ?? []);
  const document: ProfileDocument = {
    version: 1,
    ...compose?.keys,
    ...(compose?.runsApp && { toolchain: [] }),
    ...(setup.length > 0 && { setup }),
    ...(service.length > 0 && { service }),
    ...(preview.length > 0 && { preview }),
    ...(Object.keys(env).length > 0 && { env }),
  };
  return { document, warnings };
}

const appsListed = 20;

function chooseApp(stacks: Stack[]): App | undefined {
  const apps = stacks.flatMap((stack) => stack.apps);
  if (apps.length <= 1) return apps[0];
  const runsOthers = /\b(python3?|uv|uvicorn|flask|go|air|cargo)\s/;
  const rootScript = apps.find(({ folder, scripts = "" }) => folder === "." && runsOthers.test(scripts));
  if (rootScript) return rootScript;

  const list = apps
    .slice(0, appsListed)
    .map(({ folder, framework, command }) => `  ${folder} (${framework}): ${command}`);
  if (apps.length > appsListed) list.push(`  and ${apps.length - appsListed} more`);
  throw new BaseforkError(
    "several_apps",
    `The project has ${apps.length} apps, and no script at its root that runs them:\n${list.join("\n")}`,
    {
      hint: 'Write .basefork/sandbox.toml with version = 1, a [[setup]] step that installs, and a [[service]] (name, cwd, command) and a [[preview]] for each app to run. Or, in a workspace, add a "dev" script to the root package.json.',
    },
  );
}
