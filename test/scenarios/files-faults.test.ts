import { existsSync, mkdirSync, readlinkSync, rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { closedNetwork } from "../support/closed-network.ts";
import { filesProject } from "../support/files-project.ts";
import { eventually, processesWith, sdk } from "../support/home.ts";
import { normalUser } from "../support/normal-user.ts";

// A normal user's daemon, whose overlayfs refuses to rename lower folders, with its layers on a small disk of its own.
// Source folders are made renamable, but not one with this name.
const project = filesProject({
  ".venv/deep/base.txt": "from the base\n",
  ".basefork/sandbox.toml": "version = 1\n[pool]\nspares = 0\n",
});
let user, network, layers, client, task, files;

const cli = (...args) =>
  network.run(user.wrap(["node", `${user.checkout}/dist/cli.cjs`, ...args], { env: { BASEFORK_PORT: "0" } }));
const resize = (options) => network.run(["mount", "--options-mode=ignore", "-o", `remount,${options}`, layers]);
const sh = async (command) => {
  const { exitCode, stdout, stderr } = await task.exec(command);
  expect(exitCode, stderr).toBe(0);
  return stdout;
};

beforeAll(async () => {
  [user, network] = await Promise.all([normalUser(), closedNetwork()]);
  const home = join(user.home, ".basefork");
  layers = join(home, "local/layers");
  mkdirSync(layers, { recursive: true, mode: 0o700 });
  await user.own(home);
  await user.own(project.root);
  await network.run(["mount", "-t", "tmpfs", "-o", "size=64m", "small", layers]);
  await network.run(["chown", `--reference=${home}`, layers]);
  await cli("ls", "--all");
  client = await sdk.Basefork.connect({ home });
  task = await client.up({ dir: project.root });
  files = task.files;
});

afterAll(async () => {
  await task?.remove({ force: true });
  client?.close();
  await cli("daemon", "stop");
  await network.close();
  await user.remove();
  rmSync(project.root, { recursive: true });
});

const count = 3000;

/** Starts a batch, and freezes this task's agent when some of its files are in place and others are not. */
async function freezeHalfway(folder) {
  const namespace = (await sh("readlink /proc/self/ns/pid")).trim();
  const isOurs = (pid) => {
    try {
      return readlinkSync(`/proc/${pid}/ns/pid`) === namespace;
    } catch {
      return false;
    }
  };
  const agent = processesWith("basefork-agent").filter(isOurs).at(-1);
  const has = (n) => existsSync(`/proc/${agent}/root/workspace/${folder}/${n}/file`);
  const batch = Array.from({ length: count }, (_, n) => ({ path: `${folder}/${n}/file`, content: "new\n" }));
  const outcome = files.writeMany(batch).catch((error) => error);
  for (const deadline = Date.now() + 30_000; !has(0) && Date.now() < deadline; ) await new Promise(setImmediate);
  process.kill(agent, "SIGSTOP");
  expect([has(0), has(count - 1)]).toEqual([true, false]);
  return { agent, outcome };
}

test("a source folder from the base can be renamed by Git and by any program", async () => {
  await sh(`git mv lib/deep lib/other && node -e 'fs.renameSync("lib", "src")'`);
  expect(await sh("cat src/other/base.txt; test ! -e lib")).toBe("from the base\n");
});

test("a folder from the base moves, although overlayfs refuses to rename it", async () => {
  const rename = await task.exec(["node", "-e", "fs.renameSync('.venv', 'renamed')"]);
  expect(rename.stderr).toContain("EXDEV");
  await files.move(".venv", "moved/lib");
  const state =
    "test ! -e .venv && cd moved/lib && cat deep/base.txt && stat -c '%U %a %h' deep/base.txt && stat -c %U deep";
  expect(await sh(state)).toBe("from the base\nuser 644 1\nuser\n");
});

test("a batch that doesn't fit the disk changes nothing, and gives the space back", async () => {
  const batch = { "README.md": "lost", "full/small": "lost", "full/big": Buffer.alloc(80_000_000) };
  await expect(files.writeMany(batch)).rejects.toMatchObject({ code: "disk_full" });
  expect(await sh("cat README.md; test ! -e full")).toBe("hello\n");
  await files.write("fits", Buffer.alloc(40_000_000));
  await files.remove("fits");
});

test("a batch whose sandbox is killed halfway is finished by the next call", async () => {
  const { agent, outcome } = await freezeHalfway("killed");
  process.kill(agent, "SIGKILL");
  expect(await outcome).toMatchObject({ code: "sandbox_unreachable" });
  await eventually(async () => (await files.read(`killed/${count - 1}/file`)) === "new\n");
  expect(await sh("cat killed/*/file | wc -l; rm -r killed")).toBe(`${count}\n`);
});

test("a batch under which the disk fills is finished once there is room, and spares later edits", async () => {
  await files.write(`stalled/${count - 1}/other`, "");
  const { agent, outcome } = await freezeHalfway("stalled");
  const { stdout: used } = await network.run(["df", "--output=iused", layers]);
  await resize(`nr_inodes=${Number(used.split("\n")[1]) + 50}`);
  process.kill(agent, "SIGCONT");
  expect(await outcome).toMatchObject({ code: "disk_full" });
  await sh(`sleep 0.1; rm -r stalled/${count - 1}/other; echo mine > stalled/${count - 1}/file`);
  await resize("nr_inodes=1000000");
  expect(await sh("cat stalled/*/file | sort | uniq -c | xargs")).toBe(`1 mine ${count - 1} new\n`);
});

test("an upload whose daemon is killed changes nothing", async () => {
  const { pid } = JSON.parse((await cli("--json", "daemon", "status")).stdout);
  async function* content() {
    yield Buffer.alloc(8_000_000);
    process.kill(pid, "SIGKILL");
    await eventually(() => !existsSync(`/proc/${pid}/fd/0`));
  }
  await expect(files.write("README.md", content())).rejects.toMatchObject({ code: "daemon_unreachable" });
  await cli("ls", "--all");
  expect(await files.read("README.md")).toBe("hello\n");
});
