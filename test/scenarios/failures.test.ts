import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { closedNetwork } from "../support/closed-network.ts";
import { demoFiles, demoProfile, useHome } from "../support/demo-project.ts";
import { cliPath, eventually, get, Home, processesWith } from "../support/home.ts";
import { listeningPorts } from "../support/ports.ts";

// A spare would pass for something left behind.
const { home, project } = useHome({ config: "[spares]\nmost = 0" });
const { home: impatient } = useHome({ config: '[limits]\nreadiness = "5s"' });
const starting = (command) => ({ profile: demoProfile.replace("node server.cjs", command) });

/** Every process that holds a sandbox names the home, and the daemon holds every port. */
async function expectNothingLeft(used = home) {
  expect(processesWith(used.path)).toEqual([]);
  expect(readFileSync("/proc/self/mountinfo", "utf8")).not.toContain(used.path);
  const { pid, url } = await used.json(["daemon", "status"]);
  expect(await listeningPorts(pid)).toEqual([Number(new URL(url).port)]);
}

async function expectFailure(args, cwd, code, cause, used = home) {
  const error = await used.failure(args, { cwd });
  expect(error).toMatchObject({ code, message: expect.stringMatching(cause), hint: expect.stringMatching(/\w/) });
  await expectNothingLeft(used);
  return error;
}

test("a folder that is no repository, an unknown task and an unknown template", async () => {
  const cwd = project("plain");
  await expectFailure(["status", "nope"], cwd, "unknown_task", /nope/);
  rmSync(join(cwd, ".git"), { recursive: true });
  expect((await expectFailure(["up"], cwd, "not_a_repository", /plain/)).hint).toContain("git init");
  const { hint } = await expectFailure(["new", "app", "--template", "nuxt"], cwd, "unknown_template", /nuxt/);
  expect(hint).toContain("nextjs");
  expect(await home.json(["ls", "--all"])).toEqual([]);
});

test("a failing install reports its output", async () => {
  const scripts = { start: "node server.cjs", preinstall: "echo no compiler here >&2; exit 9" };
  const files = { ...demoFiles, "package.json": JSON.stringify({ name: "app", scripts }) };
  await expectFailure(["up"], project("install", { profile: null, files }), "step_failed", /no compiler here/);
});

test("a server that exits at once leaves a task whose files and logs work, and which a fix brings up", async () => {
  const cwd = project("exits", { files: { ...demoFiles, "server.cjs": "throw new Error('bad config')" } });
  const error = await expectFailure(["up"], cwd, "service_exited", /code 1.*bad config/s);
  expect(error.failedState).toBe("creating");
  expect(await home.json(["status"], { cwd })).toMatchObject({ state: "error", error: error.message });
  expect((await home.run(["logs"], { cwd })).stdout).toContain("bad config");
  expect((await home.run(["exec", "--", "cat", "page.txt"], { cwd })).stdout).toBe("hello");
  await expectNothingLeft();

  writeFileSync(join(cwd, "server.cjs"), demoFiles["server.cjs"]);
  const { previews } = await home.json(["up"], { cwd });
  expect((await get(previews[0].url)).text).toBe("hello");
  expect(processesWith(home.path)).not.toEqual([]);
  await home.json(["rm"], { cwd });
  await expectNothingLeft();
});

test("a server that never listens on its port is told which one it took, and shows its log meanwhile", async () => {
  const cwd = project("elsewhere", starting("node server.cjs 3001"));
  const events = [];
  const up = (await impatient.client()).up({ dir: cwd, onProgress: (event) => events.push(event) });
  await expect(up).rejects.toMatchObject({
    code: "service_not_listening",
    message: expect.stringMatching(/port 3000.*listens on 3001/s),
    hint: expect.stringContaining("port"),
  });
  expect(events).toContainEqual(
    expect.objectContaining({ type: "output", step: "preview:web", text: "listening on 3001\n" }),
  );
  await expectNothingLeft(impatient);
});

test("a server that listens and never answers", async () => {
  const cwd = project("mute", { profile: `${demoProfile}health_path = "/silent"` });
  await expectFailure(["up"], cwd, "service_unhealthy", /no HTTP answer/, impatient);
});

test("Ctrl-C during up rolls the new task back", async () => {
  const cwd = project("cancelled", {
    profile: `${demoProfile}[[task_setup]]\nid = "slow"\ncommand = "sleep 61.${process.pid}"`,
  });
  const up = home.run(["up"], { cwd });
  await eventually(() => processesWith(`sleep 61.${process.pid}`).length > 0);
  up.kill("SIGINT");
  expect((await up).exitCode).toBe(130);
  expect(await home.json(["ls"], { cwd })).toEqual([]);
  await expectNothingLeft();
});

test("twenty tasks at once, half of them failing, share and leak no port", async () => {
  const basefork = await home.client();
  const serve =
    "exec perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(LocalPort => 3000, Listen => 9); while ($c = $s->accept) { 1 while <$c> =~ /\\S/; print $c qq(HTTP/1.0 200 OK\\r\\n\\r\\n); close $c }'";
  const dirs = [serve, "exit 1"].map((script, index) =>
    project(`many-${index}`, { ...starting("sh serve.sh"), files: { "serve.sh": script } }),
  );
  const ups = Array.from({ length: 20 }, (_, index) => basefork.up({ dir: dirs[index % 2], name: `t${index}` }));
  const outcomes = await Promise.all(ups.map((up) => up.catch((error) => error)));
  expect(outcomes.map(({ state, code }) => state ?? code)).toEqual(
    Array(10).fill(["running", "service_exited"]).flat(),
  );
  expect(new Set(outcomes.flatMap(({ previews }) => previews?.[0].portUrl ?? [])).size).toBe(10);
  await Promise.all((await basefork.list()).map((task) => task.remove({ force: true })));
  await expectNothingLeft();
});

test("a host that can't isolate says why, and runs nothing", async () => {
  const unfit = new Home();
  const network = await closedNetwork();
  try {
    await network.run(["mount", "-t", "tmpfs", "tmpfs", "/dev/net"]);
    const options = { cwd: project("unfit"), env: unfit.env, reject: false };
    const { error } = JSON.parse((await network.run([process.execPath, cliPath, "up", "--json"], options)).stdout);
    expect(error).toMatchObject({ code: "isolation_unavailable", hint: expect.stringContaining("modprobe tun") });
    expect(processesWith(unfit.path)).toEqual([]);
  } finally {
    await unfit.close();
    await network.close();
  }
});
