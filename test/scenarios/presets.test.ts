import { expect, test } from "vitest";
import { eventually, get } from "../support/home.ts";
import { output, projectWith, serverOf, sharedHome } from "../support/project.ts";

const shared = sharedHome();

test("PostgreSQL and Redis are seeded in the base, and each task and fork has its own copy", async () => {
  const query = 'psql $DATABASE_URL -Atc "select name from people"; redis-cli -u $REDIS_URL get name';
  const project = projectWith(
    shared,
    {
      "migrate.sql": "create table people (name text);",
      "seed.sql": "insert into people values ('seeded');",
      "server.js": serverOf(`require("node:child_process").execSync(${JSON.stringify(query)})`),
    },
    `start = "node server.js"
    [pool]
    spares = 0
    [[service]]
    name = "db"
    preset = "postgres"
    [[service]]
    name = "cache"
    preset = "redis"
    [[setup]]
    id = "seed"
    command = "psql $DATABASE_URL -v ON_ERROR_STOP=1 -f migrate.sql -f seed.sql && redis-cli set name seeded"
    cache_key = "*.sql"
    needs = ["db", "cache"]`,
  );
  const page = async (task) => (await get(task.previews[0].url)).text;
  const tasks = [await project.up("ada"), await project.up("bob")];
  for (const task of tasks) {
    expect(await page(task)).toBe("seeded\nseeded\n");
    await output(task, `psql $DATABASE_URL -c "update people set name = '${task.name}'"`);
    await output(task, `redis-cli set name ${task.name}`);
  }
  await tasks[0].stop();
  await tasks[0].start();
  expect(await Promise.all(tasks.map(page))).toEqual(["ada\nada\n", "bob\nbob\n"]);
  expect(await page(await project.up("third"))).toBe("seeded\nseeded\n");

  // A fork under write load has every row that was committed before it.
  const [busy] = tasks;
  const rows = async (task) => Number(await output(task, 'psql $DATABASE_URL -Atc "select count(*) from load"'));
  await output(busy, 'psql $DATABASE_URL -c "create table load (n int primary key)"');
  await output(busy, "(seq -f 'insert into load values (%.0f);' 9999999 | psql -q $DATABASE_URL) >/dev/null 2>&1 &");
  await eventually(async () => (await rows(busy)) > 100);
  const committed = await rows(busy);
  const fork = await busy.fork("under-load");
  const forked = await rows(fork);
  expect(forked).toBeGreaterThanOrEqual(committed);
  expect(await output(fork, 'psql $DATABASE_URL -Atc "select max(n) from load"')).toBe(`${forked}`);
  await eventually(async () => (await rows(busy)) > forked);
});

test("a service starts once what it needs is healthy, and is restarted ever more slowly", async () => {
  const project = projectWith(
    shared,
    {},
    `[[service]]
    name = "worker"
    command = "test -e /tmp/ready || touch /tmp/early; date +%s%3N >> /tmp/starts; until test -e /tmp/crash; do sleep .05; done; exit 1"
    needs = ["slow"]
    [[service]]
    name = "slow"
    command = "sleep 1; touch /tmp/ready; exec sleep 600"
    health = "test -e /tmp/ready"`,
  );
  const task = await project.up();
  await output(task, "test ! -e /tmp/early && touch /tmp/crash");
  const [, second, third, fourth] = await eventually(async () => {
    const starts = (await output(task, "cat /tmp/starts")).split("\n").map(Number);
    return starts.length >= 4 && starts;
  });
  expect(third - second).toBeGreaterThanOrEqual(1000);
  expect(fourth - third).toBeGreaterThanOrEqual(2000);
  await output(task, "rm /tmp/crash");
  await eventually(async () => (await task.status()).services.every(({ state }) => state === "running"));
});

test("a service that dies before it is healthy fails the task with its log", async () => {
  const profile = '[[service]]\nname = "queue"\ncommand = "echo no such queue; exit 3"\nhealth = "false"';
  await expect(projectWith(shared, {}, profile).up()).rejects.toThrow("no such queue");
});

test("a service has its own folder and variables, and a log that is cut says so", async () => {
  const profile = `[[service]]\nname = "talker"\ncwd = "sub"\nenv = { WHO = "me" }\ncommand = "seq 5000; echo $WHO $PWD; exec cat"`;
  const task = await projectWith(shared, { "sub/file": "" }, profile).up();
  const whole = `${Array.from({ length: 5000 }, (_, index) => index + 1).join("\n")}\nme /workspace/sub\n`;
  await eventually(async () => (await task.logs({ tail: "all" })) === whole);
  const [note, rest] = (await task.logs()).split(/\n(.*)/s);
  expect([note, rest]).toEqual([expect.stringContaining("earlier output is left out"), whole.slice(-6000)]);
});
