import type { Warning } from "../../api/warning.ts";
import { listNames } from "../../api/wording.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { listOf, type ProfileDocument, type ServiceEntry, type StepEntry } from "../document.ts";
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
  const { env, warnings, ...example } = await exampleEnv(project);
  const described = await detectCompose(project, env);
  const compose = described?.onlyPackages && hasDevScript(found) ? undefined : described;
  // What the containers run, they also install.
  const stacks = compose?.runsApp ? [] : found;
  const site = found.length === 0 && !compose ? staticSite(project) : undefined;
  const app = site ?? chooseApp(stacks);
  warnings.push(...[...stacks, compose, app].flatMap((part) => part?.warnings ?? []));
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
  const proposed = [...new Set(compose?.keys ? [] : stacks.flatMap((stack) => stack.presets))];
  for (const preset of proposed) {
    service.push({ name: preset === "postgres" ? "db" : preset, preset });
    delete env[presets[preset].variable];
    warnings.push({
      code: "preset_proposed",
      message: `The project depends on a ${preset} client, so each task gets an empty ${preset} server at ${presets[preset].variable}. To migrate or seed it, or to drop it, run \`basefork init\` and edit the profile.`,
    });
  }
  const unset = example.leftOut.filter((name) => proposed.every((preset) => presets[preset].variable !== name));
  if (unset.length > 0) {
    warnings.push({
      code: "example_variables_unset",
      message: `${example.file} has no plain value for ${listNames(unset)}, so tasks run without. To supply one, run \`basefork init\`, then set it under [env], or list it under [secrets] allow and run \`basefork secrets grant\` to take it from your .env.`,
    });
  }
  if (!compose?.runsApp) warnings.push(...unknownStacks(project));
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
    ...(site && { toolchain: "python" }),
    ...(setup.length > 0 && { setup }),
    ...(app?.migrate && { task_setup: [migrateStep(app.migrate, setup)] }),
    ...(service.length > 0 && { service }),
    ...(preview.length > 0 && { preview }),
    ...(Object.keys(env).length > 0 && { env }),
  };
  return { document, warnings };
}

/** Whether the project's one app is at its root, and is started by a script meant for development. */
function hasDevScript(stacks: Stack[]): boolean {
  const [app, ...others] = stacks.flatMap((stack) => stack.apps);
  return others.length === 0 && app?.folder === "." && / run (dev|start:dev|develop)$/.test(app.command);
}

function staticSite(project: ProjectFiles): App | undefined {
  const isGenerated = project.has("_config.yml") || unknownStacks(project).length > 0;
  if (!project.has("index.html") || isGenerated) return undefined;
  const command = "python3 -m http.server --bind 127.0.0.1 8000";
  return { framework: "static", folder: ".", command, port: 8000, reloads: true };
}

const migrateStep = ({ command, cacheKey }: NonNullable<App["migrate"]>, setup: StepEntry[]): StepEntry => ({
  id: "migrate",
  command,
  cache_key: [...cacheKey, ...setup.flatMap((step) => listOf(step.cache_key))],
});

const otherManifests = {
  Java: ["pom.xml", "build.gradle", "build.gradle.kts"],
  PHP: ["composer.json"],
  Ruby: ["Gemfile"],
  Elixir: ["mix.exs"],
  Deno: ["deno.lock"],
};

const unknownStacks = (project: ProjectFiles): Warning[] =>
  Object.entries(otherManifests).flatMap(([language, names]) => {
    const file = project.first(".", names);
    const message = `${file} isn't read, since detection doesn't know ${language}. To run that part, run \`basefork init\`, then give the profile an \`image\` that has ${language}, a [[setup]] step and a [[service]].`;
    return file ? { code: "unknown_stack", message } : [];
  });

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
