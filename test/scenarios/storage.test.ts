import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { execa } from "execa";
import { beforeAll, expect, test } from "vitest";
import { output, projectWith, sharedHome } from "../support/project.ts";
import { readySpares } from "../support/spares.ts";

const mib = 2 ** 20;
const dayMs = 86_400_000;
const shared = sharedHome();
const { home } = shared;

const sizeOfHome = async (...options) =>
  Number.parseInt((await execa("du", ["-sB1", ...options, home.path], { reject: false })).stdout, 10);
const bytesOf = ({ rows }, kind, task = null) => rows.find((row) => row.kind === kind && row.task === task)?.bytes ?? 0;
const namesOf = (entries) => entries.map(({ kind, name }) => (kind === "base" ? kind : `${kind} ${name}`));

/** A base that holds its lock file's text, and this many MiB. */
const profile = (mibs) => `[pool]
spares = 0
[[setup]]
id = "install"
command = "cp lock /tmp/installed && head -c ${mibs}M /dev/urandom >/tmp/packages"
cache_key = ["lock"]
`;

/** Changes the store as the passing of time, or an accident, would. */
async function editStore(sql) {
  await home.json(["daemon", "stop"]);
  const database = new DatabaseSync(join(home.path, "state.db"));
  database.exec(sql);
  database.close();
  shared.basefork = await home.client();
}

let emptySize;
beforeAll(async () => {
  await shared.basefork.gc();
  emptySize = await sizeOfHome();
});

test("df counts shared layers once, and gc takes only what nothing needs", async () => {
  const project = projectWith(shared, { lock: "1" }, profile(8));
  const [old, other] = [await project.up("old"), await project.up("other")];
  // A file that is only a tick of the clock old may yet change under the same stamp, so checkpoints don't share it.
  await output(old, "head -c 4M /dev/urandom >/tmp/own && sleep 0.1");
  await old.checkpoint("named");
  await old.checkpoint("linked");
  await output(other, "head -c 2M /dev/urandom >/tmp/lost");
  await other.reset();
  await other.reset();

  const usage = await home.json(["df"]);
  const inMib = (...row) => Math.floor(bytesOf(usage, ...row) / mib);
  expect([inMib("bases"), inMib("task", "old"), inMib("task", "other")]).toEqual([8, 4, 0]);
  expect([inMib("checkpoints", "old"), inMib("checkpoints", "other")]).toEqual([4, 2]);
  expect(Math.abs(usage.totalBytes - (await sizeOfHome()))).toBeLessThan(mib);
  expect((await home.run(["df"])).stdout).toMatch(/^8(\.\d)? MiB +bases +\S+ +local$/m);

  project.write({ lock: "2" });
  await project.provision();
  project.write({ lock: "3" });
  await project.provision();
  await editStore(`UPDATE taskCheckpoints SET createdAt = createdAt - ${6 * dayMs};
    UPDATE taskCheckpoints SET createdAt = createdAt - ${2 * dayMs} WHERE name <> 'before-reset-2';
    UPDATE bases SET startedAt = startedAt - ${31 * dayMs}`);

  // With a record that it can't read, the provider can't say what it holds.
  const unreadable = join(home.path, "local/checkpoints/unreadable");
  mkdirSync(unreadable);
  writeFileSync(join(unreadable, "record.json"), "{");
  const blind = await shared.basefork.gc({ orphans: true });
  expect(blind).toMatchObject({ removed: [], warnings: [{ code: "provider_unreachable" }] });
  rmSync(unreadable, { recursive: true });

  const before = await sizeOfHome();
  const foreseen = await home.json(["gc", "--dry-run"]);
  expect(namesOf(foreseen.removed)).toEqual(["checkpoint before-reset-1", "base", "cache packages"]);
  expect(Math.floor(foreseen.freedBytes / mib)).toBe(10);
  expect(await sizeOfHome()).toBeGreaterThanOrEqual(before);
  expect(await home.json(["gc"])).toEqual({ ...foreseen, dryRun: false });
  expect(await sizeOfHome()).toBeLessThan(before - 9 * mib);
  expect((await home.run(["gc"])).stdout).toBe("Nothing to delete.\n");

  expect((await project.json("checkpoints", "other")).map(({ name }) => name)).toEqual(["before-reset-2"]);
  const stateWith = async (lock) => project.write({ lock }) ?? (await project.json("plan")).steps[0].state;
  expect([await stateWith("1"), await stateWith("2"), await stateWith("3")]).toEqual(["cached", "pending", "cached"]);
  await project.json("restore", "old", "named");
  expect((await project.run(["exec", "old", "--", "sh", "-c", "wc -c </tmp/own"])).stdout).toBe(`${4 * mib}\n`);
  await project.json("project", "rm", "--force");
});

test("an old checkpoint that alone holds unpulled work is kept until --force", async () => {
  const project = projectWith(shared, { lock: "1" }, profile(1));
  const task = await project.up("draft");
  await task.files.write("pulled.txt", "safe");
  await task.pull();
  await task.reset();
  await task.files.write("only.txt", "precious");
  await task.reset();
  await task.stop();
  await editStore("UPDATE taskCheckpoints SET createdAt = 0");

  const { removed, warnings } = await shared.basefork.gc();
  expect(namesOf(removed)).toEqual(["checkpoint before-reset-1"]);
  expect(warnings).toEqual([
    { code: "unpulled_changes", message: expect.stringMatching(/before-reset-2 .*: only\.txt\..*gc --force/) },
  ]);
  expect(namesOf((await home.json(["gc", "--force"])).removed)).toEqual(["checkpoint before-reset-2"]);
  await project.json("project", "rm");
});

test("gc beside forks and changing bases never takes a layer in use", async () => {
  const project = projectWith(shared, { lock: "0" }, profile(1));
  const refs = ["a", "b", "c"];
  for (const lock of refs) {
    project.write({ lock });
    project.git("commit", "-qam", lock);
    project.git("tag", lock);
  }
  let isOver = false;
  const removed = [];
  const collecting = (async () => {
    while (!isOver) removed.push(...(await shared.basefork.gc({ orphans: true })).removed);
  })();
  try {
    await Promise.all(
      refs.map(async (ref) => {
        for (const round of [1, 2]) {
          const task = await project.up(`${ref}${round}`, { ref });
          const fork = await task.fork(`${ref}${round}-fork`);
          await task.remove({ force: true });
          expect(await output(fork, "cat /tmp/installed; wc -c </tmp/packages")).toBe(`${ref}${mib}`);
          await fork.remove({ force: true });
        }
      }),
    );
  } finally {
    isOver = true;
    await collecting;
  }
  removed.push(...(await shared.basefork.gc()).removed);
  expect(namesOf(removed)).toContain("base");
  expect(removed.filter(({ kind }) => kind === "orphan")).toEqual([]);
  await project.json("project", "rm", "--force");
  expect(readdirSync(join(home.path, "scratch"))).toEqual([]);
});

test("an orphan is kept until --orphans, and afterwards the home is back to its empty size", async () => {
  const project = projectWith(shared, { lock: "1" }, profile(2));
  const task = await project.up("lost");
  await task.reset();
  await output(task, "head -c 3M /dev/urandom >/tmp/work");
  // The task is left with only an old checkpoint, which it therefore keeps.
  await editStore("UPDATE tasks SET sandboxId = 'missing'; UPDATE taskCheckpoints SET createdAt = 0");
  const sandboxes = join(home.path, "local/sandboxes");
  const [id] = readdirSync(sandboxes);
  expect(await shared.basefork.gc()).toMatchObject({ removed: [], orphans: [{ name: `sandbox ${id}` }] });
  expect(Math.floor(bytesOf(await shared.basefork.df(), "orphans") / mib)).toBe(3);
  expect(namesOf((await home.json(["gc", "--orphans"])).removed)).toEqual([`orphan sandbox ${id}`]);
  expect(existsSync(join(sandboxes, id))).toBe(false);

  const template = projectWith(shared, { lock: "1" }, profile(2).replace("spares = 0", "spares = 1"));
  await shared.basefork.templates.add("tiny", template.root);
  await shared.basefork.create({ name: "todo", template: "tiny" });
  await readySpares(shared.basefork, "todo");
  mkdirSync(join(home.path, "local/toolchains/go-0123456789ab"));
  expect(namesOf((await shared.basefork.gc()).removed)).toEqual(["tool go-0123456789ab"]);

  await project.json("project", "rm", "--force");
  await shared.basefork.projects.remove("todo", { force: true });
  const foreseen = await shared.basefork.gc({ dryRun: true });
  expect(namesOf((await shared.basefork.gc()).removed)).toEqual(namesOf(foreseen.removed));
  expect(readdirSync(join(home.path, "local/layers"))).toEqual([]);
  // The log has a line for each `gc` of the test before, and how many ran depends on the machine.
  expect((await sizeOfHome("--exclude=daemon.log")) - emptySize).toBeLessThan(mib / 4);

  await shared.basefork.create({ name: "todo", template: "tiny" });
});
