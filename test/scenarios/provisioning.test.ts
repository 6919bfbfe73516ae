import { expect, test } from "vitest";
import { eventually, processesWith } from "../support/home.ts";
import { output, projectWith, sharedHome, statesOf } from "../support/project.ts";
import { terminalIn } from "../support/tmux.ts";

const shared = sharedHome();
const { home } = shared;
const files = { "a.lock": "1", "b.lock": "1", "c.lock": "1", "source.js": "1" };
/** A step that notes in ~/ran that it ran. */
const step = (id, { after = "true", keys = "" } = {}) =>
  `[[setup]]\nid = "${id}"\ncommand = "echo ${id} >> ~/ran; ${after}"\ncache_key = "${id}.lock"\n${keys}\n`;

async function killDaemonAt(project, moment) {
  const pid = await home.daemonPid();
  const onProgress = ({ type, id, state, step }) => {
    if ((type === "output" ? `${step} output` : `${id} ${state}`) === moment) process.kill(pid, "SIGKILL");
  };
  await expect(project.provision({ onProgress })).rejects.toThrow();
  await home.client();
}

test.each([
  // A step that has just ended is kept only if its checkpoint beat the signal.
  ["step:a running", [0]],
  ["step:a done", [0, 1]],
  ["step:b running", [1]],
  ["step:b output", [1]],
  ["step:b done", [1, 2]],
  ["step:c running", [2]],
])("after the daemon is killed at %s, only --resume goes on, with the unfinished steps", async (moment, kept) => {
  const slow = { after: "echo halfway; sleep .7" };
  const project = projectWith(shared, files, step("a", slow) + step("b", slow) + step("c", slow));
  await killDaemonAt(project, moment);

  await expect(project.up()).rejects.toMatchObject({ code: "base_interrupted" });
  await expect(project.provision()).rejects.toMatchObject({ code: "base_interrupted" });
  const { base, steps } = await project.plan();
  expect(base.state).toBe("interrupted");
  const cached = steps.filter(({ state }) => state === "cached").length;
  expect(kept).toContain(cached);

  const resumed = await project.json("provision", "--resume");
  expect(resumed.steps.map(({ state }) => state)).toEqual([0, 1, 2].map((n) => (n < cached ? "cached" : "done")));
  expect(await output(await project.up(), "cat ~/ran")).toBe("a\nb\nc");
});

test("a terminal is asked whether to resume", async () => {
  const project = projectWith(shared, files, step("a", { after: "sleep 1" }));
  await killDaemonAt(project, "step:a running");
  const terminal = await terminalIn(home, project.root);
  await terminal.basefork("provision");
  await terminal.answer("Continue it?", "n");
  await terminal.sees("Error [base_interrupted]");
  await terminal.basefork("provision");
  await terminal.answer("Continue it?", "y");
  await terminal.sees("is ready.");
});

test("a lockfile reruns its step and those after it, source reruns no keyed one, and both bases stay", async () => {
  const whole = '[[setup]]\nid = "whole"\ncommand = "true"';
  const project = projectWith(shared, files, step("a") + step("b", { after: "cp b.lock ~" }) + step("c") + whole);
  const reasons = async () => (await project.plan()).steps.map(({ reason }) => reason);
  expect((await reasons())[0]).toBe("it has never run");
  await project.provision();

  project.write({ "source.js": "2" });
  expect((await reasons())[3]).toMatch(/^the source changed; it has no cache_key/);
  expect(statesOf(await project.provision())).toEqual({ a: "cached", b: "cached", c: "cached", whole: "done" });

  project.write({ "b.lock": "2" });
  expect((await reasons()).slice(1, 3)).toEqual(["b.lock changed", "it comes after b, which runs"]);
  expect(statesOf(await project.provision())).toEqual({ a: "cached", b: "done", c: "done", whole: "done" });
  expect(await output(await project.up("new"), "cat ~/b.lock")).toBe("2");

  project.write({ "b.lock": "1" });
  expect((await project.plan()).base.state).toBe("sleeping");
  expect(await output(await project.up("old"), "cat ~/b.lock")).toBe("1");
});

test("tasks that need the same base share one run, which goes on when one of them gives up", async () => {
  const project = projectWith(shared, files, step("a", { after: "date +%N; sleep 3; date +%N > ~/stamp" }));
  const quitter = new AbortController();
  const started = Promise.all(["one", "two"].map((name) => project.up(name)));
  const quitting = project.up("quitter", { signal: quitter.signal }).catch((error) => error);
  await eventually(async () => (await project.plan()).steps[0].state === "running");
  await expect(project.provision({ wait: false })).rejects.toMatchObject({ code: "busy" });
  quitter.abort();
  expect(await quitting).toBeInstanceOf(Error);
  const [first, second] = await Promise.all((await started).map((task) => output(task, "cat ~/stamp")));
  expect(first).toBe(second);
});

test("Ctrl-C ends the step, leaves no task, and keeps the finished steps", async () => {
  const sleeper = `sleep 600.${process.pid}`;
  const project = projectWith(shared, files, step("a") + step("b", { after: sleeper }));
  const cli = project.run(["up", "--json"]);
  await eventually(() => processesWith(sleeper).length > 0);
  cli.kill("SIGINT");
  const { exitCode, stdout } = await cli;
  expect([exitCode, JSON.parse(stdout).error.code]).toEqual([130, "cancelled"]);
  expect(processesWith(sleeper)).toEqual([]);
  expect(await shared.basefork.list()).toEqual([]);
  const plan = await project.plan();
  expect([plan.base.state, statesOf(plan)]).toEqual(["none", { a: "cached", b: "pending" }]);
});

test("a build that misses a folder is not taken for one whose checkpoint was deleted, and run twice", async () => {
  const project = projectWith(
    shared,
    files,
    step("a", { after: "rm -r /workspace", keys: 'user = "root"\nhealth = "true"' }),
  );
  const begun = [];
  const onProgress = ({ id, state }) => id === "step:a" && state === "running" && begun.push(id);
  await expect(project.up("once", { onProgress })).rejects.toMatchObject({ code: "not_found" });
  expect(begun).toHaveLength(1);
});

test("a step's health, timeout, sensitive and user keys", async () => {
  const project = projectWith(shared, files, step("a", { keys: 'health = "echo unwell; false"' }));
  await expect(project.provision()).rejects.toThrow(/health check of step a failed.*unwell/s);
  expect(await project.plan()).toMatchObject({ base: { state: "error" }, steps: [{ state: "failed" }] });

  project.setProfile(step("a", { after: "echo begun; sleep 600", keys: 'timeout = "1s"' }));
  await expect(project.provision()).rejects.toMatchObject({
    code: "step_timeout",
    message: expect.stringContaining("begun"),
  });

  project.setProfile(step("a", { after: "echo $((6*7))-private; false", keys: "sensitive = true" }));
  const { stdout, stderr } = await project.run(["provision"]);
  expect(stderr).toContain("output is withheld");
  expect(stdout + stderr).not.toContain("42-private");

  project.setProfile(step("a", { after: "id -u > /etc/made", keys: 'user = "root"' }));
  expect(await output(await project.up(), "cat /etc/made; id -u")).toBe("0\n1000");
});

test.each([
  ['[[setup]]\nid = "a"\ncommand = "true"\ncache_key = "none.lock"', 5],
  ['[[setup]]\nid = "a"\ncommand = "true"\ncache_key = "../a.lock"', 5],
  ['[secrets]\nallow = ["*"]', 3],
  ['[[service]]\nname = "a"\ncommand = "true"\nneeds = ["a"]', 5],
])("a bad profile is refused by line: %j", async (profile, line) => {
  await expect(projectWith(shared, files, profile).plan()).rejects.toThrow(`sandbox.toml:${line}`);
});
