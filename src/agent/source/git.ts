import { chownSync, mkdtempSync, readdirSync, rmSync, statfsSync, writeFileSync } from "node:fs";
import { buffer, text } from "node:stream/consumers";
import { BaseforkError } from "../../protocol/errors.ts";
import { injected, layout } from "../../protocol/layout.ts";
import type { RawPath } from "../../protocol/manifest.ts";
import { takingTurns } from "../../protocol/turns.ts";
import { Job } from "../commands/job.ts";
import { sentinelMark } from "../freshness/sentinel-mark.ts";

/** Output that is never source, even in a project with no .gitignore. */
const neverSource = ["node_modules/", ".next/", ".venv/", "__pycache__/", `*${sentinelMark}*`];

const noGit = "The sandbox's image has no Git.";

/** Runs a script with a scratch folder as `$1`, which holds each of `lists` as a file of NUL-ended paths. */
async function runScript(script: string, lists: Record<string, RawPath[]> = {}) {
  const scratch = mkdtempSync(`${layout.volatile}/basefork-git-`);
  try {
    chownSync(scratch, layout.user.uid, layout.user.gid);
    writeFileSync(`${scratch}/exclude`, neverSource.map((pattern) => `${pattern}\n`).join(""));
    for (const [name, paths] of Object.entries(lists)) {
      writeFileSync(`${scratch}/${name}`, paths.map((path) => `${path}\0`).join(""), "latin1");
    }
    const job = await Job.start({ command: ["/bin/sh", "-ec", `${preamble}\n${script}`, "sh", scratch] });
    const [exitCode, stdout, stderr] = await Promise.all([job.exited, buffer(job.stdout), text(job.stderr)]);
    return { stdout, failure: exitCode === 0 ? null : stderr.trim().slice(-1000) };
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

// Hooks that were installed in the sandbox are for the user's commits, and the project's own programs are not Git.
const preamble = `
PATH=/usr/local/bin:/usr/bin:/bin:${injected.programs}:$PATH
command -v git >/dev/null || { echo "${noGit}" >&2; exit 1; }
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.safecrlf=false "$@"; }
`;

const snapshotMessage = "Snapshot of the source";

const snapshotScript = (fresh: boolean) => `
if [ ! -e .git ]; then
  git init --quiet --initial-branch=main --template=
  mkdir .git/info
  cat "$1/exclude" >.git/info/exclude
  printf '[user]\\n\\tname = Basefork\\n\\temail = basefork@localhost\\n' >>.git/config
fi
record() {
  [ ! -s "$1/removed" ] || git update-index --force-remove -z --stdin <"$1/removed"
  [ ! -s "$1/written" ] || git update-index --add --remove --replace -z --stdin <"$1/written"
}
head=$(git rev-parse --quiet --verify HEAD) || head=
parent=
${
  fresh
    ? 'record "$1"'
    : `
# Commits made in the sandbox stay, an amended snapshot among them, and what is staged there stays out of this one.
if [ -n "$head" ]; then
  [ "$(git log --all --max-count=2 --no-show-signature --format=%s)" = "${snapshotMessage}" ] || parent="-p $head"
  if [ "$(git write-tree 2>/dev/null)" != "$(git rev-parse "$head^{tree}")" ]; then
    record "$1"
    export GIT_INDEX_FILE="$1/index"
    git read-tree "$head"
  fi
fi
record "$1"`
}
tree=$(git write-tree)
commit=$(git commit-tree --no-gpg-sign $parent -m "${snapshotMessage}" "$tree")
git update-ref HEAD "$commit" "$head"
`;

/** As the agent starts, when no Git runs: a lock that a killed one left would fail every later commit. */
export function removeStaleLocks(): void {
  const repository = `${layout.workspace}/.git`;
  try {
    const refs = readdirSync(`${repository}/refs`, { recursive: true, encoding: "utf8" }).map((name) => `refs/${name}`);
    for (const name of [...readdirSync(repository), ...refs])
      if (name.endsWith(".lock")) rmSync(`${repository}/${name}`);
  } catch {
    // The workspace has no repository yet, or one that its user has rearranged.
  }
}

const inTurn = takingTurns();

/** Commits these paths, so that the workspace is a clean checkout. Returns Git's complaint, if it has one. */
export async function commitSnapshot(change: { removed: RawPath[]; written: RawPath[]; fresh: boolean }) {
  const { fresh, ...lists } = change;
  // That of a sync whose caller has gone may still be running.
  const { failure } = await inTurn(() => runScript(snapshotScript(fresh), lists));
  if (failure === null) return null;
  // Git has many words for a full disk. As an error it has the next sync commit these paths again.
  const { bavail, bsize } = statfsSync(layout.workspace);
  if (bavail * bsize > 2 ** 20 && !failure.includes("No space left on device")) return failure;
  throw Object.assign(new Error("the files arrived, but Git could not commit them."), { code: "ENOSPC" });
}

const pathsIn = (output: Buffer) => output.toString("latin1").split("\0").slice(0, -1) as RawPath[];

/** What the workspace's own repository tracks, ignored or not. Nothing, if that is gone or broken. */
export const listTracked = async () => pathsIn((await runScript("git ls-files -z")).stdout);

/** Every file that the project's ignore rules leave, whatever has become of the workspace's own repository. */
export async function listUnignored(folder = "" as RawPath): Promise<RawPath[]> {
  const { stdout, failure } = await runScript(
    `
git init --quiet --bare --template= "$1/empty"
cd "./$(tr -d '\\0' <"$1/folder")"
git --git-dir="$1/empty" --work-tree=. ls-files -z --others --exclude-standard --exclude-from="$1/exclude"`,
    { folder: [folder] },
  );
  if (failure === noGit) {
    throw new BaseforkError("image_unavailable", `${noGit} Basefork needs it to tell source from output.`, {
      hint: "Set `image` in the profile to one with Git, such as node:22 in place of node:22-slim.",
    });
  }
  if (failure !== null) throw new Error(`Git could not list the workspace: ${failure}`);
  const listed = pathsIn(stdout).map((path) => (folder + path) as RawPath);
  // Git gives a repository inside this one as a folder, and doesn't look into it.
  const nested: RawPath[][] = [];
  for (const path of listed) if (path.endsWith("/")) nested.push(await listUnignored(path));
  return listed.filter((path) => !path.endsWith("/")).concat(...nested);
}
