import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { killSandbox } from "../support/demo-project.ts";
import { eventually, get, processesWith } from "../support/home.ts";
import { enter, pageOf, reaches, refusal, siteWith, stateOf, statesSeen } from "../support/lifecycle.ts";
import { output, sharedHome } from "../support/project.ts";

const shared = sharedHome();
const names = async () => (await shared.basefork.list()).map(({ name }) => name).sort();
const statusOf = async (task) => (await get(task.previews[0].url)).status;

test("a request, a command or a file call wakes a paused task, also after the daemon was killed", async () => {
  const task = await siteWith(shared).up();
  await output(task, "(while :; do echo >>/tmp/ticks; sleep .1; done) >/dev/null 2>&1 &");
  const pid = await pageOf(task, "/pid");
  const uses = [
    () => pageOf(task),
    () => task.exec("true"),
    () => task.files.read("page.txt"),
    () => task.files.write("a", ""),
  ];
  for (const use of uses) {
    expect(await task.pause()).toMatchObject({ state: "paused", services: [{ state: "paused" }] });
    expect(await stateOf(task)).toBe("paused");
    await use();
    expect(await stateOf(task)).toBe("running");
  }

  for (const use of uses.slice(0, 3)) {
    await task.pause();
    await shared.home.killDaemon();
    await shared.home.json(["ls", "--all"]);
    expect(await stateOf(task)).toBe("paused");
    await use();
    expect([await stateOf(task), await pageOf(task, "/pid")]).toEqual(["running", pid]);
  }

  const ticks = async () => Number(await output(task, "wc -l </tmp/ticks"));
  const [before, startedAt] = [await ticks(), Date.now()];
  await task.pause();
  await sleep(1500);
  expect((await ticks()) - before).toBeLessThan((Date.now() - startedAt - 1000) / 100);
});

test("a look at the status doesn't wait for a task that is paused meanwhile", async () => {
  const task = await siteWith(shared).up();
  await output(task, `kill -STOP ${await pageOf(task, "/pid")}`);
  const look = stateOf(task);
  await sleep(300);
  await task.pause();
  expect(await Promise.race([look, sleep(3000, "still waiting")])).toBe("paused");
});

test("a request wakes a task whose sandbox died, and never one that the user stopped", async () => {
  const task = await siteWith(shared).up();
  await killSandbox(task);
  expect(await eventually(async () => (await statusOf(task)) === 200)).toBe(true);

  await task.pause();
  let during: Promise<number>;
  await task.stop({ onProgress: () => (during ??= statusOf(task)) });
  expect([await during, await statusOf(task)]).toEqual([503, 503]);
  expect(await task.files.read("page.txt")).toBe("hello");
  expect([await stateOf(task), await refusal(task.pause())]).toEqual(["stopped", "not_running"]);

  // A request that is waiting for a start doesn't undo the stop that follows it.
  await output(task, "touch /tmp/slow");
  await task.stop();
  const controller = new AbortController();
  const starting = refusal(task.start({ signal: controller.signal }));
  await reaches(task, "creating");
  const waiting = statusOf(task);
  await sleep(300);
  controller.abort();
  expect([await starting, await waiting, await stateOf(task)]).toEqual(["cancelled", 503, "stopped"]);
});

test("an idle task is paused, then stopped, and a request brings it back", async () => {
  const task = await siteWith(shared, '[lifecycle]\npause_after = "1s"\nstop_after = "4s"').up();
  const states = statesSeen(task);
  const hotReload = new WebSocket(`${task.previews[0].portUrl}/_next/webpack-hmr`).on("error", () => {});
  onTestFinished(() => hotReload.terminate());
  // Neither that socket nor these looks at its status count as use.
  await reaches(task, "stopped");
  expect(states[0]).toBe("paused");
  expect(await Promise.all([pageOf(task), pageOf(task)])).toEqual(["hello", "hello"]);
});

test("requests, file calls, an open WebSocket and a command under way each keep a task awake", async () => {
  const project = siteWith(shared, '[lifecycle]\npause_after = "2s"');
  const repeat = async (use) => {
    for (const end = Date.now() + 3500; Date.now() < end; await sleep(200)) await use();
  };
  const uses = {
    request: (task) => repeat(() => pageOf(task)),
    read: (task) => repeat(() => task.files.read("page.txt")),
    command: (task) => task.exec("sleep 3.5"),
    async socket(task) {
      const socket = new WebSocket(task.previews[0].portUrl);
      await sleep(3500);
      socket.terminate();
    },
  };
  const stayAwake = async ([name, use]) => {
    const task = await project.up(name);
    const states = statesSeen(task);
    await use(task);
    expect(states, name).not.toContain("paused");
    await reaches(task, "paused");
  };
  await Promise.all(Object.entries(uses).map(stayAwake));
});

test("expiry deletes an idle task, but not its unpulled work, nor an archived project's", async () => {
  const lifecycle = '[lifecycle]\ndelete_after = "3s"';
  const shelved = await siteWith(shared, lifecycle).up("shelved");
  await shared.basefork.projects.archive(shelved.project);
  const project = siteWith(shared, lifecycle);
  const worked = await project.up("worked");
  await worked.files.write("page.txt", "work");
  await worked.pause();
  await project.up("clean");
  await expect.poll(names, { timeout: 30_000 }).toEqual(["shelved", "worked"]);
  await reaches(worked, "paused");

  await worked.pull();
  await expect.poll(names, { timeout: 30_000 }).toEqual(["shelved"]);
  expect(`${project.git("show", "basefork/worked:page.txt")}`).toBe("work");
});

test("a paused task keeps its lane, and a stopped one needs a free lane to wake", async () => {
  const project = siteWith(shared, "lanes = 1");
  const first = await (await project.up("first")).pause();
  await expect(project.up("second")).rejects.toMatchObject({
    code: "lanes_full",
    message: expect.stringContaining("first"),
  });
  expect(await refusal(first.fork("second"))).toBe("lanes_full");
  expect(await names()).toEqual(["first"]);
  await first.stop();
  await project.up("second");
  expect([await refusal(first.exec("true")), await stateOf(first)]).toEqual(["lanes_full", "stopped"]);
});

test.for(Object.keys(enter))(
  "rm refuses the work of a task that is %s, and removes it once that is pulled",
  async (state) => {
    const task = await siteWith(shared).up();
    const marker = `sleep 602.${process.pid}`;
    await output(task, `echo work >notes.txt; ${marker} >/dev/null 2>&1 &`);
    await enter[state](task);
    await expect(task.remove()).rejects.toMatchObject({
      code: "unpulled_changes",
      message: expect.stringContaining("notes.txt"),
    });
    expect(await stateOf(task)).toBe(state);
    await task.pull();
    if (state === "paused") await task.pause();
    await task.remove();
    expect([await names(), await statusOf(task), processesWith(marker)]).toEqual([[], 404, []]);
  },
);

test("rm refuses commits on a side branch, and a stash, which the working files don't show", async () => {
  const project = siteWith(shared);
  const task = await project.up("main");
  await output(
    task,
    "git switch -qc idea && echo idea >idea.txt && git add . && git commit -qm Idea && git switch -q main",
  );
  await expect(task.remove()).rejects.toThrow("idea in the task's own Git repository");
  await output(task, "git tag -am Kept kept idea && git branch -qD idea");
  await expect(task.remove()).rejects.toThrow("kept in the task's own Git repository");
  await output(task, "git branch unused && echo more >>page.txt && git stash -q");
  await expect(task.remove()).rejects.toThrow("nowhere else: stash in");
  const { hint } = await task.remove().catch((error) => error);
  for (const [, command] of hint.matchAll(/`basefork (.*?)`/g)) {
    const { exitCode, stderr } = await project.run(command.replace("NAME", "kept").split(" "));
    expect(exitCode, stderr).toBe(0);
  }
  expect(String(project.git("show", "basefork/main:idea.txt", "basefork/main:page.txt"))).toMatch(/^idea\nhellomore/);
  await task.remove();
});

test("rm ends a first start that is stuck", async () => {
  const project = siteWith(shared, '[[task_setup]]\nid = "stuck"\ncommand = "sleep 600"');
  let removal: Promise<unknown>;
  const onProgress = ({ title = "" }) => {
    if (title.includes("stuck")) removal ??= project.json("rm", "main");
  };
  expect(await refusal(project.up("main", { onProgress }))).toBe("cancelled");
  await removal;
  expect(await names()).toEqual([]);
});

test("a write that races rm is either refused or kept", async () => {
  const project = siteWith(shared);
  for (const state of ["running", "done"]) {
    const task = await project.up(state);
    let write: Promise<string>;
    const onProgress = (step) => {
      if (step.id === "check" && step.state === state) write = refusal(task.files.write("a", ""));
    };
    const outcome = [await refusal(task.remove({ onProgress })), await write];
    expect(outcome).toBeOneOf([
      ["accepted", "unknown_task"],
      ["unpulled_changes", "accepted"],
    ]);
  }
});

test("a project is archived with every file, and removed only when no task would lose work", async () => {
  const project = siteWith(shared);
  const [clean, worked] = [await project.up("clean"), await project.up("worked")];
  const listed = async () => (await project.json("project", "ls")).find(({ root }) => root === project.root);
  await worked.files.write("page.txt", "work");
  await worked.pause();
  await project.json("project", "archive");
  expect(await listed()).toMatchObject({ archived: true, tasks: ["clean", "worked"] });
  expect([await stateOf(clean), await stateOf(worked), await statusOf(worked)]).toEqual(["stopped", "stopped", 503]);

  expect((await project.failure("project", "rm")).code).toBe("unpulled_changes");
  expect(await names()).toEqual(["clean", "worked"]);
  expect(await output(worked, "cat page.txt")).toBe("work");
  expect((await listed()).archived).toBe(false);
  await project.json("project", "rm", "--force");
  expect([await listed(), await names(), `${project.git("status", "--porcelain")}`]).toEqual([undefined, [], ""]);
});
