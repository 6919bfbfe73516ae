import { listNames } from "../api/wording.ts";
import type { Operation } from "../operations/operation.ts";
import type { Profile, Step } from "../profile/profile.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { profileFiles } from "../protocol/layout.ts";
import { type Manifest, type RawPath, toRawPath } from "../protocol/manifest.ts";
import { keyedPaths } from "../source/globs.ts";
import type { Source } from "../source/source.ts";
import { digestOf } from "../store/ids.ts";
import type { Recipe } from "../store/rows.ts";
import { sandboxOf } from "./contents.ts";
import type { TaskContext, TaskKey } from "./context.ts";
import { requireTask } from "./held-task.ts";

type Files = { source: Source; wanted: Manifest };

/** A step with no `cache_key` is left out, since every edit changes its inputs. */
const keyedSteps = ({ setup, taskSetup }: Profile) => [...setup, ...taskSetup].filter(({ inputs }) => inputs !== null);

/** What a sync compares, so that it needs no plan. `added` gives a step's inputs that the profile doesn't list. */
export async function digestInputs(
  { limits }: TaskContext,
  profile: Profile,
  { source, wanted }: Files,
  added: (step: Step) => RawPath[] = () => [],
): Promise<NonNullable<Recipe["madeFrom"]>> {
  const idsOf = (paths: readonly string[]) => paths.map((path) => wanted.get(path as RawPath));
  // Git may ignore the profile, so the manifest doesn't speak for it. One that can't be read has changed.
  const texts = await Promise.all(
    profileFiles.map((file) => source.readText(file, limits.documentBytes).catch((it) => BaseforkError.from(it).code)),
  );
  const steps = keyedSteps(profile).map((step) => [step.id, digestOf(idsOf(step.inputs ?? []), added(step))]);
  return {
    profile: digestOf(texts, idsOf(profile.compose?.definedBy.map(toRawPath) ?? [])),
    steps: Object.fromEntries(steps),
  };
}

/** A source keeps its set of paths until a file is added or removed, so most syncs match no glob. */
const matches = new WeakMap<ReadonlySet<RawPath>, Map<string, RawPath[]>>();

/** The files that a step's `cache_key` has come to match, such as a new migration. */
function newlyKeyed({ source: { paths }, wanted }: Files, { cacheKey, inputs }: Step): RawPath[] {
  const known = matches.get(paths) ?? new Map<string, RawPath[]>();
  const name = JSON.stringify(cacheKey);
  const matched = known.get(name) ?? keyedPaths(paths, cacheKey);
  matches.set(paths, known.set(name, matched));
  const listed = new Set(inputs);
  return matched.filter((path) => !listed.has(path) && wanted.has(path));
}

/** A watch is one operation with many syncs, and says each thing once. */
const lastSaid = new WeakMap<Operation, string>();

/** Warns if the source that was just synced calls for an `up`. */
export async function warnIfStale(context: TaskContext, key: TaskKey, files: Files, operation: Operation) {
  const task = requireTask(context, key);
  const { profile, stepHashes, madeFrom } = sandboxOf(task).contents.recipe;
  if (!madeFrom) return;
  const now = await digestInputs(context, profile, files, (step) => newlyKeyed(files, step));
  const failed = (id: string) => task.state === "error" && task.doneSteps[id] !== stepHashes[id];
  const steps = Object.keys(now.steps).filter((id) => now.steps[id] !== madeFrom.steps[id] || failed(id));
  const changes = [
    ...(now.profile === madeFrom.profile ? [] : [`the profile${profile.compose ? " or a Compose file" : ""}`]),
    ...(steps.length > 0 ? [`the inputs of ${steps.length > 1 ? "steps" : "step"} ${listNames(steps)}`] : []),
  ].join(", and ");
  if (changes && changes !== lastSaid.get(operation)) {
    const message = `The task's setup is out of date: ${changes} changed, and a sync runs no step. Run \`basefork up ${task.name}\`.`;
    operation.warn({ code: "setup_stale", message });
  }
  lastSaid.set(operation, changes);
}
