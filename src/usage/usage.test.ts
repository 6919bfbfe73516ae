import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { measurementNames } from "../api/usage.ts";
import { Store } from "../store/store.ts";
import { asCsv } from "./csv.ts";
import { sumUp } from "./statement.ts";
import { Usage } from "./usage.ts";

const [gib, dayMs] = [2 ** 30, 86_400_000];
const accountOf = (task, labels = {}, kind = "task") => ({
  kind,
  project: "shop",
  projectKey: "r1@1",
  template: null,
  task,
  labels,
});
const account = accountOf("main");

/** A store, a clock, and one sandbox that uses half a core, 2 GiB and 1 kB a second while it lives. */
function world(start, settings = {}) {
  const folder = mkdtempSync(join(tmpdir(), "basefork-usage-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const it = {
    now: Date.parse(start),
    sandbox: { cpuSeconds: 0, memoryBytes: 2 * gib, egressBytes: 0 },
    sleptMs: 0,
    isReachable: true,
    usage: undefined,
    pass(seconds) {
      it.now += seconds * 1000;
      if (!it.sandbox) return;
      it.sandbox.cpuSeconds += seconds / 2;
      it.sandbox.egressBytes += seconds * 1000;
    },
    async run(seconds) {
      for (let second = 0; second < seconds; second++) {
        it.pass(1);
        await it.usage.upkeep();
      }
    },
    /** What the last daemon hadn't saved is lost. */
    startDaemon() {
      const read = async () => (it.isReachable ? it.sandbox && { ...it.sandbox } : Promise.reject(new Error("down")));
      const clocks = [() => it.now, () => it.now - it.sleptMs];
      it.usage = new Usage(new Store(join(folder, "state.db")), { quotas: [], ...settings }, read, ...clocks);
    },
    totals: (month?) => it.usage.statement(month).totals,
  };
  it.startDaemon();
  return it;
}

const after = (seconds) => ({
  runningSeconds: seconds,
  cpuSeconds: seconds / 2,
  memoryGibSeconds: seconds * 2,
  egressBytes: seconds * 1000,
});

test("a run across a month's end is split, and only months with usage are listed", async () => {
  const it = world("2026-12-31T23:59:20Z");
  it.usage.meters.begin({}, "s", account);
  it.usage.recordActivation(account);
  it.pass(100);
  await it.usage.meters.end("s");
  it.now += 70 * dayMs;

  expect(it.totals("2026-12")).toMatchObject({ ...after(40), activations: 1 });
  expect(it.totals("2027-01")).toMatchObject({ ...after(60), activations: 0 });
  expect(it.usage.statement()).toMatchObject({ month: "2027-03", months: ["2026-12", "2027-01"], byDay: [] });

  it.now = Date.parse("2027-01-01") + 400 * dayMs;
  expect(it.usage.statement().months).toEqual(["2027-01"]);
  it.now += dayMs;
  expect(it.usage.statement().months).toEqual([]);
});

test("wherever daemons crash or lose sight of it, a living sandbox is counted exactly once", async () => {
  const steps = fc.array(fc.tuple(fc.constantFrom("crash", "outage", "statement"), fc.nat(25), fc.nat(90)), {
    maxLength: 4,
  });
  await fc.assert(
    fc.asyncProperty(steps, async (steps) => {
      const it = world("2027-01-10T23:59:00Z");
      const start = it.now;
      it.usage.meters.begin({}, "s", account);
      for (const [what, before, away] of steps) {
        await it.run(before);
        if (what === "statement") it.totals();
        it.isReachable = what !== "outage";
        if (what === "crash") {
          it.pass(away);
          it.startDaemon();
          it.usage.meters.adopt({}, "s", account, { isPaused: false });
        } else await it.run(away);
        it.isReachable = true;
      }
      await it.usage.meters.end("s");
      expect(it.totals()).toMatchObject(after((it.now - start) / 1000));
    }),
    { numRuns: 15 },
  );
});

test.each(["while its daemon runs", "after its daemon"])("a sandbox that dies %s is not billed on", async (when) => {
  const it = world("2027-01-10T12:00:00Z");
  it.usage.meters.begin({}, "s", account);
  await it.run(60);
  it.sandbox = undefined;
  if (when === "after its daemon") {
    it.pass(3600);
    it.startDaemon();
    it.usage.meters.adopt({}, "s", account, { isPaused: false });
  }
  await it.run(600);
  expect(it.usage.meters.latest()).toEqual([]);
  await it.usage.meters.end("s");
  const { runningSeconds } = it.totals();
  expect(runningSeconds).toBeLessThanOrEqual(60);
  expect(runningSeconds).toBeGreaterThanOrEqual(48);
  expect(it.totals()).toMatchObject(after(runningSeconds));

  it.sandbox = { cpuSeconds: 0, memoryBytes: 2 * gib, egressBytes: 0 };
  it.usage.meters.begin({}, "s", account);
  it.pass(10);
  await it.usage.meters.end("s");
  expect(it.totals()).toMatchObject(after(runningSeconds + 10));
});

test.each([
  [true, 30],
  [false, 30 + 2 * 86_400],
])("a suspended host, with sleepsWithHost %s, bills %i seconds", async (sleepsWithHost, seconds) => {
  const it = world("2027-01-10T12:00:00Z");
  it.sandbox.sleepsWithHost = sleepsWithHost;
  const suspend = () => Object.assign(it, { now: it.now + dayMs, sleptMs: it.sleptMs + dayMs });
  it.usage.meters.begin({}, "s", account);
  await it.run(10);
  suspend();
  await it.run(10);
  suspend();
  it.startDaemon();
  it.usage.meters.adopt({}, "s", account, { isPaused: false });
  it.pass(10);
  await it.usage.meters.end("s");
  expect(it.totals()).toMatchObject({ runningSeconds: seconds, memoryGibSeconds: 2 * seconds, cpuSeconds: 15 });
});

test("a spare's time stays the spares', and a paused task holds only memory", async () => {
  const it = world("2027-01-10T12:00:00Z");
  it.usage.meters.begin({}, "s", accountOf(null, {}, "spares"));
  it.pass(30);
  await it.usage.meters.assign("s", account);
  it.pass(10);
  await it.usage.meters.setPaused("s", true);
  it.now += 100_000;
  await it.usage.meters.end("s");
  expect(it.usage.statement().byProject).toMatchObject([
    { kind: "project", project: "shop", ...after(10), memoryGibSeconds: 220 },
    { kind: "spares", project: null, ...after(30), activations: 0 },
  ]);
});

test("an agent's word counts only as far as it could be true", async () => {
  const it = world("2027-01-10T12:00:00Z");
  it.sandbox = { cpuSeconds: 1e300, memoryBytes: 0, egressBytes: 1e300, byAgent: true };
  it.usage.meters.begin({}, "s", account);
  it.pass(2);
  await it.usage.meters.end("s");
  expect(it.totals()).toMatchObject({ cpuSeconds: 512, egressBytes: 1e10 });
});

test("a thousand sandboxes take turns, at forty readings a second", async () => {
  const it = world("2027-01-10T12:00:00Z");
  for (let index = 0; index < 1000; index++)
    it.usage.meters.adopt({}, `s${index}`, accountOf(`t${index}`), { isPaused: false });
  await it.run(1);
  expect(it.usage.meters.latest()).toHaveLength(40);
  await it.run(24);
  expect(it.usage.meters.latest()).toHaveLength(1000);
});

test("a quota holds for each owner apart, until the month ends", () => {
  const rule = { each: "owner", labels: { plan: "free" }, cost: 1 };
  const it = world("2027-01-31T12:00:00Z", { rates: { currency: "EUR", cpu_hour: 2 }, quotas: [rule] });
  const start = (labels) => () => it.usage.quotas.assert(accountOf("t", labels), { makesTask: true, starts: true });
  const ada = { owner: "ada", plan: "free" };
  const spend = () =>
    it.usage.ledger.record({ account: accountOf("t", ada), from: it.now, to: it.now, amounts: { cpuSeconds: 900 } });
  spend();
  start(ada)();
  spend();
  expect(start(ada)).toThrow("The quota of plan=free, owner=ada is used up: cost = 1 a month.");
  start({ owner: "bob", plan: "free" })();
  start({ owner: "ada", plan: "paid" })();
  expect(it.usage.statement()).toMatchObject({ currency: "EUR", totals: { estimatedCost: 1 } });
  it.now += dayMs;
  start(ada)();
});

test("a filter matches whole values, whatever they hold", () => {
  const it = world("2027-01-10T12:00:00Z");
  const values = ["ada", "ada\0x", 'a"d\\a', "ädä\u{1f600}", "\ud800", ""];
  for (const value of values) it.usage.recordActivation(accountOf("t", { "a.b/c": value }));
  for (const value of values) {
    const { byLabel } = it.usage.statement(undefined, { labels: [["a.b/c", value]] });
    expect(byLabel).toMatchObject([{ value, activations: 1 }]);
  }
  expect(it.usage.statement(undefined, { projectKey: "r1@2" }).months).toEqual([]);
});

const text = fc.string({ unit: fc.constantFrom(...'=+-@＝;,"\t\r\n a1'), maxLength: 6 });
const entries = fc.array(
  fc.record({
    account: fc.record({
      kind: fc.constantFrom("task", "bases", "spares"),
      project: fc.option(text),
      template: fc.option(text),
      task: fc.option(text),
      labels: fc.record({ owner: text, team: text }, { requiredKeys: [] }),
    }),
    day: fc.constantFrom("2027-01-01", "2027-01-02"),
    amounts: fc.record(
      Object.fromEntries(measurementNames.map((name) => [name, fc.double({ min: 0, max: 1e4, noNaN: true })])),
    ),
  }),
);
const rates = { currency: "USD", cpu_hour: 0.037, activation: 0.001 };

test("every breakdown sums exactly to the total", () => {
  fc.assert(
    fc.property(entries, (entries) => {
      const { totals, byProject, byTask, byDay, byLabel } = sumUp(entries, rates);
      const labels = [...new Set(byLabel.map(({ label }) => label))];
      for (const rows of [
        byProject,
        byTask,
        byDay,
        ...labels.map((name) => byLabel.filter(({ label }) => label === name)),
      ]) {
        for (const [name, total] of Object.entries(totals))
          expect(rows.reduce((sum, row) => sum + row[name], 0)).toBe(total);
      }
    }),
  );
});

test("no CSV cell is a formula, whichever separator a spreadsheet takes, and no name adds a cell", () => {
  const parse = (csv) =>
    [...csv.matchAll(/(?:"((?:[^"]|"")*)"|([^",\r\n]*))(?:,|\r\n)/gy)].map(
      ([, quoted, plain]) => plain ?? quoted.replaceAll('""', '"'),
    );
  fc.assert(
    fc.property(entries, (entries) => {
      const csv = asCsv(entries, rates);
      const cells = parse(csv);
      expect(cells).toHaveLength((entries.length + 1) * 14);
      for (const cell of [...cells, ...csv.split(/[;\t\r\n]/)]) expect(cell).not.toMatch(/^["\s]*[=+\-@＝]/);
      const tasks = cells.filter((_, index) => index > 13 && index % 14 === 3).map((cell) => cell.replaceAll("'", ""));
      expect(tasks.sort()).toEqual(entries.map(({ account }) => account.task ?? "").sort());
    }),
  );
});
