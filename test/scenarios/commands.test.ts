import { createHash, randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, test } from "vitest";
import { demoFiles, demoProfile, useHome } from "../support/demo-project.ts";
import { eventually, get, processesWith } from "../support/home.ts";

const { home, project } = useHome();
const cwd = project("tools");
const exec = (args, options = {}) => home.run(["exec", ...args], { cwd, ...options });
const running = async (pattern) => (await task.exec(["pgrep", "-fc", pattern])).stdout.trim() !== "0";
let basefork;
let task;

beforeAll(async () => {
  basefork = await home.client();
  task = await basefork.up({ dir: cwd });
});

test("the CLI passes arguments, stdin, both streams and the exit code through", async () => {
  const input = randomBytes(5 << 20);
  const script = 'sha256sum </dev/stdin; printf "[%s]" "$@" >/dev/stderr; exit 7';
  expect(await exec(["--", "sh", "-c", script, "sh", "a b", "$HOME", "", "--json"], { input })).toMatchObject({
    stdout: `${createHash("sha256").update(input).digest("hex")}  -\n`,
    stderr: "[a b][$HOME][][--json]",
    exitCode: 7,
  });
  expect(await exec(["--", "no-such-program"])).toMatchObject({ exitCode: 127 });
  expect(await exec(["--", "head", "-c1"], { input })).toMatchObject({ exitCode: 0 });
  expect(await task.exec("kill -TERM $$")).toMatchObject({ exitCode: 143 });
});

test("a process left in the background doesn't hold a command up", async () => {
  expect(await task.exec("sleep 300 & echo hi", { timeoutMs: 5000 })).toMatchObject({ stdout: "hi\n", exitCode: 0 });
  expect(await running("^sleep 300")).toBe(true);
});

test("a slow reader gets every byte", async () => {
  const command = exec(["--", "sh", "-c", "sleep 301 & seq 1 200000"], { buffer: false });
  let text = "";
  for await (const chunk of command.stdout) {
    text += chunk;
    await sleep(50);
  }
  expect(text === Array.from({ length: 200_000 }, (_, index) => `${index + 1}\n`).join("")).toBe(true);
  expect((await command).exitCode).toBe(0);
});

test("a timeout returns the output so far, flagged, and kills the whole tree", async () => {
  const started = performance.now();
  const result = await task.exec("echo a; (setsid sleep 31 &); env -i sleep 31 & sleep 31", { timeoutMs: 1000 });
  expect(result).toMatchObject({ stdout: "a\n", timedOut: true, exitCode: 124 });
  expect(performance.now() - started).toBeLessThan(5000);
  expect(await running("^sleep 31")).toBe(false);
});

test("a character split over two writes is one character", async () => {
  expect((await task.exec("printf '\\342\\202'; sleep 0.2; printf '\\254'")).stdout).toBe("€");
});

test("of 20 MB, the head and the tail are kept, with the count dropped and the exit code", async () => {
  const { stdout, dropped, exitCode } = await task.exec("echo first; yes | head -c 20000000; echo failed; exit 3");
  expect(stdout).toMatch(/^first\n[y\n]+…\[19980013 characters dropped\]…[y\n]+failed\n$/);
  expect([dropped.stdout, exitCode]).toEqual([19_980_013, 3]);
});

test("orphans leave no zombie", async () => {
  await task.exec("for i in $(seq 200); do (sleep .1 &); done; sleep 1");
  expect((await task.exec("ps -e -o stat=")).stdout).not.toContain("Z");
});

test("a thousand commands, fifty at a time, each get their own result", async () => {
  for (let round = 0; round < 20; round++) {
    const words = Array.from({ length: 50 }, (_, index) => `${round}-${index}`);
    const results = await Promise.all(words.map((word) => task.exec(["printf", word])));
    expect(results.map(({ stdout }) => stdout)).toEqual(words);
  }
});

test("Ctrl-C ends the command in the sandbox", async () => {
  const command = exec(["--", "sleep", "32"]);
  await eventually(() => running("^sleep 32"));
  command.kill("SIGINT");
  await eventually(async () => !(await running("^sleep 32")));
});

test("a channel that breaks during a command is an error, never exit 0", async () => {
  const command = exec(["--", "sleep", "33"]);
  await eventually(() => running("^sleep 33"));
  await home.killDaemon();
  expect(await command).toMatchObject({ exitCode: 125, stderr: expect.stringContaining("daemon_unreachable") });
  await home.json(["ls"]);
  await eventually(async () => !(await running("^sleep 33")));
});

test("stop ends a service's children that call setsid or ignore TERM, before it returns", async () => {
  const mark = `77.${process.pid}`;
  const start = `setsid sleep ${mark} & (trap '' TERM; exec sleep ${mark}) & exec node server.cjs`;
  const stubborn = await basefork.up({
    dir: project("stubborn", { profile: `version = 1\ntoolchain = "node"\nstart = "${start}"\n[pool]\nspares = 0` }),
  });
  expect(processesWith(`sleep ${mark}`)).toHaveLength(2);
  await stubborn.stop();
  expect(processesWith(`sleep ${mark}`)).toEqual([]);
});

test("a restart frees the port of a server that has left its session and ignores TERM", async () => {
  const files = { ...demoFiles, "deaf.cjs": 'process.on("SIGTERM", () => {}); require("./server.cjs");' };
  const profile = `${demoProfile.replace("node server.cjs", "setsid node deaf.cjs & wait")}[pool]\nspares = 0`;
  const deaf = await basefork.up({ dir: project("deaf", { files, profile }) });
  const pid = async () => (await get(`${deaf.previews[0].url}/pid`)).text;
  const first = await pid();
  await deaf.restart();
  expect(await pid()).not.toBe(first);
  expect((await deaf.exec(["pgrep", "-fc", "^node deaf"])).stdout).toBe("1\n");
  expect(await deaf.logs()).not.toContain("EADDRINUSE");
});
