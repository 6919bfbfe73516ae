import { equal } from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type * as Sdk from "../../src/sdk/index.ts";
import { sharedHome, startHome } from "../fixtures/basefork.ts";
import { dockerEngine, execInContainer, idle } from "../fixtures/docker.ts";
import { profileRepository, writeFiles } from "../fixtures/git.ts";
import { run } from "../program.ts";
import { type Contender, row } from "../row.ts";
import { fixture, type Scope } from "../scope.ts";
import { under, withinTimes } from "../targets.ts";

const checksum = (folder: string) => `cd ${folder} && find . -type f | LC_ALL=C sort | xargs md5sum | md5sum`;
const onHost = (command: string) => run(["sh", "-c", command]);

function payload(fill: (folder: string) => Promise<void>) {
  return fixture(async (scope) => {
    const folder = await scope.folder();
    await fill(folder);
    return { folder, sum: await onHost(checksum(folder)) };
  });
}

const smallFiles = payload((folder) => {
  const files = Array.from({ length: 1000 }, (_, n) => [`${n % 20}/${n}.txt`, randomBytes(2000).toString("hex")]);
  return writeFiles(folder, Object.fromEntries(files));
});

const largeFile = payload((folder) => writeFile(join(folder, "large"), Array(1000).fill(randomBytes(1_000_000))));

interface Side {
  copyIn(local: string, remote: string): Promise<unknown>;
  copyOut(remote: string, local: string): Promise<unknown>;
  shell(command: string): Promise<string>;
}

async function emptyTask(scope: Scope, sdk: Sdk.Basefork) {
  const dir = await profileRepository(scope);
  return { dir, task: await sdk.up({ dir }) };
}

const runningTask = fixture(async (scope) => emptyTask(scope, (await sharedHome()).sdk));

async function throughSdk(): Promise<Side> {
  const { task } = await runningTask();
  return {
    copyIn: (local, remote) => task.files.upload(local, remote),
    copyOut: (remote, local) => task.files.download(remote, local),
    shell: async (command) => (await task.exec(command)).stdout,
  };
}

async function throughCli(): Promise<Side> {
  const { cli } = await sharedHome();
  const { dir } = await runningTask();
  return {
    ...(await throughSdk()),
    copyIn: (local, remote) => cli(dir, "cp", local, `:${remote}`),
    copyOut: (remote, local) => cli(dir, "cp", `:${remote}`, local),
  };
}

const throughDocker = fixture(async (): Promise<Side> => {
  const engine = await dockerEngine();
  await engine.buildImage("bench.local/copies:1", { changes: ["WORKDIR /workspace"] });
  const container = await engine.api.createContainer({ Image: "bench.local/copies:1", Cmd: idle });
  await container.start();
  return {
    copyIn: (local, remote) => run([...engine.cli, "cp", local, `${container.id}:${remote}`]),
    copyOut: (remote, local) => run([...engine.cli, "cp", `${container.id}:${remote}`, local]),
    shell: async (command) => (await execInContainer(container, ["sh", "-c", command])).stdout,
  };
});

function copyRow(name: string, title: string, files: typeof smallFiles, direction: "in" | "out") {
  const contender =
    (open: () => Promise<Side>): Contender =>
    async (trial) => {
      const side = await open();
      const { folder, sum } = await files();
      const remote = `/workspace/${trial.id}`;
      trial.defer(() => side.shell(`rm -rf ${remote}`));
      const copyIn = () => side.copyIn(folder, remote);
      if (direction === "in") return trial.time(copyIn, async () => equal(await side.shell(checksum(remote)), sum));
      await copyIn();
      const local = join(await trial.folder(), "copy");
      return trial.time(
        () => side.copyOut(remote, local),
        async () => equal(await onHost(checksum(local)), sum),
      );
    };
  return row({
    name,
    title,
    unit: "ms",
    contenders: { SDK: contender(throughSdk), CLI: contender(throughCli), "`docker cp`": contender(throughDocker) },
    comparisons: [
      { of: "SDK", beside: "`docker cp`", target: withinTimes(1) },
      { of: "CLI", beside: "`docker cp`", target: withinTimes(1) },
    ],
  });
}

/** It has a daemon of its own, since the kernel's record of a peak covers the process's whole life. */
const memory = row({
  name: "cp-memory",
  title: "Growth of the daemon's peak memory over 1 GB in and out",
  unit: "kB",
  contenders: {
    SDK: async (trial) => {
      const home = await startHome(trial);
      const { dir, task } = await emptyTask(trial, home.sdk);
      const { pid } = JSON.parse(await home.cli(dir, "--json", "daemon", "status"));
      const peakKb = async () =>
        Number(/VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${pid}/status`, "utf8"))?.[1]) * 1.024;
      const before = await peakKb();
      await task.files.upload((await largeFile()).folder, "copy");
      equal((await task.files.download("copy", await trial.folder())).bytes, 1e9);
      return (await peakKb()) - before;
    },
  },
  comparisons: [{ of: "SDK", target: under(100_000, "kB") }],
});

export const copyRows = [
  copyRow("cp-small-in", "1,000 files of 4 kB, copied in", smallFiles, "in"),
  copyRow("cp-small-out", "1,000 files of 4 kB, copied out", smallFiles, "out"),
  copyRow("cp-large-in", "One file of 1 GB, copied in", largeFile, "in"),
  copyRow("cp-large-out", "One file of 1 GB, copied out", largeFile, "out"),
  memory,
];
