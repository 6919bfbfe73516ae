import { expect, test } from "vitest";
import { enter, pageOf, refusal, siteWith, stateOf } from "../support/lifecycle.ts";
import { output, sharedHome } from "../support/project.ts";

const shared = sharedHome();

const mark = (task, text) => output(task, `printf ${text} >page.txt; printf ${text} >/tmp/data`);
const marks = async (task) => `${await pageOf(task)} ${await output(task, "cat /tmp/data 2>/dev/null || echo none")}`;
const namesOf = async (task) => (await task.checkpoints()).map(({ name, automatic }) => name + (automatic ? "*" : ""));

test.for(Object.keys(enter))(
  "a task that is %s can be saved, forked, restored and reset, and each undone",
  async (state) => {
    const task = await siteWith(shared).up();
    const { url } = task.previews[0];
    await mark(task, "one");
    await enter[state](task);
    const saved = await task.checkpoint();
    const fork = await task.fork("fork");
    expect([await stateOf(task), fork.state, await marks(fork)]).toEqual([state, "running", "one one"]);
    await mark(fork, "fork");

    await task.start();
    await mark(task, "two");
    await enter[state](task);
    expect(await task.restore(saved)).toMatchObject({ state: "running", previews: [{ url, healthy: true }] });
    expect(await marks(task)).toBe("one one");

    await enter[state](task);
    await task.reset();
    expect(await marks(task)).toBe("hello none");
    expect(await namesOf(task)).toEqual(["checkpoint-1", "before-restore-1*", "before-reset-1*"]);
    expect(await marks(await task.restore("before-restore-1"))).toBe("two two");

    await task.remove({ force: true });
    expect(await marks(await fork.restart())).toBe("fork fork");
    expect(await refusal(fork.remove())).toBe("unpulled_changes");
  },
);

test("the CLI names checkpoints, and refuses names that are taken or unknown", async () => {
  const project = siteWith(shared);
  const task = await project.up();
  expect((await project.run(["checkpoint", "clean"])).stdout).toBe("Saved checkpoint clean of main.\n");
  expect((await project.failure("logs", "nope")).code).toBe("unknown_service");
  await mark(task, "dirty");
  expect((await project.failure("checkpoint", "main", "clean")).code).toBe("already_exists");
  expect(await project.failure("restore", "claen")).toMatchObject({
    code: "unknown_checkpoint",
    hint: expect.stringContaining("clean"),
  });
  expect((await project.failure("fork", "main")).code).toBe("already_exists");
  expect(await marks(task)).toBe("dirty dirty");
  await project.json("restore", "clean");
  expect((await project.run(["checkpoints"])).stdout).toMatch(/^clean .*\nbefore-restore-1 .*automatic/m);
  expect(await project.json("fork", "idea")).toMatchObject({ name: "idea", state: "running" });
});

test("a rebase carries changes to the source onto the new base, and saves the old data", async () => {
  const setup = '[[setup]]\nid = "deps"\ncommand = "cp lock /tmp/installed"\ncache_key = "lock"';
  const project = siteWith(shared, setup);
  project.write({ lock: "1" });
  const task = await project.up();
  await mark(task, "mine");
  project.write({ lock: "2" });
  await project.up("main", { rebase: true });
  expect([await marks(task), await output(task, "cat /tmp/installed")]).toEqual(["mine none", "2"]);
  expect(await marks(await task.restore("before-rebase-1"))).toBe("mine mine");
});

test("rm refuses a stash that a rebase left behind, and not the changes that it carried over", async () => {
  const project = siteWith(shared, '[[setup]]\nid = "deps"\ncommand = "true"\ncache_key = "lock"');
  project.write({ lock: "1" });
  const task = await project.up();
  await output(task, "echo idea >>page.txt && git stash -q && echo draft >note.txt");
  project.write({ lock: "2" });
  await project.up("main", { rebase: true });
  await task.files.remove("note.txt");
  await expect(task.remove()).rejects.toThrow(
    /before-rebase-1 .* nowhere else: stash in the task's own Git repository$/,
  );
});

test("a fork has the write just before it, and shares no byte of node_modules", async () => {
  const install =
    "mkdir -p node_modules/.bin node_modules/a; echo base >node_modules/a/a.js; ln -s ../a/a.js node_modules/.bin/a";
  const project = siteWith(shared, `[[setup]]\nid = "deps"\ncommand = "${install}"\ncache_key = "server.cjs"`);
  project.write({ "src/a.js": "" });
  const task = await project.up();
  await task.files.write("page.txt", "just now");
  const fork = await task.fork("fork");
  expect(await pageOf(fork)).toBe("just now");
  await output(fork, "echo fork >>node_modules/.bin/a && git mv src lib");
  const look = "cat node_modules/a/a.js; readlink node_modules/.bin/a; ls -d src lib 2>/dev/null || true";
  expect(await output(fork, look)).toBe("base\nfork\n../a/a.js\nlib");
  for (const other of [task, await project.up("sibling")])
    expect(await output(other, look)).toBe("base\n../a/a.js\nsrc");
});

test("operations on one task take turns, while requests and writes wait instead of failing", async () => {
  const task = await siteWith(shared).up();
  const first = await task.checkpoint("first");
  const results = await Promise.all([
    task.checkpoint(),
    task.fork("twin"),
    task.checkpoint(),
    refusal(task.fork("twin")),
  ]);
  expect([results[0].name, results[2].name].sort()).toEqual(["checkpoint-1", "checkpoint-2"]);
  expect(results[3]).toBe("already_exists");

  let during: Promise<unknown>;
  await task.restore(first, {
    onProgress({ id }) {
      if (id !== "checkpoint:before-restore-1") return;
      during ??= Promise.all([pageOf(task), task.files.write("late.txt", "kept"), refusal(task.stop({ wait: false }))]);
    },
  });
  expect(await during).toEqual(["hello", undefined, "busy"]);
  expect(await task.files.read("late.txt")).toBe("kept");
});

test("a cancelled fork leaves no task, and a cancelled restore loses nothing", async () => {
  const task = await siteWith(shared).up();
  await output(task, "touch /tmp/slow");
  const slow = await task.checkpoint();
  const cancelled = () => {
    const controller = new AbortController();
    const onProgress = ({ title = "" }) => title.includes("preview") && controller.abort();
    return { signal: controller.signal, onProgress };
  };
  expect(await refusal(task.fork("never", cancelled()))).toBe("cancelled");
  expect((await shared.basefork.list()).map(({ name }) => name)).toEqual(["main"]);

  await output(task, "rm /tmp/slow");
  await mark(task, "work");
  expect(await refusal(task.restore(slow, cancelled()))).toBe("cancelled");
  expect(await marks(await task.restore("before-restore-1"))).toBe("work work");
  expect(await refusal(task.reset({ signal: AbortSignal.abort() }))).toBe("cancelled");
  expect(await marks(task)).toBe("work work");
});
