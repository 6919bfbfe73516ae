import type { RawPath } from "../protocol/manifest.ts";
import { keyedPaths } from "../source/globs.ts";
import { listOf, type ProfileDocument } from "./document.ts";
import type { Profile, Service, Step } from "./profile.ts";
import type { ProjectFiles } from "./project-files.ts";
import { stepInputs } from "./step-inputs.ts";
import type { ErrorAt } from "./toml.ts";
import { duration } from "./units.ts";

/** One of Basefork's own steps. Its id starts with `@`, which no profile's can. */
export const prepareStep = (name: string, command: string): Step => ({
  id: `@${name}`,
  command,
  inputs: [],
  cacheKey: [],
  sensitive: false,
  checkpointAfter: false,
  user: "user",
  needs: [],
});

/** The longest wait that a timer can hold. */
const longestTimeoutMs = 2 ** 31 - 1;

export async function resolveSteps(
  document: ProfileDocument,
  project: ProjectFiles,
  services: Service[],
  taskSetupNeeds: string[],
  errorAt: ErrorAt,
): Promise<Pick<Profile, "setup" | "taskSetup">> {
  const resolve = async (table: "setup" | "task_setup", defaultNeeds: string[]) => {
    const steps: Step[] = [];
    for (const [index, entry] of (document[table] ?? []).entries()) {
      const errorHere: ErrorAt = (path, problem, hint) => errorAt([table, index, "cache_key", ...path], problem, hint);
      const home = services.find(({ name }) => name === entry.container);
      // A database's client wants the server beside it. An app's container may not start before its migration.
      const implied = home?.preset ? [home.name] : (home?.needs ?? []);
      const keys = listOf(entry.cache_key);
      steps.push({
        id: entry.id,
        command: entry.command,
        inputs: keys.length > 0 ? await stepInputs(project, keyedFiles(project, keys, errorHere)) : null,
        cacheKey: keys,
        ...(entry.health && { health: entry.health }),
        sensitive: entry.sensitive ?? false,
        checkpointAfter: entry.checkpoint_after ?? false,
        ...(entry.timeout && { timeoutMs: Math.min(duration.parse(entry.timeout), longestTimeoutMs) }),
        user: entry.user ?? "user",
        needs: [...new Set([...(entry.needs ?? defaultNeeds), ...implied])],
        ...(home && { container: home.name }),
      });
    }
    return steps;
  };
  return { setup: await resolve("setup", []), taskSetup: await resolve("task_setup", taskSetupNeeds) };
}

/** What a `cache_key` matches. Every entry that adds files must match one. */
function keyedFiles(project: ProjectFiles, keys: string[], errorHere: ErrorAt): RawPath[] {
  const hint =
    "Name files by their path from the project's root. Those that Git ignores or `exclude` removes don't count.";
  const files = keyedPaths(project.paths, keys, (index) => {
    throw errorHere([index], `${JSON.stringify(keys[index])} matches no file`, hint);
  });
  if (files.length === 0) throw errorHere([], "matches no file", hint);
  return files;
}
