import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { fromCondaForge } from "../../src/providers/local/toolchains/conda-forge.ts";
import { Shelf } from "../../src/providers/local/toolchains/shelf.ts";
import { runInGuest } from "../support/guest.ts";
import { folderWith } from "../support/source-repository.ts";
import { isolatedViews } from "../support/three-tasks.ts";

const checkout = join(import.meta.dirname, "../..");
const manifest = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
const timeout = 3_600_000;
const orShowLog = "|| { cat ~/.basefork/daemon.log; exit 1; }";
const leftNothing = `sleep 1; ! { ps -e -o comm; find /sys/fs/cgroup -type d; } | grep -E 'slirp4netns|unshare|basefork|node|docker'`;

/** Runs the scripts in the guest, where the first installs the packed package. */
async function runInstalled([first, ...later], { root } = folderWith()) {
  cpSync(join(checkout, "test/support"), root, { recursive: true });
  // npm 10 runs `prepare` even with --ignore-scripts, which would rebuild dist/ under other tests.
  const built = folderWith({ "package.json": JSON.stringify({ ...manifest, scripts: {} }) });
  for (const path of manifest.files) cpSync(join(checkout, path), built.at(path), { recursive: true });
  const { stdout: tarball } = await execa("npm", ["pack", "--silent", built.root], { cwd: root });
  return runInGuest([`npm install --global --offline ./${tarball} || exit\n${first}`, ...later], { files: root });
}

test("on a stock Debian with systemd, three tasks run isolated, within limits, and leave nothing", {
  timeout,
}, async () => {
  const [output] = await runInstalled([
    `node three-tasks.mjs "$(command -v basefork)" limits ${orShowLog}; ${leftNothing}`,
  ]);
  expect(JSON.parse(/^\[.*/m.exec(output)[0])).toEqual(isolatedViews);
  expect(JSON.parse(/^\{"cpu".*/m.exec(output)[0])).toEqual({
    cpu: "150000 100000\n",
    told: expect.stringMatching(/memory limit is 200 MiB.*limit of 120 processes/s),
    neighbour: "b",
  });
});

test("a normal user's native and Compose tasks come back from a reboot with their files, checkpoints and addresses", {
  timeout,
}, async () => {
  const files = folderWith();
  cpSync("/bin/busybox", files.at("busybox"));
  // What `doctor --fix` would download.
  await fromCondaForge(new Shelf(files.at("toolchains")), { name: "docker", version: "*" });
  rmSync(files.at("toolchains/micromamba"), { recursive: true });
  const addCompose = "mkdir -m 700 ~/.basefork ~/.basefork/local && mv toolchains ~/.basefork/local";
  const boots = [
    `${addCompose} && node across-reboot.mjs before ${orShowLog}`,
    `node across-reboot.mjs after ${orShowLog}; basefork daemon stop; ${leftNothing}`,
  ];
  const outputs = await runInstalled(boots, files);
  const [before, after] = outputs.map((output) => JSON.parse(/^\{"boot".*/m.exec(output)[0]));
  expect([before.uid, after.uid]).toEqual([1000, 1000]);
  expect(after.boot).not.toBe(before.boot);
  const saved = { pages: ["saved", "saved"], rows: "seeded\nsaved\n" };
  const latest = { pages: ["latest", "latest"], rows: "seeded\nsaved\nlatest\n" };
  for (const kind of ["native", "compose"]) {
    const addresses = { url: expect.stringContaining(kind), portUrl: expect.stringContaining("localhost") };
    expect(before[kind]).toEqual({ state: "running", addresses, latest });
    expect(after[kind]).toEqual({ state: "stopped", addresses: before[kind].addresses, latest, saved });
  }
});
