import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";
import { writeFiles } from "./git-folder.ts";
import { eventually, Home, processesWith } from "./home.ts";

export const demoProfile =
  'version = 1\ntoolchain = "node"\nstart = "node server.cjs"\n[[preview]]\nname = "web"\nport = 3000\n';

export const demoFiles = {
  "server.cjs": readFileSync(join(import.meta.dirname, "demo-server.cjs"), "utf8"),
  "page.txt": "hello",
};

/** A home, and a maker of repositories with no commit yet. All of them go when the test file ends. */
export function useHome(options = {}) {
  const home = new Home(options);
  const parent = realpathSync(mkdtempSync(join(tmpdir(), "basefork-projects-")));
  afterAll(async () => {
    await home.close();
    rmSync(parent, { recursive: true });
  });

  /** Returns the folder. With a `profile` of null, the project is left to detection. */
  function project(name, { profile = demoProfile, files = demoFiles } = {}) {
    const root = join(parent, name);
    writeFiles(root, { ...files, ...(profile && { ".basefork/sandbox.toml": profile }) });
    execFileSync("git", ["init", "-q", "-b", "main", root]);
    return root;
  }
  return { home, project };
}

/** Kills a task's sandbox from outside, as the kernel might. `before` runs once the daemon is no longer needed. */
export async function killSandbox(task, before = () => {}) {
  const marker = `sleep 601.${process.pid}`;
  await task.exec(`${marker} &`, { guarded: false });
  await before();
  // An orphan's parent is the sandbox's init.
  const [, init] = /^PPid:\s+(\d+)/m.exec(readFileSync(`/proc/${processesWith(marker)[0]}/status`, "utf8"));
  process.kill(Number(init), "SIGKILL");
  await eventually(() => processesWith(marker).length === 0);
}
