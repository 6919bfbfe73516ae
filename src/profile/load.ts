import { posix } from "node:path";
import type { Limits } from "../api/limits.ts";
import type { PlanReport } from "../api/plan.ts";
import type { Warning } from "../api/warning.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { profileFiles } from "../protocol/layout.ts";
import { secretFileWarnings } from "../source/listing.ts";
import type { Source } from "../source/source.ts";
import { composeReport, readCompose, unusedComposeWarnings } from "./compose-files.ts";
import { proposeDocument } from "./detect/propose.ts";
import type { Stack } from "./detect/stack.ts";
import { surveyStacks } from "./detect/survey.ts";
import { documentSchema, excludedIn, listOf, type ProfileDocument, secretFilesIn, tidyPath } from "./document.ts";
import { printDocument } from "./print.ts";
import type { Profile } from "./profile.ts";
import { ProjectFiles } from "./project-files.ts";
import { resolveProfile } from "./resolve.ts";
import { type ErrorAt, readToml } from "./toml.ts";

export interface LoadedProfile {
  profile: Profile;
  /** The profile file's path in the project; null if the profile was detected. */
  file: string | null;
  /** The profile in its file's own keys, with the runtime and the toolchain filled in. */
  document: ProfileDocument;
  detected: PlanReport["detected"];
  compose: PlanReport["compose"];
  warnings: Warning[];
}

/** The project's profile: its file's, or else detection's. `source` is whole; the profile's `exclude` is applied here. */
export async function loadProfile(source: Source, limits: Limits): Promise<LoadedProfile> {
  for (const file of profileFiles) {
    const text = await source.readText(file, limits.documentBytes);
    if (text === undefined) continue;
    const { value: document, warnings, errorAt } = readToml(text, file, documentSchema, "invalid_profile");
    warnings.push(...secretFileWarnings(source.paths, secretFilesIn(document)));
    const project = new ProjectFiles(source.without(excludedIn(document)), limits.documentBytes);
    const stacks = await surveyStacks(project, foldersIn(document));
    return complete({ file, document, warnings }, stacks, project, errorAt);
  }
  return detectProfile(source, limits);
}

/** The `exclude` of a profile file, which a remote client needs before it sends anything else. */
export function excludedBy(file: string, text: string): { exclude: string[]; secretFiles: string[] } {
  const { value } = readToml(text, file, documentSchema, "invalid_profile");
  return { exclude: excludedIn(value), secretFiles: secretFilesIn(value) };
}

/** What detection proposes, as the text of a profile file. A file that the project already has plays no part. */
export async function detectedProfileText(source: Source, limits: Limits): Promise<string> {
  return printDocument((await detectProfile(source, limits)).document);
}

async function detectProfile(source: Source, limits: Limits): Promise<LoadedProfile> {
  const project = new ProjectFiles(source, limits.documentBytes);
  const stacks = await surveyStacks(project, []);
  const errorAt: ErrorAt = (path, problem) =>
    new BaseforkError("invalid_profile", `In the detected profile, ${path.join(".")} ${problem}.`, {
      hint: `Describe the project in ${profileFiles[0]}.`,
    });
  return complete({ file: null, ...(await proposeDocument(project, stacks)) }, stacks, project, errorAt);
}

async function complete(
  { file, document, warnings }: Pick<LoadedProfile, "file" | "document" | "warnings">,
  stacks: Stack[],
  project: ProjectFiles,
  errorAt: ErrorAt,
): Promise<LoadedProfile> {
  const compose = await readCompose(document, project, errorAt);
  const runtime = compose ? "docker-compose" : "native";
  const { profile, toolchain, ...resolved } = await resolveProfile(document, compose, stacks, project, errorAt);
  const report = compose ? composeReport(compose) : null;
  const main = stacks.find(({ apps }) => apps.length > 0) ?? stacks[0];
  const listeners = [...profile.previews, ...profile.services.filter(({ preset }) => !preset)];
  return {
    profile,
    file,
    document: { ...document, runtime, toolchain: toolchain.length === 1 ? toolchain[0] : toolchain },
    detected: {
      stack: main?.apps[0]?.framework ?? main?.language ?? (compose ? "compose" : "unknown"),
      runtime,
      toolchain: toolchain.join(", "),
      packageManager: main?.packageManager ?? null,
      ports: [...new Set([...listeners, ...(report?.previewCandidates ?? [])].flatMap(({ port }) => port ?? []))],
    },
    compose: report,
    warnings: [...warnings, ...resolved.warnings, ...(compose?.warnings ?? unusedComposeWarnings(document, project))],
  };
}

/** The folders in which a profile installs or runs something. */
function foldersIn({ setup = [], service = [] }: ProfileDocument): string[] {
  const keyed = setup.flatMap((step) => listOf(step.cache_key)).map((key) => posix.dirname(key));
  return [...keyed, ...service.flatMap(({ cwd }) => cwd ?? [])].map(tidyPath);
}
