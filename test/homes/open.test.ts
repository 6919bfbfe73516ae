import { readdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { migrations } from "../../src/store/migrations.ts";
import { output } from "../support/project.ts";
import { homeSite, owners, repository, secret, usageMonth } from "./stored-home.ts";

const archives = owners.flatMap((owner) =>
  readdirSync(import.meta.dirname).flatMap((file) => (file.endsWith(`-${owner}.tar.gz`) ? { owner, file } : [])),
);
const workspace = "cat page.txt; echo; find * ! -type d ! -name built.txt -printf '%p %m %u %l\\n' | LC_ALL=C sort";
const lines = async (task) => (await output(task, workspace)).split(/ ?\n/);
const page = async (task) => (await task.fetch()).text;

test("the current format has its stored homes", () => {
  for (const owner of owners)
    expect(archives).toContainEqual({ owner, file: `format-${migrations.length}-${owner}.tar.gz` });
});

test.each(archives)("$file opens whole, at another path", async ({ owner, file }) => {
  await using place = await homeSite(owner, "moved home");
  await place.tar(["-xz"], { input: readFileSync(join(import.meta.dirname, file)) });
  renameSync(place.at("home"), place.at("moved home"));
  const basefork = await place.connect();

  expect((await basefork.projects.list()).map(({ name }) => name).sort()).toEqual(["notes", "shop"]);
  const tasks = Object.fromEntries((await basefork.list()).map((task) => [task.name, task]));
  const { fix, idea, notes } = tasks;
  expect(tasks).toMatchObject({
    fix: { state: "stopped", project: "shop", worktree: repository, labels: { team: "web" } },
    idea: { state: "stopped", project: "shop" },
    notes: { state: "stopped", project: "notes" },
  });
  expect(await basefork.templates.list()).toContainEqual({ name: "starter", builtIn: false });
  expect(await basefork.gc({ dryRun: true })).toMatchObject({ orphans: [], warnings: [] });
  const usage = await basefork.usage({ month: usageMonth, labels: { team: "web" } });
  expect(usage.totals.runningSeconds).toBeGreaterThan(0);
  expect(usage.byTask).toContainEqual(expect.objectContaining({ task: "fix", activations: 1 }));

  // The token still works, and still covers only its app.
  const env = { BASEFORK_URL: (await basefork.describeDaemon()).url, BASEFORK_TOKEN: await place.read("token") };
  expect(await place.json(["ls", "--all"], { env })).toMatchObject([{ name: "notes" }]);

  await Promise.all([fix.start(), idea.start(), notes.start()]);
  expect(await Promise.all([fix, idea, notes].map(page))).toEqual(["edited", "forked", "my app"]);
  expect(await lines(fix)).toEqual([
    "edited",
    "docs/b.txt 644 user",
    "lib/c.txt 644 user",
    "link 777 user page.txt",
    "page.txt 644 user",
    "run.sh 750 user",
    "server.cjs 644 user",
  ]);
  expect(await output(fix, `cat ~/outside; test "$API_KEY" = ${secret}`)).toBe("kept");
  // The setup step wrote random bytes, so it has not run again.
  expect(await output(idea, "cat built.txt")).toBe(await place.read("built.txt"));
  // config.toml has a limit of 1234.
  expect((await notes.exec("seq 1000")).dropped.stdout).toBeGreaterThan(0);

  // The repository still finds its tasks, and their work is still told from their source.
  await place.json(["pull", "fix"], { cwd: repository });
  const pulled = await place.run(["git", "diff", "--no-renames", "--name-status", "main", "basefork/fix"], {
    cwd: repository,
  });
  expect(pulled.stdout.replaceAll("\t", " ").split("\n")).toEqual([
    "A docs/b.txt",
    "D lib/a.txt",
    "A lib/c.txt",
    "A link",
    "D notes/b.txt",
    "D old.txt",
    "M page.txt",
    "M run.sh",
  ]);

  await fix.restore("good");
  expect(await page(fix)).toBe("at the checkpoint");
  expect(await output(fix, "cat old.txt")).toBe("to be deleted");
  expect(await page(await basefork.create({ name: "another", template: "starter" }))).toBe("from the template");
});
