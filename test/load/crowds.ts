import assert from "node:assert/strict";
import { join } from "node:path";
import fc from "fast-check";
import { median } from "../../bench/statistics.ts";
import { repositoryAt } from "../support/git-folder.ts";
import { get, sdk } from "../support/home.ts";
import { daemonNow, measure, range } from "./gauges.ts";

const site = (folder, name) =>
  repositoryAt(join(folder, name), {
    ".basefork/sandbox.toml": `version = 1\ntoolchain = "node"\nstart = "exec node server.cjs"
[[preview]]\nname = "web"\nport = 3000\n[pool]\nspares = 0`,
    "server.cjs": `require("node:http").createServer((_, it) => it.end(require("node:fs").readFileSync("page"))).listen(3000);`,
    page: "first",
  });

/** Brings a task up, and checks that its own address shows what was written to it. */
async function serving({ basefork }, dir, name) {
  const task = await basefork.up({ dir, name });
  await task.files.write("page", name);
  assert.equal((await get(task.previews[0].portUrl)).text, name);
  return task;
}

export async function tasks(home, folder) {
  const { root } = site(folder, "many");
  await (await serving(home, root, "first")).remove({ force: true });
  const idle = daemonNow(home);
  let all = [];
  const up = await measure(home, async () => {
    all = await Promise.all(range(100).map((index) => serving(home, root, `task-${index}`)));
  });
  const full = daemonNow(home);
  for (const { name, previews } of all) assert.equal((await get(previews[0].url)).text, name);
  const removal = await measure(home, () => Promise.all(all.map((task) => task.remove({ force: true }))));
  await home.connect();
  const after = daemonNow(home);
  console.log("100 tasks at once", { up, removal, idle, full, after });
  assert.ok(after.descriptors <= idle.descriptors + 5, "The daemon kept descriptors");
}

export async function cycles(home, folder) {
  const { root } = site(folder, "cycles");
  const readings = [];
  const cost = await measure(home, async () => {
    for (const round of range(250)) {
      const cycle = async (lane) => (await serving(home, root, `task-${round}-${lane}`)).remove({ force: true });
      await Promise.all(range(4).map(cycle));
      readings.push(daemonNow(home));
    }
  });
  const fifths = range(5).map((fifth) => readings.slice(50 * fifth, 50 * (fifth + 1)));
  const typical = (gauge) => fifths.map((some) => median(some.map((reading) => reading[gauge])));
  const [mebibytes, descriptors] = [typical("mebibytes"), typical("descriptors")];
  console.log("1,000 cycles, four at a time, by fifths", { cost, mebibytes, descriptors });
  // The heap and the compiled code grow to their working size in the first cycles.
  assert.ok(mebibytes[4] <= mebibytes[1] * 1.15, "The daemon's memory grew");
  assert.ok(descriptors[4] <= descriptors[0] + 2, "The daemon's descriptors grew");
}

export async function race(home, folder) {
  const project = site(folder, "race");
  const dir = project.root;
  await home.basefork.up({ dir });
  const kept = { lines: [], files: [], checkpoints: [] };
  const calls = {
    async exec(task, word) {
      assert.equal((await task.exec(`echo ${word} >>~/lines`)).exitCode, 0);
      kept.lines.push(word);
    },
    write: (task, word) => task.files.write(`written/${word}`, word).then(() => kept.files.push(word)),
    checkpoint: (task, word) => task.checkpoint(word).then(() => kept.checkpoints.push(word)),
    sync(task, word) {
      project.write({ [`synced/${word}`]: word });
      return task.sync().then(() => kept.files.push(word));
    },
    up: (_task, _word, client) => client.up({ dir }),
    ...Object.fromEntries(
      ["status", "pause", "stop", "start", "restart", "pull"].map((verb) => [verb, (task) => task[verb]()]),
    ),
  };
  const verbs = fc.constantFrom(...Object.keys(calls), "exec", "exec", "write", "write");
  const scripts = fc.sample(fc.noBias(fc.array(verbs, { minLength: 25, maxLength: 25 })), { seed: 1, numRuns: 20 });
  const outcomes = {};
  const play = async (script, number) => {
    using client = await sdk.Basefork.connect({ home: home.path });
    const { task } = await client.find("main", { dir });
    for (const [index, verb] of script.entries()) {
      const outcome = await calls[verb](task, `${number}-${index}`, client).then(
        () => "done",
        (error) => {
          // Only a running task can be paused, and another client's `stop` ends what is under way.
          const expected = { pause: "not_running", exec: "sandbox_unreachable", write: "sandbox_unreachable" };
          if (error.code !== expected[verb]) throw new Error(`${verb} failed`, { cause: error });
          return `${verb}: ${error.code}`;
        },
      );
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    }
  };
  const cost = await measure(home, () => Promise.all(scripts.map(play)));
  const task = await home.basefork.up({ dir });
  const words = async (command) => (await task.exec(command)).stdout.split("\n");
  const found = {
    lines: await words("cat ~/lines"),
    files: await words("grep -rh . written synced"),
    checkpoints: (await task.checkpoints()).map(({ name }) => name),
  };
  for (const [kind, list] of Object.entries(kept))
    for (const word of list) assert.equal(found[kind].filter((each) => each === word).length, 1, `${word} in ${kind}`);
  console.log("20 clients on one task", { cost, outcomes, after: daemonNow(home) });
}
