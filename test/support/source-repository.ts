import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { gitIn, writeFiles } from "./git-folder.ts";

/** A folder with these files, removed when the test ends. A test that runs beside others passes its own `onTestFinished`. */
export function folderWith(files = {}, whenFinished = onTestFinished) {
  const parent = realpathSync(mkdtempSync(join(tmpdir(), "basefork-source-")));
  whenFinished(() => rmSync(parent, { recursive: true, force: true }));
  const root = join(parent, "app");
  mkdirSync(root);
  const folder = {
    root,
    at: (path) => join(root, path),
    git: gitIn(root),
    write: (more) => writeFiles(root, more),
    commit() {
      folder.git("add", "-A");
      folder.git("commit", "--allow-empty", "-m", "Change");
    },
  };
  folder.write(files);
  return folder;
}

/** The same, as a repository on the branch `main` with the files committed. */
export function repositoryWith(files = {}, whenFinished?) {
  const repository = folderWith(files, whenFinished);
  repository.git("init", "-b", "main");
  repository.commit();
  return repository;
}
