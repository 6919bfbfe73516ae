import type { PlanReport } from "../api/plan.ts";
import type { Warning } from "../api/warning.ts";
import type { UsedCompose } from "./compose.ts";
import { asText, type ProfileDocument, tidyPath } from "./document.ts";
import type { ProjectFiles } from "./project-files.ts";
import { allows } from "./secret-rules.ts";
import type { ErrorAt } from "./toml.ts";

const defaultNames = ["compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml"];
const overrideNames = ["compose", "docker-compose"].flatMap((name) => [
  `${name}.override.yml`,
  `${name}.override.yaml`,
]);

/** The files that Compose reads when it is given none. */
export function defaultComposeFiles(project: ProjectFiles): string[] {
  const main = project.first(".", defaultNames);
  return main ? [main, project.first(".", overrideNames) ?? []].flat() : [];
}

const usesCompose = ({ runtime, compose_files = [] }: ProfileDocument) =>
  runtime ? runtime === "docker-compose" : compose_files.length > 0;

/** The Compose project that a profile runs, if it runs one. */
export async function readCompose(
  document: ProfileDocument,
  project: ProjectFiles,
  errorAt: ErrorAt,
): Promise<UsedCompose | undefined> {
  if (!usesCompose(document)) return undefined;
  const listed = (document.compose_files ?? []).map(tidyPath).filter((path, index) => {
    if (/(^|\/)compose\.sandbox\.yaml$/.test(path)) return false;
    if (project.has(path)) return true;
    throw errorAt(
      ["compose_files", index],
      `"${path}" names no file`,
      "Name it by its path from the project's root. Files that Git ignores or `exclude` removes don't count.",
    );
  });
  const files = listed.length > 0 ? listed : defaultComposeFiles(project);
  if (files.length > 0) return readFiles(files, document, project);
  throw errorAt(["runtime"], "asks for Compose, and the project's root has no compose.yaml", "Set compose_files.");
}

export async function readFiles(
  files: string[],
  document: ProfileDocument,
  project: ProjectFiles,
): Promise<UsedCompose> {
  // Other projects never load the YAML parser.
  const { readComposition } = await import("../compose/composition.ts");
  const { compose_profiles: profiles = [], env, secrets } = document;
  const isSecret = (name: string) => allows(secrets?.allow ?? [], name);
  return { files, profiles, ...(await readComposition(project, { files, profiles, env: asText(env), isSecret })) };
}

export function unusedComposeWarnings(document: ProfileDocument, project: ProjectFiles): Warning[] {
  const [file] = document.runtime ? (document.compose_files ?? []) : defaultComposeFiles(project);
  if (!file) return [];
  const message = `${file} isn't run. To run it, set runtime = "docker-compose" in the profile, which \`basefork init\` writes if there is none, and drop the steps and services that it replaces.`;
  return [{ code: "compose_not_run", message }];
}

export function composeReport({ files, services }: UsedCompose): NonNullable<PlanReport["compose"]> {
  return {
    files,
    services: services.map(({ name, image, build, ports, at: { file, line } }) => ({
      name,
      image,
      built: build !== undefined,
      ports: ports.map(({ target, published, protocol }) => ({ target, published, protocol })),
      file,
      line,
    })),
    previewCandidates: services.flatMap(({ name, pagePorts }) =>
      pagePorts.map(({ target, published, at: { file, line } }) => ({
        service: name,
        port: Number(published) || target,
        file,
        line,
      })),
    ),
  };
}
