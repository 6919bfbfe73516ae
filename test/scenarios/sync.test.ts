import { chmodSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { eventually, get } from "../support/home.ts";
import { output, projectWith, serverOf, sharedHome } from "../support/project.ts";
import { repositoryWith } from "../support/source-repository.ts";

const shared = sharedHome();
const projectOf = (files, profile = "") => projectWith(shared, files, `${profile}\n[pool]\nspares = 0`);
const changed = ({ files }) => files.map(({ path }) => path);
const holds = (task, path, text) => eventually(async () => (await output(task, ["cat", path])) === text);

test("bytes, names, modes and links arrive exactly, as a clean checkout with one commit", async () => {
  const names = ["é 漢字", "line\nbreak", 'it\'s "quoted"', "-rf", "back\\slash", ":(top)*"];
  const project = projectOf({ "run.sh": "", gone: "", swap: "", "dir/x": "", ".gitignore": "*.log\n" });
  const task = await project.up();
  await output(task, "echo built >dir/build.log");

  const bytes = Buffer.alloc(5 << 20).map((_, index) => index);
  for (const path of ["gone", "swap", "dir"]) rmSync(project.at(path), { recursive: true });
  project.write({ ...Object.fromEntries(names.map((name) => [name, name])), bytes, "swap/inner": "inner" });
  writeFileSync(Buffer.concat([Buffer.from(project.at("raw")), Buffer.of(0xff)]), "raw");
  const links = { file: "run.sh", folder: "swap", nowhere: "missing", outside: "../../etc" };
  for (const [name, text] of Object.entries(links)) symlinkSync(text, project.at(name));
  chmodSync(project.at("run.sh"), 0o755);
  expect(changed(await task.sync())).toContain("run.sh");

  for (const each of [task, await project.up("fresh")]) {
    expect(Buffer.compare(await each.files.readBytes("bytes"), bytes)).toBe(0);
    expect(await output(each, ["cat", "--", ...names, "swap/inner"])).toBe(`${names.join("")}inner`);
    expect(await output(each, ["readlink", ...Object.keys(links)])).toBe(Object.values(links).join("\n"));
    expect(await output(each, "cat $(printf 'raw\\377'); stat -c %a run.sh; test ! -e gone -a ! -e dir/x")).toBe(
      "raw755",
    );
    expect(await output(each, "git status --porcelain; git remote; git rev-list --all --count")).toBe("1");
    expect((await each.diff()).files).toEqual([]);
  }
  expect(await output(task, "cat dir/build.log")).toBe("built");
});

test("what was deleted or became a folder since the base was built is gone from a fork, and its build output stays", async () => {
  const step = '[[setup]]\nid = "build"\ncommand = "cat gone swap dir/x >dir/build.log"\ncache_key = "lock"';
  const project = projectOf({ lock: "", gone: "1", swap: "2", "dir/x": "3", ".gitignore": "*.log\n" }, step);
  await project.provision();
  for (const path of ["gone", "swap", "dir"]) rmSync(project.at(path), { recursive: true });
  project.write({ "swap/inner": "inner" });
  const look = "ls -d gone swap/* dir/* 2>/dev/null; cat dir/build.log";
  expect(await output(await project.up(), look)).toBe("dir/build.log\nswap/inner\n123");
});

test("submodules arrive without their .git; an empty one, an LFS pointer and a dotenv file are reported", async () => {
  const pointer = `version https://git-lfs.github.com/spec/v1\noid sha256:${"a".repeat(64)}\nsize 12345\n`;
  const project = projectOf(
    { "pointer.bin": pointer, "real.bin": pointer, "keys.txt": "KEY=value" },
    '[secrets]\nfiles = ["./keys.txt", "absent.txt"]',
  );
  const library = repositoryWith({ "index.js": "library" });
  for (const path of ["full", "empty"]) project.git("submodule", "add", library.root, path);
  project.commit();
  project.git("submodule", "deinit", "-f", "empty");
  project.write({ "real.bin": "content", ".env": "KEY=value" });

  for (const flags of [[], ["review", "--ref", "main"]]) {
    const { stderr, exitCode } = await project.run(["up", ...flags]);
    expect(exitCode, stderr).toBe(0);
    expect(stderr).toMatch(/empty.*submodule|submodule.*"empty"/);
    expect(stderr).toMatch(/LFS pointers.*"pointer.bin"/);
    expect(stderr).toContain('secrets.files: "keys.txt".');
    if (flags.length === 0) expect(stderr).toMatch(/Withheld.*".env"/);
  }
  const [task, review] = [await project.up(), await project.up("review")];
  for (const each of [task, review])
    expect(await output(each, "ls -A full; test ! -e .env -a ! -e keys.txt")).toBe("index.js");
  expect(await output(task, "cat real.bin")).toBe("content");

  await output(task, "echo edited >full/index.js");
  expect((await task.diff()).patch).toContain("full/index.js");
  expect((await project.run(["pull"])).stderr).toContain("in a submodule: full/index.js");
  await expect(task.remove()).rejects.toMatchObject({ code: "unpulled_changes" });
  expect(changed(await task.pull({ worktree: true }))).toEqual(["full/index.js"]);
});

test("three synced edits under node --watch are three reloads", async () => {
  const service = '[[service]]\nname = "web"\ncommand = "node --watch server.js"\nreloads = true';
  const project = projectOf({ "server.js": serverOf('"0"') }, `${service}\n[[preview]]\nname = "web"\nport = 3000`);
  const task = await project.up();
  for (const text of ["1", "2", "3"]) {
    project.write({ "server.js": serverOf(`"${text}"`) });
    await task.sync();
    await eventually(async () => (await get(task.previews[0].url)).text === text);
  }
  expect((await task.logs()).match(/Restarting/g)).toHaveLength(3);
});

test("what was committed, amended or staged in the sandbox survives a sync", async () => {
  const project = projectOf({ a: "1", b: "1" });
  const task = await project.up();
  for (const command of ["git commit -qa --amend -m Amended", "git commit -qam Mine", "git add b"]) {
    await output(task, `echo more >>b; ${command}`);
    project.write({ a: command });
    await task.sync();
  }
  expect(await output(task, "git log --format=%s | grep -v Snapshot; git status --porcelain")).toBe(
    "Mine\nAmended\nM  b",
  );
});

test("a conflict changes nothing, and --force takes the host's side after a checkpoint", async () => {
  const project = projectOf({ edited: "1", deleted: "1", other: "1", own: "1", "dir/x": "1" });
  const task = await project.up();
  await output(task, "echo task | tee edited own dir/new; rm deleted");
  rmSync(project.at("dir"), { recursive: true });
  project.write({ edited: "host", deleted: "host", other: "host", dir: "host" });
  const { code, message } = await project.failure("sync");
  expect([code, message.match(/edited|deleted|dir\/new|other/g).sort()]).toEqual([
    "conflict",
    ["deleted", "dir/new", "edited"],
  ]);
  expect(await output(task, "cat other")).toBe("1");

  await project.json("sync", "--force");
  expect(await output(task, "cat edited deleted other dir own")).toBe("hosthosthosthosttask");
  await task.restore((await task.checkpoints())[0]);
  expect(await output(task, "cat edited dir/new")).toBe("task\ntask");
});

test("--watch follows new folders, atomic saves and branches, outlasts a conflict, and ends on Ctrl-C", async () => {
  const project = projectOf({ a: "main", "lib/b": "main", ".npmrc": "fund=false\n" });
  const task = await project.up();
  const watch = project.run(["sync", "--watch"]);
  onTestFinished(() => void watch.kill());
  let said = "";
  for (const stream of [watch.stdout, watch.stderr]) stream.on("data", (text) => (said += text));
  await eventually(() => said.includes("Watching"));

  for (const text of ["one", "two"]) {
    project.write({ "new/deep/c": text, "a.tmp": text });
    renameSync(project.at("a.tmp"), project.at("a"));
    await holds(task, "new/deep/c", text);
    await holds(task, "a", text);
  }
  project.git("switch", "-c", "other");
  project.git("rm", "-r", "lib");
  project.commit();
  await eventually(() => output(task, "test ! -e lib && echo gone"));
  project.git("switch", "main");
  await eventually(() => output(task, "test ! -e new && grep main a && grep main lib/b"));

  // Files arrive before Git records them, and `git checkout` below needs the host's version recorded.
  await task.sync();
  await output(task, "echo task >a");
  project.write({ a: "host" });
  await eventually(() => said.includes("Changed both"));
  project.write({ "lib/b": "held back" });
  await output(task, "git checkout -q a");
  await holds(task, "a", "host");
  await holds(task, "lib/b", "held back");
  expect(said.match(/Changed both/g)).toHaveLength(1);

  const sent = [];
  watch.kill("SIGINT");
  expect((await watch).exitCode).toBe(0);
  expect((await task.status()).state).toBe("running");

  for await (const { files } of task.watch()) {
    sent.push(...files);
    if (sent.length > 0) break;
    project.write({ ".npmrc": "//registry.example.org/:_authToken=npm_0123456789\n" });
  }
  expect(sent).toEqual([{ path: ".npmrc", change: "deleted" }]);
});

test("a sync cut off by the daemon's death is decided by the next, with no false conflict", async () => {
  const project = projectOf(
    { again: "0", reverted: "0", removed: "0", "server.js": serverOf('"old"') },
    'start = "node server.js"\n[[preview]]\nname = "web"\nport = 3000',
  );
  const task = await project.up();
  // Git's filter holds the sync between the files' arrival and its reply.
  const filter = "touch /tmp/held; for i in $(seq 600); do [ -e /tmp/go ] || sleep .1; done; cat";
  await output(task, ["git", "config", "filter.hold.clean", filter]);
  await output(task, "echo '* filter=hold' >.git/info/attributes");
  const cutOffSync = async () => {
    await output(task, "rm -f /tmp/held /tmp/go");
    const cutOff = task.sync().catch((error) => error);
    await eventually(() => output(task, "ls /tmp/held"));
    await shared.home.killDaemon();
    expect(await cutOff).toBeInstanceOf(Error);
    await project.run(["exec", "--no-sync", "--", "touch", "/tmp/go"]);
  };

  project.write({ "server.js": serverOf('"new"') });
  await cutOffSync();
  await task.sync();
  expect((await get(task.previews[0].url)).text).toBe("new");

  project.write({ again: "1", reverted: "1", added: "1" });
  rmSync(project.at("removed"));
  await cutOffSync();
  expect((await project.json("diff")).files).toEqual([]);
  project.write({ again: "2", reverted: "0", removed: "2" });
  rmSync(project.at("added"));
  await project.json("sync");
  expect(await output(task, "cat again reverted removed; git status --porcelain; test ! -e added")).toBe("202");
});

test("--ref runs a commit of a subfolder project, and gets secrets only with --grant", async () => {
  const profile = 'version = 1\n[secrets]\nallow = ["TOKEN"]\n[pool]\nspares = 0';
  const project = projectOf({ "web/.basefork/sandbox.toml": profile, "web/a": "old", outside: "" });
  project.git("tag", "v1");
  project.write({ "web/a": "new", "web/.env": "TOKEN=tk_0123456789abcdef" });
  const dir = project.at("web");
  await project.json("-C", dir, "secrets", "grant");
  const look = "ls; cat a; printenv TOKEN | wc -c";

  const task = await project.up("review", { dir, ref: "v1" });
  expect(await output(task, look)).toBe("a\nold0");
  expect((await task.sync()).files).toEqual([]);
  await project.up("review", { dir, grant: true });
  expect(await output(task, look)).toBe("a\nold20");
  await expect(project.up("typo", { dir, ref: "v9" })).rejects.toMatchObject({ code: "unknown_ref" });

  await output(task, "echo fix >b");
  const { commit } = await task.pull();
  expect(project.git("diff", "--name-status", "v1", commit).toString()).toBe("A\tweb/b\n");
});

test("--rebase moves a task to its new base, with its changes to the source", async () => {
  const step = '[[setup]]\nid = "deps"\ncommand = "mkdir -p node_modules; cp lock node_modules/"\ncache_key = "lock"';
  const project = projectOf({ lock: "1", edited: "1", deleted: "1" }, step);
  const task = await project.up();
  await output(task, "echo task | tee edited added node_modules/data; rm deleted");
  project.write({ lock: "2" });
  await project.up(undefined, { rebase: true });
  expect(await output(task, "cat node_modules/* edited added")).toBe("2task\ntask");
  expect(changed(await task.diff())).toEqual(["added", "deleted", "edited"]);
  await task.restore((await task.checkpoints())[0]);
  expect(await output(task, "cat node_modules/data")).toBe("task");
});

test("a sync says when a step is due, and the up that reruns it keeps the edit that it overwrites", async () => {
  const steps = `[[setup]]\nid = "client"\ncommand = "cat schema/* >client"\ncache_key = "schema/*"
    [[task_setup]]\nid = "seed"\ncommand = "true"`;
  const project = projectOf({ "schema/1": "1", page: "1" }, steps);
  const task = await project.up();
  const said = async (call) => {
    const messages = [];
    await call({
      onProgress: ({ code, message }) => /^(setup_stale|work_overwritten)$/.test(code) && messages.push(message),
    });
    return messages.join("\n");
  };
  const [sync, up] = [(options) => task.sync(options), (options) => project.up(undefined, options)];
  await output(task, "printf mine | tee client note");
  project.write({ page: "2" });
  expect(await said(sync)).toBe("");
  expect([await said(up), await task.checkpoints()]).toEqual(["", []]);

  const due = /: the inputs of step client changed.*`basefork up main`/;
  project.write({ "schema/1": "edited" });
  expect(await said(sync)).toMatch(due);
  project.write({ "schema/1": "1" });
  expect(await said(sync)).toBe("");
  project.write({ "schema/2": "2" });
  expect(await said(sync)).toMatch(due);
  expect((await project.run(["exec", "--", "true"])).stderr).toMatch(due);

  expect(await said(up)).toMatch(/overwrote .*: client\. Checkpoint before-setup-1 /);
  expect([await said(sync), await output(task, "cat client")]).toEqual(["", "12"]);
  await output(task, "printf later >note");
  await task.pull();
  await expect(task.remove()).rejects.toThrow(/before-setup-1 .* nowhere else: client$/);
  await task.restore("before-setup-1");
  expect(await output(task, "cat client")).toBe("mine");
  expect(await said(sync)).toMatch(due);
});
