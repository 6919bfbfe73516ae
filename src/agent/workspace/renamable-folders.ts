import { spawn, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import type { Requests } from "../../protocol/calls.ts";
import { layout } from "../../protocol/layout.ts";
import { pathOnDisk, type RawPath } from "../../protocol/manifest.ts";
import { replaceFile } from "../../protocol/replace-file.ts";
import { joinRaw, walk } from "../../protocol/walk.ts";
import { onImage } from "../environment.ts";
import { onDisk } from "./tree.ts";

/*
 * An overlay that a normal user or a container engine mounted refuses to rename a folder of which a lower layer holds
 * any part. So source folders are replaced by whole copies of themselves, which lie in the writable layer alone.
 */

const copies = `${layout.agentState}/renamable`;
/** Lists the folders once all their copies are whole. From then on the replacement only goes forward. */
const journal = `${layout.agentState}/renamable.json`;

/** These are copied only along with the folder that holds them, and only when small, as in a pnpm workspace. */
const notSource = new Set(["node_modules", ".git", ".next", ".venv"]);
const mostEntriesNotSource = 200;
const bytesPerEntry = 16_000;

interface Folder {
  path: RawPath;
  entries: number;
}

export function makeRenamable({ mostEntries }: Requests["makeRenamable"]) {
  const options = /^\S+ \/ overlay (\S*)/m.exec(fs.readFileSync("/proc/self/mounts", "latin1"))?.[1]?.split(",");
  if (!options || options.includes("redirect_dir=on") || !(onImage || options.includes("userxattr"))) return {};
  // A workspace with a mount of its own isn't on that overlay.
  if (fs.statSync(layout.workspace).dev !== fs.statSync("/").dev) return {};
  replaceFolders();
  const paths = affordable(wholeFolders(mostEntries), mostEntries);
  if (paths.length === 0) return {};
  fs.rmSync(copies, { recursive: true, force: true });
  fs.mkdirSync(copies, { mode: 0o700 });
  try {
    runOver(paths, ["cp", "-a", "--parents", "-t", copies]);
    replaceFile(journal, JSON.stringify(paths));
  } catch (error) {
    fs.rmSync(copies, { recursive: true, force: true });
    throw error;
  }
  replaceFolders();
  // The originals were safe on the disk, so the copies should not wait for the kernel's own writeback.
  spawn("sync", ["-f", layout.workspace], { stdio: "ignore" }).on("error", () => {});
  return {};
}

/** As the agent starts: finishes what a kill cut off. A failure must not keep the sandbox from starting. */
export function recoverFolders(): void {
  try {
    replaceFolders();
  } catch (error) {
    console.error("Source folders could not be put back in place:", error);
  }
}

function replaceFolders(): void {
  if (!fs.existsSync(journal)) return;
  const listed = JSON.parse(fs.readFileSync(journal, "utf8") || "[]") as RawPath[];
  const paths = listed.filter((path) => fs.existsSync(pathOnDisk(copies, path)));
  runOver(paths, ["rm", "-rf"]);
  for (const path of paths) fs.renameSync(pathOnDisk(copies, path), onDisk(path));
  fs.rmSync(journal);
  fs.rmSync(copies, { recursive: true, force: true });
}

function runOver(paths: RawPath[], command: string[]): void {
  const input = Buffer.from(paths.map((path) => `./${path}\0`).join(""), "latin1");
  const { status, error, stderr } = spawnSync("xargs", ["-0", "-r", ...command], { cwd: layout.workspace, input });
  if (status === 0) return;
  const said = String(stderr).trim();
  throw error ?? Object.assign(new Error(said), /No space left|quota exceeded/.test(said) && { code: "ENOSPC" });
}

/** The outermost source folders of at most `most` entries. A large workspace is searched only in part. */
function wholeFolders(most: number): Folder[] {
  let unread = 5 * most;
  const found: Folder[] = [];
  const count = (path: RawPath, isSource: boolean, limit: number): number => {
    if (unread <= 0) return Infinity;
    const children = fs.readdirSync(onDisk(path), { encoding: "latin1", withFileTypes: true });
    const foundBefore = found.length;
    let entries = 1 + children.length;
    unread -= entries;
    for (const child of children) {
      if (!isSource && entries > limit) break;
      if (!child.isDirectory() || (path === "" && notSource.has(child.name))) continue;
      const inner = joinRaw(path, child.name);
      if (!isSource) entries += count(inner, false, limit - entries);
      else entries += notSource.has(child.name) ? count(inner, false, mostEntriesNotSource) : count(inner, true, most);
    }
    if (entries > limit) return Infinity;
    if (isSource && path !== "") found.splice(foundBefore, Infinity, { path, entries });
    return entries;
  };
  count("" as RawPath, true, most);
  return found;
}

/** As many as fit, smallest first. */
function affordable(folders: Folder[], mostEntries: number): RawPath[] {
  let [entriesLeft, bytesLeft] = [mostEntries, mostEntries * bytesPerEntry];
  const paths: RawPath[] = [];
  for (const { path, entries } of folders.sort((a, b) => a.entries - b.entries)) {
    if (entries > entriesLeft) break;
    const bytes = [...walk(onDisk(path))].reduce((sum, { stats }) => sum + stats.size, 0);
    if (bytes > bytesLeft) continue;
    entriesLeft -= entries;
    bytesLeft -= bytes;
    paths.push(path);
  }
  return paths;
}
