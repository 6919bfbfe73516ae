import type { Warning } from "../../api/warning.ts";
import type { PresetName } from "../presets.ts";
import type { ProjectFiles } from "../project-files.ts";
import type { Language } from "../versions.ts";

/** One language's part of a project: what is installed in a folder, and what could be run from it. */
export interface Stack {
  language: Language;
  folder: string;
  packageManager: string;
  /**
   * How to install it. Called only for a project with no profile file, so a version that the file overrides is never
   * judged.
   */
  install(): Promise<Install | undefined>;
  apps: App[];
  /** The databases whose clients it depends on. */
  presets: PresetName[];
  env: Record<string, string>;
  warnings?: Warning[];
}

export interface Install {
  /** Run at the project's root. */
  command: string;
  /** Paths from the project's root. Unset when the install may read any file. */
  cacheKey?: string[];
  warnings?: Warning[];
}

/** A server. */
export interface App {
  framework: string;
  /** Where `command` runs. */
  folder: string;
  command: string;
  /** The scripts that `command` runs. */
  scripts?: string;
  /** Set only where it is certain. */
  port?: number;
  reloads?: boolean;
  /** Brings its database up to date. It also reads what the install does. */
  migrate?: Required<Pick<Install, "command" | "cacheKey">>;
  warnings?: Warning[];
}

/** Finds its stack in `folder`, if it is there. `env` is what the project's example dotenv file sets. */
export type Detector = (
  project: ProjectFiles,
  folder: string,
  env: Record<string, string>,
) => Promise<Stack | undefined>;

/** The presets whose client's name is in `text`. */
export const presetsFor = (text: string, clients: Record<PresetName, RegExp>): PresetName[] =>
  (Object.keys(clients) as PresetName[]).filter((preset) => clients[preset].test(text));

/** Whether a path lies in a folder that holds something other than the project's app. */
export const isIncidental = (path: string) =>
  /(^|\/)([._][^/]+|examples?|samples?|demos?|tests?|testdata|e2e|fixtures?|templates?|docs?|bench(es|marks?)?|scripts|tools|vendor|third_party|node_modules)(\/|$)/.test(
    path,
  );

const sourcesRead = 40;

/** Whether `listens` is in the project's own code below `folder`. Only a few files are read, chosen by their paths. */
export function codeListens(project: ProjectFiles, folder: string, sources: RegExp, listens: RegExp): boolean {
  const paths = project.landmarks(folder, sources).filter((path) => !isIncidental(path));
  const likeliest = [/(serve|daemon|listen)[^/]*$/, /serve|http|web|api|app|cmd|lib\./].flatMap((name) =>
    paths.filter((path) => name.test(path)),
  );
  return [...new Set(likeliest)]
    .slice(0, sourcesRead)
    .some((path) => listens.test(project.head(folder, path).split("#[cfg(test)]")[0] ?? ""));
}
