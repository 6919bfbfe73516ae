import { posix } from "node:path";
import type { Warning } from "../api/warning.ts";
import { hasCode } from "../protocol/errors.ts";
import { displayPath, type RawPath, toRawPath } from "../protocol/manifest.ts";
import { readText } from "./text.ts";

/** Each reason for a warning, with its code and the words that lead its list of paths. */
const concerns = {
  credentials: ["source_withheld", "Withheld, since they may hold credentials (grant values under [secrets] instead)"],
  secretFile: ["source_withheld", "Withheld, since the profile names them in secrets.files"],
  dependencies: ["source_dependencies", "Left out, since a sandbox installs its own (add node_modules to .gitignore)"],
  submodule: ["submodule_missing", "Empty, since these submodules aren't initialised (git submodule update --init)"],
  lfsPointer: ["lfs_pointer", "Sent as Git LFS pointers, since their content isn't here (git lfs pull)"],
  worktree: ["source_worktree", "Left out, since they are other worktrees (add them to .gitignore)"],
  unreadable: ["source_unreadable", "Left out, since they can't be listed"],
} as const;

const namedInWarning = 20;

function warningOf(concern: keyof typeof concerns, paths: RawPath[]): Warning {
  const [code, lead] = concerns[concern];
  const named = paths.slice(0, namedInWarning).map((path) => JSON.stringify(displayPath(path)));
  const more = paths.length > named.length ? ` and ${paths.length - named.length} more` : "";
  return { code, message: `${lead}: ${named.join(", ")}${more}.` };
}

/** Lists those of a profile's secret files that would otherwise have been source. */
export function secretFileWarnings(whole: ReadonlySet<RawPath>, files: string[]): Warning[] {
  const withheld = files.map((file) => toRawPath(posix.normalize(file))).filter((path) => whole.has(path));
  return withheld.length > 0 ? [warningOf("secretFile", withheld)] : [];
}

/** A source's paths and warnings, while they are being gathered. */
export class Listing {
  readonly paths: RawPath[] = [];
  readonly #root: string;
  readonly #noted = new Map<keyof typeof concerns, Set<RawPath>>();

  constructor(root: string) {
    this.#root = root;
  }

  addTracked(path: RawPath) {
    if (path.endsWith(".npmrc") && this.#holdsNpmCredentials(path)) this.note("credentials", path);
    else this.paths.push(path);
  }

  addUntracked(path: RawPath) {
    if (path.startsWith(".env", path.lastIndexOf("/") + 1)) this.note("credentials", path);
    else this.addTracked(path);
  }

  note(concern: keyof typeof concerns, path: RawPath) {
    this.#noted.set(concern, (this.#noted.get(concern) ?? new Set<RawPath>()).add(path));
  }

  get warnings(): Warning[] {
    return [...this.#noted].map(([concern, paths]) => warningOf(concern, [...paths]));
  }

  /** A reference such as `_authToken=${NPM_TOKEN}` is no credential. One in a comment still is. */
  #holdsNpmCredentials(path: RawPath): boolean {
    if (path !== ".npmrc" && !path.endsWith("/.npmrc")) return false;
    try {
      const text = readText(this.#root, displayPath(path), 1_000_000)?.replace(/\$\{[^}\n]{0,200}\}/g, "") ?? "";
      return /(?:_auth|_authToken|_password)["']?[ \t]*=[ \t]*["']?[^\s"']|:\/\/[^\s/:@]*:[^\s/@]+@|PRIVATE KEY/i.test(
        text,
      );
    } catch (error) {
      // A link that leads out is sent as a link. A file that can't be checked is withheld.
      return !hasCode(error, "path_escapes");
    }
  }
}
