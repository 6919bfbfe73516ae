import { rmSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { eventually, get, Home, processesWith } from "../support/home.ts";
import { clearOfMonthEnd } from "../support/month.ts";
import { output, projectWith, serverOf, sharedHome } from "../support/project.ts";
import { readySpares, upFrom } from "../support/spares.ts";

const shared = sharedHome();
const files = { "server.js": serverOf('require("node:fs").readFileSync("page.txt")'), "page.txt": "base" };
const served = 'start = "node server.js"\n';
const preview = '[[preview]]\nname = "web"\nport = 3000\n';
const pageOf = async (task) => (await get(task.previews[0].url)).text;

test("a hot spare has run the steps and servers, and serves the task's own source", async () => {
  const migrate = `[[task_setup]]\nid = "migrate"\ncommand = "cat migrations/* > ~/schema"\ncache_key = "migrations/*"\n`;
  const startsWithPage = 'const page = require("node:fs").readFileSync("page.txt");\n';
  const sources = {
    ...files,
    "server.js": startsWithPage + serverOf("page"),
    "migrations/1": "1",
    "migrations/2": "2",
  };
  const project = projectWith(shared, sources, served + preview + migrate);
  const { project: name, base } = await project.provision();
  const [spare] = await readySpares(shared.basefork, name);
  expect(base.state).toBe("ready");
  expect(spare).toMatchObject({ project: name, hot: true });
  expect(spare.memoryBytes).toBeGreaterThan(10e6);

  project.write({ "page.txt": "edited" });
  const first = await upFrom(project, "first");
  expect(first).toMatchObject({ claimed: true, ran: [] });
  expect(await pageOf(first.task)).toBe("edited");
  expect(await output(first.task, "cat ~/schema; git status --short; git log --oneline | wc -l")).toBe("121");

  await readySpares(shared.basefork, name);
  expect((await project.run(["status", "first"])).stdout).toMatch(/Spare +ready, hot, \d+ MiB, took /);
  project.write({ "migrations/3": "3" });
  const second = await upFrom(project, "second");
  expect(second).toMatchObject({ claimed: false, ran: ["migrate"] });
  expect(await output(second.task, "cat ~/schema")).toBe("123");

  // These spares are planned on a source that lacks a migration which the base has, and which they run.
  for (const gone of ["migrations/2", "migrations/3"]) rmSync(project.at(gone));
  await shared.basefork.projects.archive(name);
  await project.provision();
  await readySpares(shared.basefork, name);
  expect(await output((await upFrom(project, "third")).task, "cat ~/schema")).toBe("1");
  await shared.basefork.projects.remove(name, { force: true });
});

test("a task that changes a file which the spare's steps wrote forks cold", async () => {
  const generate = '[[task_setup]]\nid = "page"\ncommand = "cat seed > page.txt"\ncache_key = "seed"\n';
  const project = projectWith(shared, { ...files, seed: "generated" }, served + preview + generate);
  const { project: name } = await project.provision();
  await readySpares(shared.basefork, name);
  project.write({ "page.txt": "edited" });
  const { task, claimed } = await upFrom(project, "main");
  expect([claimed, await pageOf(task)]).toEqual([false, "generated"]);
  await shared.basefork.projects.remove(name, { force: true });
});

test("twenty claims at once get twenty sandboxes, and a crash hands none out again", async () => {
  const project = projectWith(shared, files, "[pool]\nspares = 6\n");
  const { project: name } = await project.provision();
  await readySpares(shared.basefork, name, 6);
  const claims = await Promise.all(Array.from({ length: 20 }, (_, index) => upFrom(project, `task-${index}`)));
  expect(claims.filter(({ claimed }) => claimed).length).toBeGreaterThanOrEqual(6);
  await Promise.all(claims.map(({ task }) => output(task, `echo ${task.name} >> ~/owner`)));

  await readySpares(shared.basefork, name, 6);
  const holders = () => processesWith(shared.home.path).length;
  const withSpares = holders();
  await shared.home.killDaemon();
  expect((await project.json("plan")).base.state).toBe("sleeping");
  expect(holders()).toBe((withSpares * 20) / 26);
  const late = await upFrom(project, "late");
  expect(late.claimed).toBe(false);
  for (const { task } of claims) expect(await output(task, "cat ~/owner")).toBe(task.name);
  await shared.basefork.projects.remove(name, { force: true });
});

test("a spare holds no secret, and its task gets them", async () => {
  const value = "not-for-a-spare-4f1c9a";
  const sources = { ...files, "server.js": serverOf("process.env.API_KEY ?? 'none'"), ".gitignore": ".env\n" };
  const seen = '[[service]]\nname = "seen"\ncommand = "echo start ${#API_KEY} >> ~/starts; exec sleep 600"\n';
  const rules = '[secrets]\nallow = ["API_KEY"]\n';
  const project = projectWith(
    shared,
    sources,
    served + preview.replace("port", 'service = "app"\nport') + seen + rules,
  );
  project.write({ ".env": `API_KEY=${value}\n` });
  const { project: name } = await project.json("secrets", "grant");
  await project.provision();
  expect(await readySpares(shared.basefork, name)).toMatchObject([{ hot: false }]);

  project.setProfile(`${served}${preview.replace("port", 'service = "app"\nport')}${seen}${rules}[pool]\nhot = true\n`);
  await project.provision();
  expect(await readySpares(shared.basefork, name)).toMatchObject([{ hot: true }]);
  const { task, claimed } = await upFrom(project, "main");
  expect(claimed).toBe(true);
  expect(await pageOf(task)).toBe(value);
  expect(await output(task, "cat ~/starts")).toBe(`start 0\nstart ${value.length}`);

  await project.json("secrets", "revoke");
  expect(await shared.basefork.spares({ project: name })).toEqual([]);
  await shared.basefork.projects.remove(name, { force: true });
});

test("spares follow the base, and one that can't get healthy stays cold", async () => {
  const setup = '[[setup]]\nid = "deps"\ncommand = "cp lock ~/installed"\ncache_key = "lock"\n';
  const project = projectWith(
    shared,
    { ...files, lock: "1", "server.js": "process.exit(3)" },
    served + preview + setup,
  );
  const { project: name } = await project.provision();
  expect(await readySpares(shared.basefork, name)).toMatchObject([{ hot: false }]);

  project.write({ ...files, lock: "2" });
  expect((await upFrom(project, "first")).claimed).toBe(false);
  expect(await readySpares(shared.basefork, name)).toMatchObject([{ hot: true }]);
  const { task, claimed } = await upFrom(project, "second");
  expect([claimed, await output(task, "cat ~/installed")]).toEqual([true, "2"]);
  await shared.basefork.projects.remove(name, { force: true });
  expect(await shared.basefork.spares()).toEqual([]);
});

test("a template keeps the number of spares that it was added with", async () => {
  const { root } = projectWith(shared, files, served + preview);
  await shared.home.json(["template", "add", "tiny", root, "--spares", "2"]);
  await shared.basefork.create({ name: "one", template: "tiny" });
  expect(await readySpares(shared.basefork, "one", 2)).toMatchObject([{ template: "tiny" }, { template: "tiny" }]);
  expect(await pageOf(await shared.basefork.create({ name: "two", template: "tiny" }))).toBe("base");
  await shared.basefork.templates.remove("tiny");
  expect(await shared.basefork.spares()).toEqual([]);
});

describe("spares end", () => {
  async function inHome(config, work) {
    const home = new Home({ config });
    try {
      const basefork = await home.client();
      await work(home, basefork, projectWith({ home, basefork }, files, ""));
    } finally {
      await home.close();
    }
  }

  test("when idle, and with the daemon", () =>
    inHome('[spares]\nidle = "4s"\n', async (home, basefork, project) => {
      await readySpares(basefork, (await project.provision()).project);
      await eventually(async () => (await project.plan()).base.state === "sleeping");
      await eventually(() => processesWith(home.path).length === 0);
      await readySpares(basefork, (await project.provision()).project);
      await basefork.daemon.stop();
      expect(processesWith(home.path)).toEqual([]);
    }));

  test("when a quota is used up", async () => {
    await clearOfMonthEnd();
    await inHome("[quotas]\nactivations = 1\n", async (_, basefork, project) => {
      await readySpares(basefork, (await project.provision()).project);
      await project.up("last");
      await eventually(async () => (await project.plan()).base.state === "sleeping");
      expect(await basefork.spares()).toEqual([]);
    });
  });

  test("before they start, when memory is short", () =>
    inHome('[spares]\nleast_free_memory = "100TB"\n', async (_, basefork, project) => {
      await project.provision();
      await new Promise((done) => setTimeout(done, 2500));
      expect(await basefork.spares()).toEqual([]);
      expect((await upFrom(project, "main")).task.state).toBe("running");
    }));
});
