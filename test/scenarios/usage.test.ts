import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { killSandbox } from "../support/demo-project.ts";
import { cliPath, eventually, Home, sdk } from "../support/home.ts";
import { refusal } from "../support/lifecycle.ts";
import { clearOfMonthEnd } from "../support/month.ts";
import { normalUser } from "../support/normal-user.ts";
import { projectWith, sharedHome } from "../support/project.ts";
import { readySpares } from "../support/spares.ts";
import { publicAddress, standInNetwork } from "../support/stand-in-network.ts";

beforeEach(clearOfMonthEnd);

const rowOf = ({ byTask }, task) => byTask.find((row) => row.task === task);

/** Of the processes whose /proc/PID/stat is in `text`, with the children that they waited for. */
const cpuSecondsIn = (text) =>
  [...text.matchAll(/^\d+ \(.*\) (.*)$/gm)]
    .flatMap(([, fields]) => fields.split(" ").slice(11, 15))
    .reduce((sum, ticks) => sum + ticks / 100, 0);

describe("a known load", () => {
  let network;
  let user;
  beforeAll(async () => {
    [network, user] = await Promise.all([standInNetwork(), normalUser()]);
  });
  afterAll(() => Promise.all([network.close(), user.remove()]));

  const sentBytes = 40e6;
  const load = `const socket = require("net").connect(8082, "${publicAddress}").resume();
socket.end(Buffer.alloc(${sentBytes})).on("close", () => {
  const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
  while (used() < 2);
  console.log(used());
});`;
  const holder = `globalThis.held = Buffer.alloc(200e6, 1); require("fs").writeFileSync("/tmp/held", ""); setInterval(() => {}, 1e6)`;

  // This user may make no cgroup, so there the agent is asked.
  test.each(["the kernel's counters", "the agent"])("is measured within five percent by %s", async (source) => {
    const at = (...parts) => join(user.home, source.slice(4, 9), ...parts);
    const [cwd, env] = [at("app"), { BASEFORK_HOME: at("home"), BASEFORK_PORT: "0" }];
    mkdirSync(at("app/.basefork"), { recursive: true });
    writeFileSync(at("app/.basefork/sandbox.toml"), 'version = 1\ntoolchain = "node"\n[pool]\nspares = 0');
    await execa("git", ["init", "-q", cwd]);
    if (source === "the agent") await user.own(at());
    const run = async (...args) => {
      const asUser = user.wrap(["node", join(user.checkout, "dist/cli.cjs"), ...args], { cwd, env });
      return (
        await (source === "the agent" ? network.run(asUser) : network.run(["node", cliPath, ...args], { cwd, env }))
      ).stdout;
    };
    onTestFinished(async () => {
      await run("project", "rm", "--force");
      await run("daemon", "stop");
    });
    /** The task's figures as of a reading that began after this call did. */
    const fresh = async () => {
      const seen = new Set();
      return eventually(async () => {
        const row = rowOf(JSON.parse(await run("usage", "--json")), "main");
        return seen.add(row.runningSeconds).size > 2 && row;
      });
    };

    await run("up", "main");
    const hold = `node -e '${holder}' >/dev/null 2>&1 & until test -e /tmp/held; do sleep .1; done`;
    const describeAll = "exec cat /proc/[0-9]*/stat /proc/[0-9]*/status";
    const atFirst = await run("exec", "--", "sh", "-c", `${hold}; ${describeAll}`);
    const before = await fresh();
    const cpuSeconds = Number(await run("exec", "--no-sync", "--", "node", "-e", load));
    const loaded = await fresh();
    const idle = await fresh();
    const atLast = await run("exec", "--no-sync", "--", "sh", "-c", describeAll);
    const memoryGib = atLast.match(/(?<=^RssAnon:\s+)\d+/gm).reduce((sum, kibibytes) => sum + kibibytes / 2 ** 20, 0);

    // The agent's own work counts too, and on a slow machine is over five percent of the load.
    // Then the bound is what all the sandbox's processes used from the first command to the last.
    const cpu = loaded.cpuSeconds - before.cpuSeconds;
    expect(cpu).toBeGreaterThan(cpuSeconds * 0.95);
    expect(cpu).toBeLessThan(Math.max(cpuSeconds * 1.05, cpuSecondsIn(atLast) - cpuSecondsIn(atFirst)));
    const ratios = {
      egress: (loaded.egressBytes - before.egressBytes) / sentBytes,
      memory:
        (idle.memoryGibSeconds - loaded.memoryGibSeconds) / (idle.runningSeconds - loaded.runningSeconds) / memoryGib,
    };
    const within5Percent = expect.closeTo(1, 1);
    expect(ratios).toEqual({ egress: within5Percent, memory: within5Percent });
  });
});

describe("statements and quotas", () => {
  const shared = sharedHome({
    config:
      '[rates]\ncurrency = "EUR"\nactivation = 0.5\n[[quotas.rule]]\neach = "owner"\nactivations = 2\ntasks = 2\n',
  });
  const { home } = shared;

  test("usage outlives its tasks and their daemon, and each owner has and sees only their own", async () => {
    const template = projectWith(
      shared,
      { "a.txt": "a" },
      '[[setup]]\nid = "fill"\ncommand = "head -c 1M /dev/urandom >/tmp/big"',
    );
    await shared.basefork.templates.add("tiny", template.root);
    const { url } = await shared.basefork.describeDaemon();
    const clientOf = async (scope) => sdk.Basefork.connect({ url, ...(await shared.basefork.tokens.create(scope)) });
    const [ada, bob] = [await clientOf({ labels: { owner: "ada" } }), await clientOf({ labels: { owner: "bob" } })];
    const create = (client, name, more = {}) => client.create({ name, template: "tiny", ...more });

    const first = await create(ada, "=1+1");
    await readySpares(shared.basefork, "=1+1");
    await create(ada, "=1+1");
    await create(ada, "second", { start: false });
    expect(await refusal(create(ada, "third", { start: false }))).toBe("quota_exceeded");
    const racing = await Promise.all([first.stop(), ada.get("second")]);
    const outcomes = await Promise.all(racing.map((task) => refusal(task.start())));
    expect(outcomes.sort()).toEqual(["accepted", "quota_exceeded"]);
    const bobs = await create(bob, "bobs");
    await eventually(async () => (await bob.readings()).length > 0);
    expect(await bob.readings()).toMatchObject([
      { task: "bobs", memoryBytes: expect.toSatisfy((bytes) => bytes > 1e6) },
    ]);
    await bobs.pause();
    const paused = await eventually(async () =>
      rowOf(await bob.usage(), "bobs").storageGibHours > 0 ? bob.usage() : undefined,
    );
    expect((await bob.usage()).totals.runningSeconds).toBe(paused.totals.runningSeconds);
    expect((await bobs.status()).state).toBe("paused");

    for (const task of await ada.list()) await task.remove({ force: true });
    let least;
    let most;
    await killSandbox(await shared.basefork.get("bobs"), async () => {
      const askedAt = Date.now();
      least = rowOf(await bob.usage(), "bobs").runningSeconds;
      await home.killDaemon();
      most = least + (Date.now() - askedAt) / 1000;
    });
    shared.basefork = await home.client();

    const all = await home.json(["usage"]);
    expect(all).toMatchObject({ currency: "EUR", totals: { activations: 3, estimatedCost: 1.5 } });
    expect(rowOf(all, "bobs").runningSeconds).toSatisfy((seconds) => seconds >= least && seconds <= most);
    const some = expect.toSatisfy((amount) => amount > 0);
    expect(all.byProject.slice(-2)).toMatchObject([
      { kind: "spares", runningSeconds: some, activations: 0 },
      { kind: "template", template: "tiny", provisionSeconds: some, storageGibHours: some, runningSeconds: 0 },
    ]);
    expect(all.byLabel.map(({ value, activations }) => [value, activations])).toEqual([
      ["ada", 2],
      ["bob", 1],
      [null, 0],
    ]);
    expect((await bob.usage()).byTask.map(({ task }) => task)).toEqual(["bobs"]);
    expect((await bob.usage({ labels: { owner: "ada" } })).months).toEqual([]);
    expect(await refusal(bob.usage({ project: "=1+1" }))).toBe("unknown_project");
    expect(await refusal(create(ada, "after-a-crash"))).toBe("quota_exceeded");

    // A later app of the same name is another project.
    await create(shared.basefork, "=1+1", { start: false });
    expect((await (await clientOf({ project: "=1+1" })).usage()).byTask).toEqual([]);

    const { stdout: csv } = await home.run(["usage", "--csv", "--project", "=1+1"]);
    expect(csv).toMatch(
      /^day,project,.*,estimatedCost\r\n[\d-]+,'=1\+1,tiny,'=1\+1,task,"{""owner"":""ada""}",[\d.,]+\r\n/,
    );
    const { stdout: text } = await home.run(["usage", "--by", "label"]);
    expect(text).toMatch(/^owner=ada .* 1\.00 EUR$/m);
    expect(await home.failure(["usage", "--month", "2027-13"])).toMatchObject({ code: "invalid_argument" });
  });
});

test("a misspelt quota stops the daemon, instead of never holding", async () => {
  const home = new Home({ config: "[quotas]\ncpu_hour = 5\n" });
  const { code, hint } = await home.failure(["usage"]);
  writeFileSync(join(home.path, "config.toml"), "");
  await home.close();
  expect([code, hint]).toEqual(["invalid_settings", expect.stringContaining("cpu_hours")]);
});
