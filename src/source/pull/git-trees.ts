import { join } from "node:path";
import { BaseforkError } from "../../protocol/errors.ts";
import { displayPath, type RawPath } from "../../protocol/manifest.ts";
import { askGit, type GitOptions, runGit } from "../git.ts";
import type { SpooledFile, SpooledFiles } from "../spool.ts";

const settings = ["-c", "core.sparseCheckout=false", "-c", "core.splitIndex=false", "-c", "core.safecrlf=false"];

const nulSeparated = (items: readonly string[]) => Buffer.from(items.map((item) => `${item}\0`).join(""), "latin1");

/** Builds trees in a repository on the host, through an index of its own, so the user's index and files are untouched. */
export class GitTrees {
  readonly #root: string;
  readonly #env: Record<string, string>;

  private constructor(root: string, env: Record<string, string>) {
    this.#root = root;
    this.#env = env;
  }

  /** The objects go into the repository at `root`. */
  static writingTo(root: string, scratch: string): GitTrees {
    return new GitTrees(root, { GIT_INDEX_FILE: join(scratch, "index") });
  }

  /** The objects stay in `scratch`. Those of the repository at `root`, if there is one, can be read. */
  static async inScratch(root: string | null, scratch: string): Promise<GitTrees> {
    const own = join(scratch, "git");
    await runGit(scratch, ["init", "--quiet", "--bare", "--template=", own]);
    const env = { GIT_INDEX_FILE: join(scratch, "index"), GIT_OBJECT_DIRECTORY: join(own, "objects") };
    if (root === null) return new GitTrees(scratch, { ...env, GIT_DIR: own });
    const objects = await askGit(root, ["rev-parse", "--path-format=absolute", "--git-path", "objects"]);
    return new GitTrees(root, {
      ...env,
      GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(displayPath(objects as RawPath)),
    });
  }

  git(args: readonly string[], options: GitOptions = {}): Promise<string> {
    return askGit(this.#root, [...settings, ...args], { ...options, env: { ...this.#env, ...options.env } });
  }

  async startFrom(commit: string | null): Promise<void> {
    await this.git(["read-tree", commit ?? "--empty"]);
  }

  /** Changes the tree so far, and returns the result. Paths are from the root. */
  async change(written: SpooledFiles, removed: readonly RawPath[]): Promise<string> {
    const prefix = await this.git(["rev-parse", "--show-prefix"]);
    const objects = await this.#store(written);
    const nothing = "0".repeat((await this.git(["hash-object", "--stdin"])).length);
    const lines = [
      ...removed.map((path) => `0 ${nothing}\t${prefix}${path}`),
      ...[...written].map(([path, file]) => `${gitMode(file)} ${objects.get(path)}\t${prefix}${path}`),
    ];
    const update = ["update-index", "--add", "--replace", "-z", "--index-info"];
    const { complaints } = await runGit(this.#root, [...settings, ...update], {
      input: nulSeparated(lines),
      env: this.#env,
    });
    // Git passes over a path that it thinks unsafe, and still succeeds. The file would count as pulled, and then be lost.
    const ignored = /^Ignoring path (.*)/m.exec(complaints)?.[1];
    if (ignored !== undefined) {
      throw new BaseforkError("unsupported", `Git refuses to hold ${JSON.stringify(ignored)}.`, {
        hint: "Rename or remove it. Git takes no name that some system reads as .git, and no .gitmodules that is a link.",
      });
    }
    return this.git(["write-tree"]);
  }

  /** Stores blobs as `git add` would. Only the few files that a filter or a line-ending rule can touch take a process each. */
  async #store(files: SpooledFiles): Promise<Map<RawPath, string>> {
    const objects = new Map<RawPath, string>();
    if (files.size === 0) return objects;
    const attributes = await this.git(
      ["check-attr", "--cached", "-z", "--stdin", "filter", "ident", "working-tree-encoding"],
      {
        input: nulSeparated([...files.keys()]),
      },
    );
    const filtered = new Set(
      [...attributes.matchAll(/([^\0]*)\0[^\0]*\0([^\0]*)\0/g)].flatMap(([, path, value]) =>
        value === "unspecified" || value === "unset" ? [] : path,
      ),
    );

    const plain = [...files].filter(([path, { mode }]) => mode === "link" || !filtered.has(path));
    const input = plain.map(([, { location }]) => `${JSON.stringify(location)}\n`).join("");
    const ids = (await this.git(["hash-object", "-w", "--no-filters", "--stdin-paths"], { input })).split("\n");
    for (const [index, [path]] of plain.entries()) objects.set(path, ids[index] as string);

    for (const [path, { mode, hasCarriageReturn, location }] of files) {
      const asItIs = objects.get(path);
      if (asItIs && (mode === "link" || !hasCarriageReturn)) continue;
      const converted = await this.git(["hash-object", "-w", `--path=${displayPath(path)}`, "--", location]);
      if (!asItIs || (converted !== asItIs && !(await this.#keepsLineEndings(path)))) objects.set(path, converted);
    }
    return objects;
  }

  /** Automatic conversion spares a file that was committed with CRLF. `git hash-object` doesn't look at the index to know. */
  async #keepsLineEndings(path: RawPath): Promise<boolean> {
    const listed = await this.git(["--literal-pathspecs", "ls-files", "--eol", "--", displayPath(path)]);
    return /^i\/(crlf|mixed) +w\/\S* +attr\/(text=auto|\s)/.test(listed);
  }
}

function gitMode({ mode }: SpooledFile): string {
  if (mode === "link") return "120000";
  return Number.parseInt(mode, 8) & 0o100 ? "100755" : "100644";
}
