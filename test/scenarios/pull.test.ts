import { existsSync, readdirSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { output, projectWith, sharedHome } from "../support/project.ts";
import { folderWith } from "../support/source-repository.ts";

const shared = sharedHome();
const noSpares = "[pool]\nspares = 0";
const projectOf = (files, profile = "") => projectWith(shared, files, `${profile}\n${noSpares}`);
const git = (project, ...args) =>
  project
    .git(...args)
    .toString()
    .trim();
const changesIn = (project, commit) => git(project, "diff", "--name-status", "--no-renames", `${commit}^`, commit);
const onHost = (project, path) => readFileSync(project.at(path), "utf8");
const refusal = (code, text) => ({ code, message: expect.stringContaining(text) });

test("the host's uncommitted edits are a commit of their own, and a path never sent is no deletion", async () => {
  const files = { a: "1", b: "1", c: "1", d: "1", "huge/x": "1", ".npmrc": "_authToken=npm_0123456789" };
  const project = projectOf(files, 'exclude = ["huge/**"]');
  project.write({ a: "host", untracked: "host", ".env": "KEY=value" });
  rmSync(project.at("c"));
  const task = await project.up();
  project.write({ untracked: "not synced" });
  await output(task, "echo task >a; chmod +x b; rm d; ln -s a link; printf '\\377' >\"$(printf 'new\\n\\377')\"");
  const status = git(project, "status", "--porcelain");

  const first = await task.pull();
  expect(changesIn(project, first.commit)).toBe('M\ta\nM\tb\nD\td\nA\tlink\nA\t"new\\n\\377"');
  expect(changesIn(project, `${first.commit}^`)).toBe("M\ta\nD\tc\nA\tuntracked");
  expect(git(project, "show", `${first.commit}:untracked`, `${first.commit}^:a`)).toBe("hosthost");
  expect(git(project, "ls-tree", first.commit, "b", "link")).toMatch(/^100755.*\n120000/);
  expect(git(project, "rev-parse", `${first.commit}~2`)).toBe(git(project, "rev-parse", "HEAD"));
  expect(git(project, "status", "--porcelain")).toBe(status);

  expect((await task.pull()).commit).toBe(first.commit);
  await output(task, "echo again >a");
  const second = await task.pull();
  expect(git(project, "rev-parse", `${second.commit}^`)).toBe(first.commit);
  expect(changesIn(project, second.commit)).toBe("M\ta");

  const foreign = git(project, "commit-tree", "-p", second.commit, "-m", "Mine", "HEAD^{tree}");
  project.git("branch", "-f", "basefork/main", foreign);
  await expect(task.pull()).rejects.toMatchObject(refusal("conflict", "didn't come from task"));
  await expect(task.pull({ branch: "main" })).rejects.toMatchObject(refusal("conflict", "checked out"));
});

test("every byte value comes home, by both kinds of pull, and a file that Git won't hold never counts as pulled", async () => {
  const project = projectOf({ a: "1" });
  const task = await project.up();
  const bytes = Buffer.alloc(5 << 20).map((_, index) => index);
  await task.files.write("bytes", bytes);
  const { commit } = await task.pull();
  await task.pull({ worktree: true });
  expect(readFileSync(project.at("bytes")).equals(bytes)).toBe(true);
  expect(git(project, "rev-parse", `${commit}:bytes`)).toBe(git(project, "hash-object", "bytes"));

  await task.files.write("dir\\.git", "work");
  await expect(task.pull({ branch: "other" })).rejects.toMatchObject(refusal("unsupported", "Git refuses"));
  await expect(task.remove()).rejects.toMatchObject({ code: "unpulled_changes" });
});

test("a repository with no commit", async () => {
  const project = folderWith({ a: "host", ".basefork/sandbox.toml": `version = 1\n${noSpares}` });
  project.git("init", "-b", "main");
  const task = await shared.basefork.up({ dir: project.root });
  await output(task, "echo task >a");
  expect((await task.diff()).patch).toMatch(/^-host\n.*\n\+task$/m);
  expect(changesIn(project, (await task.pull()).commit)).toBe("M\ta");
  expect(git(project, "rev-list", "--count", "basefork/main")).toBe("2");
});

test("after a merge, either side may go on editing what was pulled", async () => {
  const project = projectOf({ a: "1", b: "1", c: "1" });
  const task = await project.up();
  await output(task, "echo pulled | tee a b c");
  project.git("merge", (await task.pull()).branch);
  project.write({ a: "host\n", c: "host\n" });
  await output(task, "echo task | tee b c");
  await expect(task.sync()).rejects.toMatchObject({ code: "conflict", message: expect.stringMatching(/: c$/) });

  project.git("checkout", "c");
  await task.sync();
  expect(await output(task, "cat a b c")).toBe("host\ntask\ntask");
  expect((await task.diff()).patch).toMatch(/^-pulled\n\+task$/m);
  expect(changesIn(project, (await task.pull()).commit)).toBe("M\tb\nM\tc");
});

test("work comes home after its worktree was deleted, ignored files that it committed included", async () => {
  const project = projectOf({ a: "1", ".gitignore": "*.log\n" });
  const dir = join(project.root, "../feature");
  project.git("worktree", "add", "-b", "feature", dir);
  project.write({ "../feature/uncommitted": "host" });
  const task = await project.up(undefined, { dir });
  await output(task, "echo task | tee a kept.log other.log; git add -f kept.log; git commit -qm Log");
  project.git("worktree", "remove", "--force", dir);
  await project.json("pull", "feature");
  expect(changesIn(project, "basefork/feature")).toBe("M\ta\nA\tkept.log");
  expect(git(project, "show", "basefork/feature:uncommitted")).toBe("host");
  await task.remove();
});

test("in a subfolder project with autocrlf, only the edited lines differ", async () => {
  const profile = `version = 1\n${noSpares}`;
  const project = projectOf({ "web/.basefork/sandbox.toml": profile, "web/a": "1\n2\n", "web/b": "1\n", top: "1\n" });
  project.write({ "web/dos": "1\r\n2\r\n", "web/dos-unedited": "1\r\n" });
  project.commit();
  project.git("config", "core.autocrlf", "true");
  for (const path of ["web/a", "web/b", "web/dos-unedited"]) rmSync(project.at(path));
  project.git("checkout", ".");
  project.write({ top: "not this project's", "web/dos-unedited": "1\r\n" });
  const task = await project.up(undefined, { dir: project.at("web") });
  await output(task, "sed -i s/2/3/ a dos");
  expect((await task.diff()).patch).toContain("+++ b/a\n@@ -1,2 +1,2 @@\n 1\n-2\n+3\n");
  const { commit } = await task.pull();
  expect(git(project, "diff", "--numstat", "HEAD", commit)).toBe("1\t1\tweb/a\n1\t1\tweb/dos");
});

test("--worktree writes the changes into the working files, or on a conflict none of them", async () => {
  const project = projectOf({ a: "1", b: "1", gone: "1", "dir/x": "1" });
  const task = await project.up();
  await output(task, "rm -r gone dir; echo task | tee a b dir .env; chmod 755 b");
  project.write({ a: "host", ".env": "KEY=value" });
  await expect(task.pull({ worktree: true })).rejects.toMatchObject(refusal("conflict", ".env, a"));
  expect(git(project, "status", "--porcelain")).toBe("M a\n?? .env");

  project.git("checkout", "a");
  rmSync(project.at(".env"));
  await task.pull({ worktree: true });
  expect(["a", "dir", ".env"].map((path) => onHost(project, path))).toEqual(Array(3).fill("task\n"));
  expect([existsSync(project.at("gone")), statSync(project.at("b")).mode & 0o777]).toEqual([false, 0o755]);
  expect((await task.sync()).files).toEqual([]);
  expect(await output(task, "cat .env")).toBe("task");
  await task.remove();
});

test("a pull runs no hook, and writes nothing through a link", async () => {
  const outside = folderWith();
  const project = projectOf({ a: "1" });
  const hook = `#!/bin/sh\ntouch ${outside.at("ran")}\n`;
  project.git("config", "core.hooksPath", "hooks");
  symlinkSync(outside.root, project.at("link"));
  const task = await project.up();
  await task.files.write("hook", hook);
  await output(
    task,
    `chmod +x hook; rm link; mkdir -p link hooks .git/hooks sub/.GIT; echo task >link/x
     for to in .git/hooks/post-merge sub/.GIT/config hooks/reference-transaction; do cp hook $to; done; rm hook`,
  );
  const { commit } = await task.pull();
  expect(changesIn(project, commit)).toBe("A\thooks/reference-transaction\nD\tlink\nA\tlink/x");
  await task.pull({ worktree: true });
  expect(onHost(project, "link/x")).toBe("task\n");

  await output(task, "mkdir later; echo task >later/x");
  symlinkSync(outside.root, project.at("later"));
  await expect(task.pull({ worktree: true })).rejects.toMatchObject(refusal("conflict", "later"));
  await task.pull({ branch: "second" });
  expect(readdirSync(outside.root)).toEqual([]);
  expect(existsSync(project.at(".git/hooks/post-merge"))).toBe(false);
});

test("a granted secret is masked in a diff, and its file is refused by both kinds of pull", async () => {
  const secret = "tk_0123456789abcdef";
  const project = projectOf({ ".gitignore": ".env\n" }, '[secrets]\nallow = ["TOKEN"]');
  project.write({ ".env": `TOKEN=${secret}` });
  await project.json("secrets", "grant");
  const task = await project.up();
  await output(task, 'echo "key: $TOKEN" >config.yml');
  const { stdout, stderr } = await project.run(["diff"]);
  expect(stdout).toContain("+key: [REDACTED]");
  expect(stderr).toContain("redacted");
  for (const worktree of [false, true]) {
    await expect(task.pull({ worktree })).rejects.toMatchObject(
      refusal("secret_in_file", "config.yml holds the value of TOKEN"),
    );
  }

  // A changed profile withholds the value from now on, and it is still a secret.
  project.setProfile(`[secrets]\nallow = ["TOKEN", "OTHER"]\n${noSpares}`);
  project.git("commit", "-qam", "Allow another");
  await project.up();
  await expect(task.pull()).rejects.toMatchObject(refusal("secret_in_file", "config.yml holds the value of TOKEN"));
  await project.json("secrets", "grant");

  await output(task, 'rm config.yml; touch "$TOKEN.json"');
  expect(JSON.stringify(await task.diff())).not.toContain(secret);
  await expect(task.pull()).rejects.toMatchObject(refusal("secret_in_file", "[REDACTED].json"));
  expect(git(project, "status", "--porcelain") + git(project, "branch", "--list", "basefork/*")).toBe("");
});
