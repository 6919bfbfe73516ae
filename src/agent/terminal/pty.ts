import { constants, openSync, readFileSync, readSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ReadStream } from "node:tty";
import type { TerminalSize } from "../../protocol/calls.ts";
import { hasErrno } from "../../protocol/errors.ts";
import { decodeFrames, frameJson } from "../../protocol/frames.ts";
import { ptyAddon } from "../../protocol/layout.ts";
import { signalProcess } from "../processes.ts";

export interface PtyProgram extends TerminalSize {
  argv: [string, ...string[]];
  env: Record<string, string>;
}

/** The native half of node-pty. Its JavaScript half drops the last output of a program whose reader is slow. */
interface Addon {
  fork(
    program: string,
    args: string[],
    env: string[],
    cwd: string,
    columns: number,
    rows: number,
    uid: -1,
    gid: -1,
    utf8: boolean,
    macOsHelper: "",
    onExit: (code: number, signal: number) => void,
  ): { fd: number; pid: number; pty: string };
  resize(fd: number, columns: number, rows: number, pixelWidth: 0, pixelHeight: 0): void;
}

const hangUpGraceMs = 1_000;
/** More than the kernel holds for a terminal, and a bound on what a job left in the background can add. */
const lastOutputBytes = 1 << 20;

/**
 * Runs one program on a new terminal. It is a process of its own, run as the user: so the device is the user's, native
 * code stays out of the agent, and no other command inherits the master, which the addon opens without close-on-exec.
 *
 * Its stdin is frames: a `PtyProgram`, then keys as `data` and each new size as a `message`. Its stdout is the terminal's
 * output, and its exit code the program's. SIGHUP hangs up.
 */
export async function holdPty(): Promise<void> {
  // `pkill node` in the shell must not end the terminal.
  process.title = "basefork-pty";
  const loaded = { exports: {} as Addon };
  process.dlopen(loaded, join(dirname(process.argv[1] ?? ""), ptyAddon));
  const addon = loaded.exports;

  const frames = decodeFrames(process.stdin);
  const first = await frames.next();
  if (first.done) return;
  const { argv, env, columns, rows } = frameJson(first.value) as PtyProgram;
  const [program, ...args] = argv;
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const { fd, pid, pty } = addon.fork(program, args, variables, process.cwd(), columns, rows, -1, -1, true, "", onExit);
  // While this end is open too, the master never reports a hang-up, on which Node would drop what is still unread.
  openSync(pty, constants.O_RDWR | constants.O_NOCTTY);
  const master = new ReadStream(fd);
  master.pipe(process.stdout);
  let state: "running" | "exited" | "hung up" = "running";

  function onExit(code: number, signal: number) {
    if (state !== "running") return;
    state = "exited";
    master.unpipe();
    const rest = Buffer.concat([master.read() ?? Buffer.alloc(0), drain(fd)]);
    process.stdout.write(rest, () => process.exit(signal ? 128 + signal : code));
  }

  process.on("SIGHUP", async () => {
    if (state === "hung up") return;
    const groups = state === "running" ? [pid, foregroundGroup(pid)] : [];
    state = "hung up";
    // Closing the master is what tells the shell.
    master.destroy();
    const signalAll = (signal: NodeJS.Signals) => groups.filter((group) => signalProcess(-group, signal)).length;
    signalAll("SIGHUP");
    for (const deadline = performance.now() + hangUpGraceMs; signalAll("SIGCONT") && performance.now() < deadline; )
      await sleep(10);
    signalAll("SIGKILL");
    process.exit(129);
  });

  for await (const frame of frames) {
    // Node's own writes to a master block the process when the program isn't reading.
    for (let keys = frame.payload; frame.kind === "data" && keys.length > 0 && state === "running"; ) {
      const written = unlessBusy(() => writeSync(fd, keys));
      if (written === 0) await sleep(2);
      keys = keys.subarray(written);
    }
    if (frame.kind === "message" && state === "running") {
      const size = frameJson(frame) as TerminalSize;
      addon.resize(fd, size.columns, size.rows, 0, 0);
    }
  }
}

function unlessBusy(transfer: () => number): number {
  try {
    return transfer();
  } catch (error) {
    if (hasErrno(error, "EAGAIN")) return 0;
    throw error;
  }
}

function drain(fd: number): Buffer {
  const bytes = Buffer.allocUnsafe(lastOutputBytes);
  for (let length = 0; ; ) {
    const read = unlessBusy(() => readSync(fd, bytes, length, bytes.length - length, null));
    if (read === 0) return bytes.subarray(0, length);
    length += read;
  }
}

/** The process group that has the leader's terminal. */
function foregroundGroup(leader: number): number {
  try {
    const stat = readFileSync(`/proc/${leader}/stat`, "latin1");
    const group = Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[5]);
    return group > 1 ? group : leader;
  } catch {
    // It has just ended, and the kernel has told that group.
    return leader;
  }
}
