import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, relative, resolve } from "node:path";
import { BaseforkError } from "../protocol/errors.ts";
import { profileFiles } from "../protocol/layout.ts";
import { realFolder, runGit } from "./git.ts";
import { findCommit } from "./revisions.ts";

/** A project as one worktree holds it. Every path is absolute, with no link on it. */
export interface Checkout {
  /** The same for all worktrees of a repository: its common Git folder, and the project's subfolder. */
  projectKey: string;
  /** The project's folder in this worktree. */
  root: string;
  /** The same folder in the main worktree; `root` where there is none. */
  mainRoot: string;
  /** A suggestion, from folder names. It may hold any character. */
  projectName: string;
  /** For a detached HEAD, the name of the worktree's folder. */
  branch: string;
}

const projectMarkers = [
  ...profileFiles,
  "package-lock.json",
  "npm-shrinkwrap.json",
  "pnpm-lock.yaml",
  "yarn.lock",
  "bun.lock",
  "bun.lockb",
  "uv.lock",
  "poetry.lock",
  "Pipfile.lock",
  "go.sum",
  "Cargo.lock",
];

/** Locating a project and reading it are one moment, and asking Git twice would take a tenth of a quick `up`. */
let justLocated: { root: string; commit: string | null; at: number } | undefined;
const sameMomentMs = 3;

/** Finds the project at `dir`: the nearest folder at or above it with a profile or lockfile, or the worktree's top. */
export async function locateCheckout(dir: string): Promise<Checkout> {
  const here = realFolder(resolve(dir));
  const { top, commonDir, head, commit } = await locateWorktree(here);
  let root = here;
  while (root !== top && !projectMarkers.some((marker) => existsSync(join(root, marker)))) root = dirname(root);

  justLocated = { root, commit, at: performance.now() };
  const subfolder = relative(top, root);
  const inMain = join(dirname(commonDir), subfolder);
  const repository = basename(commonDir).startsWith(".") ? basename(dirname(commonDir)) : basename(commonDir, ".git");
  return {
    projectKey: subfolder ? `${commonDir}//${subfolder}` : commonDir,
    root,
    mainRoot: basename(commonDir) === ".git" && existsSync(inMain) ? inMain : root,
    projectName: subfolder ? `${repository}-${basename(subfolder)}` : repository,
    branch: head === "HEAD" ? basename(top) : head.replace(/^refs\/heads\//, ""),
  };
}

/** The commit that is checked out at `root`, or null before the first. */
export async function headCommit(root: string): Promise<string | null> {
  const known =
    justLocated?.root === root && performance.now() - justLocated.at < sameMomentMs ? justLocated : undefined;
  return known ? known.commit : findCommit(root, "HEAD");
}

async function locateWorktree(dir: string) {
  const questions = [
    "--is-inside-work-tree",
    "--show-cdup",
    "--git-common-dir",
    "--revs-only",
    "HEAD",
    "--symbolic-full-name",
  ];
  const { output } = await runGit(dir, ["rev-parse", ...questions, "HEAD"]);
  // Only the common folder's name can hold a newline. HEAD gets no line before the first commit.
  const [, up, common, commit = null, head] =
    /^true\n([./]*)\n(.+?)\n(?:([0-9a-f]{40,64})\n(HEAD|refs\/[^\n]+)\n)?$/s.exec(output.toString()) ?? [];
  if (up === undefined || common === undefined) {
    throw new BaseforkError("not_a_repository", `${dir} is a bare repository, or inside a .git folder.`, {
      hint: "Run the command in a working tree. `git worktree add PATH` makes one.",
    });
  }
  return {
    top: resolve(dir, up),
    commit,
    commonDir: realpathSync.native(resolve(dir, common)),
    head: head ?? (await runGit(dir, ["symbolic-ref", "HEAD"])).output.toString().trimEnd(),
  };
}
