import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

const settings = [
  ...["user.name=Test", "user.email=test@example.org", "commit.gpgSign=false"],
  ...["protocol.file.allow=always", "gc.auto=0"],
].flatMap((setting) => ["-c", setting]);

/** Writes these files, by their paths under `root`. */
export function writeFiles(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content);
  }
}

/** A function that runs Git in `cwd`, with an identity of its own. The options are those of `execFileSync`. */
export const gitIn =
  (cwd, options = {}) =>
  (...args) =>
    execFileSync("git", [...settings, ...args], { cwd, stdio: "pipe", ...options });

/** A repository at `root` with these files committed, and a function that writes more. */
export function repositoryAt(root, files) {
  const git = gitIn(root, { encoding: "utf8" });
  writeFiles(root, files);
  git("init", "-b", "main");
  git("add", "-A");
  git("commit", "--quiet", "-m", "Start");
  return { root, git, write: (more) => writeFiles(root, more) };
}
