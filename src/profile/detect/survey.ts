import { posix } from "node:path";
import type { ProjectFiles } from "../project-files.ts";
import { detectCargo } from "./cargo.ts";
import { exampleEnv } from "./example-env.ts";
import { detectGo } from "./go.ts";
import { detectNode } from "./node.ts";
import { detectPython } from "./python.ts";
import { isIncidental, type Stack } from "./stack.ts";

const detectors = [detectNode, detectPython, detectGo, detectCargo];

const nearbyManifest =
  /^([^/]+\/){1,2}(package\.json|pyproject\.toml|requirements\.txt|manage\.py|go\.mod|Cargo\.toml)$/;

/**
 * The stacks at the root and in `folders`. If the root has no server, those with one that are up to two folders down
 * count too.
 */
export async function surveyStacks(project: ProjectFiles, folders: string[]): Promise<Stack[]> {
  const { env } = await exampleEnv(project);
  const stacksIn = async (places: string[]) => {
    const found = [...new Set(places)].flatMap((folder) => detectors.map((detect) => detect(project, folder, env)));
    return (await Promise.all(found)).filter((stack) => stack !== undefined);
  };
  const stacks = await stacksIn([".", ...folders]);
  if (stacks.some(({ apps, folder }) => folder === "." && apps.length > 0)) return stacks;

  const nearby = project
    .landmarks(".", nearbyManifest)
    .map((path) => posix.dirname(path))
    .filter((folder) => !isIncidental(folder) && !folders.includes(folder));
  return [...stacks, ...(await stacksIn(nearby)).filter(({ apps }) => apps.length > 0)];
}
