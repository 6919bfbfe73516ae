import assert from "node:assert/strict";
import { join } from "node:path";
import { repositoryAt } from "../support/git-folder.ts";
import { measure, range } from "./gauges.ts";

const profile = (more = "") => ({ ".basefork/sandbox.toml": `version = 1\n[pool]\nspares = 0\n${more}` });
const filesOf = (count, text) =>
  Object.fromEntries(range(count).map((n) => [`src/${n % 100}/${n}.js`, `${text} ${n}\n`]));

async function succeed(task, command) {
  const { exitCode, stderr } = await task.exec(command, { timeoutMs: 900_000 });
  assert.equal(exitCode, 0, stderr);
}

/** Each takes the usual size of one thing, and has `timed` measure what depends on it. */
const jobs = {
  files: [
    500,
    async ({ basefork }, dir, size, timed) => {
      const project = repositoryAt(dir, { ...profile(), ...filesOf(size, "first") });
      await timed("provision", () => basefork.provision({ dir }));
      const task = await timed("up", () => basefork.up({ dir }));
      project.write(filesOf(size, "second"));
      await timed("sync of every file", () => task.sync());
      await timed("checkpoint", () => task.checkpoint());
      await succeed(task, "find src -type f -exec truncate -s +1 {} +");
      assert.equal((await timed("pull of every file", () => task.pull())).files.length, size);
      await timed("rm", () => task.remove());
      await timed("project rm", () => basefork.projects.remove({ dir }));
    },
  ],
  "MB of output": [
    5,
    async ({ basefork }, dir, size, timed) => {
      const print = `yes 'a line of output, of about the usual length' | head -c ${size}000000`;
      repositoryAt(dir, profile(`[[task_setup]]\nid = "noisy"\ncommand = "${print}"`));
      const task = await timed("a step", () => basefork.up({ dir }));
      await timed("exec", () => succeed(task, print));
      let bytes = 0;
      await timed("stream", () => task.stream(print, { onStdout: (chunk) => (bytes += chunk.length) }));
      assert.equal(bytes, size * 1e6);
    },
  ],
  checkpoints: [
    10,
    async ({ basefork }, dir, size, timed) => {
      repositoryAt(dir, profile());
      const task = await basefork.up({ dir });
      await timed("taking them", async () => {
        for (const n of range(size)) await task.files.write("page", String(n)).then(() => task.checkpoint(`at-${n}`));
      });
      await timed("restore", () => task.restore("at-7"));
      assert.equal(await task.files.read("page"), "7");
      await timed("rm", () => task.remove({ force: true }));
    },
  ],
  services: [
    3,
    async ({ basefork }, dir, size, timed) => {
      const services = range(size).map(
        (n) =>
          `[[service]]\nname = "s${n}"\ncommand = "touch /tmp/s${n}; exec sleep infinity"\nhealth = "test -e /tmp/s${n}"\n`,
      );
      const project = repositoryAt(dir, profile(services.join("")));
      await basefork.provision({ dir });
      const task = await timed("up", () => basefork.up({ dir }));
      project.write({ page: "second" });
      await timed("sync, which restarts them", () => task.sync());
      assert.equal((await task.status()).services.filter(({ state }) => state === "running").length, size);
    },
  ],
};

export async function sizes(home, folder) {
  const rows = {};
  for (const [thing, [usual, job]] of Object.entries(jobs)) {
    for (const size of [usual, 10 * usual]) {
      // A new daemon, so that its memory is this job's.
      await home.basefork.daemon.stop();
      await home.connect();
      await job(home, join(folder, `${thing}-${size}`), size, async (what, work) => {
        let result;
        const cost = await measure(home, async () => (result = await work()));
        const title = `${usual} and ${10 * usual} ${thing}: ${what}`;
        rows[title] = [...(rows[title] ?? []), cost];
        console.error(`${size} ${thing}: ${what}`, JSON.stringify(cost));
        return result;
      });
      for (const { name } of await home.basefork.projects.list())
        await home.basefork.projects.remove(name, { force: true });
    }
  }
  const both = (costs, gauge, digits = 0) => costs.map((cost) => cost[gauge].toFixed(digits)).join(", ");
  console.log("| Job | CPU, s | Elapsed, s | Daemon, MiB | Agent, MiB |\n| --- | --- | --- | --- | --- |");
  for (const [title, costs] of Object.entries(rows))
    console.log(
      `| ${[title, both(costs, "cpu", 2), both(costs, "seconds", 1), both(costs, "daemon"), both(costs, "agent")].join(" | ")} |`,
    );
  // With a margin for the clock's hundredths, and for a busy machine's caches.
  const outgrown = Object.entries(rows).filter(([, [small, large]]) => large.cpu > 15 * Math.max(small.cpu, 0.05));
  assert.deepEqual(outgrown, [], "CPU time grew faster than the job");
}
