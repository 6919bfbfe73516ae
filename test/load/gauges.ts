import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { statusOf, unlessGone } from "../../src/providers/local/processes.ts";
import { eventually } from "../support/home.ts";

const proc = (pid, file) => unlessGone(() => readFileSync(`/proc/${pid}/${file}`, "latin1")) ?? "";

const mebibytes = (pid, field) =>
  Math.round(Number(new RegExp(`${field}:\\s+(\\d+)`).exec(proc(pid, "status"))?.[1] ?? 0) / 1024);

/** Of a process and the children that it has waited for. The kernel counts in hundredths. */
function cpuSeconds(pid) {
  const stat = proc(pid, "stat");
  const ticks = stat
    .slice(stat.lastIndexOf(")") + 2)
    .split(" ")
    .slice(11, 15);
  return ticks.reduce((sum, each) => sum + Number(each), 0) / 100;
}

/** By process id. A child's time passes to its parent only when it is reaped, so this waits out any that is ending. */
function cpuByProcess(home) {
  return eventually(() => {
    const listed = readdirSync("/proc").filter((name) => /^\d+$/.test(name));
    const seconds = new Map(home.processes().map(({ pid }) => [pid, cpuSeconds(pid)]));
    const isEnding = (pid) => "ZX".includes(statusOf(Number(pid))?.state ?? "X");
    return !listed.some(isEnding) && seconds;
  });
}

export function daemonNow(home) {
  const [{ pid }] = home.daemons();
  return { mebibytes: mebibytes(pid, "VmRSS"), descriptors: readdirSync(`/proc/${pid}/fd`).length };
}

/**
 * What `work` costs: the CPU time of the daemon and its programs, and of the sandboxes that run at the end; and the most
 * memory that the daemon, and any agent, held meanwhile.
 */
export async function measure(home, work) {
  const [daemon] = home.daemons();
  const agents = () => home.processes().filter(({ command }) => command.startsWith("basefork-agent"));
  const before = await cpuByProcess(home);
  for (const { pid } of [daemon, ...agents()]) writeFileSync(`/proc/${pid}/clear_refs`, "5");
  const startedAt = performance.now();
  await work();
  const seconds = (performance.now() - startedAt) / 1000;
  const cpu = [...(await cpuByProcess(home))].reduce((sum, [pid, now]) => sum + now - (before.get(pid) ?? 0), 0);
  const agent = Math.max(0, ...agents().map(({ pid }) => mebibytes(pid, "VmHWM")));
  return { seconds, cpu, daemon: mebibytes(daemon.pid, "VmHWM"), agent };
}

export const nothingLeaked = (home) =>
  eventually(async () => assert.deepEqual(await home.discrepancies(), []) ?? true, 120_000);

export const range = (count) => Array.from({ length: count }, (_, index) => index);
