import type { Warning } from "../api/warning.ts";
import { composeProject, composeSteps, type UsedCompose } from "./compose.ts";
import type { Stack } from "./detect/stack.ts";
import { asText, excludedIn, type ProfileDocument, tidyPath } from "./document.ts";
import { resolvePreviews } from "./previews.ts";
import type { Profile } from "./profile.ts";
import type { ProjectFiles } from "./project-files.ts";
import { checkNames, checkPreviewUrls } from "./references.ts";
import { resourcesOf } from "./resources.ts";
import { resolveServices } from "./services.ts";
import { resolveSteps } from "./steps.ts";
import type { ErrorAt } from "./toml.ts";
import { resolveToolchain } from "./toolchain.ts";
import { duration } from "./units.ts";

/** Checks a document against itself and the project, and fills in every default. */
export async function resolveProfile(
  document: ProfileDocument,
  compose: UsedCompose | undefined,
  stacks: Stack[],
  project: ProjectFiles,
  errorAt: ErrorAt,
): Promise<{ profile: Profile; toolchain: string[]; warnings: Warning[] }> {
  const containers = compose?.services ?? [];
  checkNames(
    document,
    containers.map(({ name }) => name),
    errorAt,
  );
  const toolchain = await resolveToolchain(document, stacks, project, errorAt);
  const { services, ...presets } = await resolveServices(document, containers, project, errorAt);
  const { previews, warnings } = resolvePreviews(document, services, errorAt);
  checkPreviewUrls(document, previews, errorAt);

  // An app usually needs its migration, so the migration doesn't wait for the app.
  const required = document.services?.required ?? [];
  const taskSetupNeeds =
    required.length > 0
      ? required.filter((name) => !previews.some(({ service }) => service === name))
      : services.filter(({ preset }) => preset).map(({ name }) => name);
  const { allow = [], files = [".env", ".env.local"], sets = [] } = document.secrets ?? {};

  const steps = await resolveSteps(document, project, services, taskSetupNeeds, errorAt);

  const profile: Profile = {
    tools: [...toolchain.tools, ...presets.tools, ...(compose ? [{ name: "docker", version: "*" } as const] : [])],
    ...(document.image && { image: document.image }),
    ...(compose && { compose: composeProject(compose) }),
    prepare: [
      ...toolchain.prepare,
      ...presets.prepare,
      ...composeSteps(containers, { services, previews, ...steps }, project),
    ],
    ...steps,
    services,
    previews,
    env: { ...presets.env, ...asText(document.env) },
    exclude: excludedIn(document),
    ...(document.lanes && { lanes: document.lanes }),
    ...(document.resources && { resources: resourcesOf(document.resources) }),
    secrets: { allow, files: files.map(tidyPath), sets },
    network: { egress: document.network?.egress ?? "public" },
    pool: { spares: 1, ...document.pool },
    lifecycle: {
      pauseAfterMs: duration.optional().parse(document.lifecycle?.pause_after),
      stopAfterMs: duration.optional().parse(document.lifecycle?.stop_after),
      deleteAfterMs: duration.optional().parse(document.lifecycle?.delete_after),
    },
  };
  return { profile, toolchain: toolchain.entries, warnings };
}
