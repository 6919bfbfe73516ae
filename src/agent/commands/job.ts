import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, statSync } from "node:fs";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { CommandSpec } from "../../protocol/calls.ts";
import { BaseforkError, hasErrno } from "../../protocol/errors.ts";
import { layout } from "../../protocol/layout.ts";
import { environmentFor } from "../environment.ts";
import { expendably } from "../limits.ts";
import { listProcesses, type Process, signalProcess, withVariable } from "../processes.ts";
import { openPipe, preparePipes } from "./pipes.ts";

export const jobVariable = "BASEFORK_JOB";
let lastJob = 0;

export const argumentsOf = (command: CommandSpec["command"]) =>
  typeof command === "string" ? ["/bin/sh", "-c", command] : command;

/** The program is missing or can't be run. `exitCode` is the one that a shell gives for that. */
export class LaunchError extends Error {
  readonly exitCode: number;

  constructor(program: string, cause: unknown) {
    const missing = hasErrno(cause, "ENOENT");
    super(`${program}: ${missing ? "command not found" : (cause as Error).message}`);
    this.exitCode = missing ? 127 : 126;
  }
}

/** A command with everything that it starts. */
export class Job {
  readonly stdin: Socket | undefined;
  readonly stdout: Socket;
  readonly stderr: Socket;
  /** The first process's exit code; 128 plus the signal's number if one killed it. */
  readonly exited: Promise<number>;
  /** The value of `jobVariable` in its processes. */
  readonly id: number;
  readonly #pid: number;
  readonly #marker: string;
  readonly #seen = new Set<string>();

  private constructor(pid: number, id: number, exited: Promise<number>, pipes: [Socket | undefined, Socket, Socket]) {
    this.id = id;
    this.#pid = pid;
    this.#marker = `${jobVariable}=${id}`;
    this.exited = exited;
    [this.stdin, this.stdout, this.stderr] = pipes;
  }

  static async start({ command, cwd = ".", env, user = "user", stdin }: CommandSpec): Promise<Job> {
    const [program = "", ...args] = argumentsOf(command);
    const folder = resolve(layout.workspace, cwd);
    if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
      throw new BaseforkError("not_found", `There is no folder ${folder} to run the command in.`, {
        hint: `A working folder is relative to ${layout.workspace}.`,
      });
    }
    const input = stdin ? await openPipe("reads") : undefined;
    const output = await openPipe("writes");
    const errors = await openPipe("writes");
    const pipes = [input, output, errors];
    const id = ++lastJob;
    try {
      const child = expendably(() =>
        spawn(program, args, {
          cwd: folder,
          env: { ...environmentFor(user, env), PWD: folder, [jobVariable]: String(id) },
          stdio: pipes.map((pipe) => pipe?.childFd ?? "ignore"),
          detached: true,
          ...(user === "user" && { uid: layout.user.uid, gid: layout.user.gid }),
        }),
      );
      if (child.pid === undefined) throw (await once(child, "error"))[0];
      const exited = new Promise<number>((done) => {
        child.once("exit", (code, signal) => done(signal ? 128 + constants.signals[signal] : (code ?? 1)));
      });
      return new Job(child.pid, id, exited.finally(preparePipes), [input?.socket, output.socket, errors.socket]);
    } catch (cause) {
      for (const pipe of pipes) pipe?.socket.destroy();
      throw new LaunchError(program, cause);
    } finally {
      for (const pipe of pipes) if (pipe) closeSync(pipe.childFd);
    }
  }

  /** Its session, whatever inherited its marker (which `setsid` doesn't shed), and the descendants of those. */
  members(all: Process[] = listProcesses()): Process[] {
    const identity = (process: Process) => `${process.pid}@${process.startTicks}`;
    const isKnown = (p: Process) => p.session === this.#pid || this.#seen.has(identity(p));
    const others = all.filter((p) => !isKnown(p));
    const marked = withVariable(others, this.#marker);
    const found = new Set(all.filter((p) => isKnown(p) || marked.has(p.pid)));
    for (const member of found) {
      this.#seen.add(identity(member));
      for (const other of all) if (other.parent === member.pid) found.add(other);
    }
    return [...found];
  }

  /** Signals its first process. */
  signal(signal: NodeJS.Signals): void {
    signalProcess(this.#pid, signal);
  }

  /**
   * Asks its process group to end, waits up to `graceMs` for that, then kills whatever is left. With `inContainer` the group
   * is only a client, so the signal goes to the others.
   */
  async stop(signal: NodeJS.Signals, graceMs: number, { inContainer = false } = {}): Promise<void> {
    const groupLives = () => this.members().some((member) => member.group === this.#pid);
    const others = inContainer ? this.members().filter(({ group }) => group !== this.#pid) : [];
    for (const { pid } of others) signalProcess(pid, signal);
    if (others.length === 0 && groupLives()) signalProcess(-this.#pid, signal);
    for (const deadline = performance.now() + graceMs; groupLives() && performance.now() < deadline; ) await sleep(10);
    await this.kill();
  }

  /** Resolves when none of its processes is left, so that their ports are free. */
  async kill(): Promise<void> {
    for (const deadline = performance.now() + 10_000; performance.now() < deadline; await sleep(3)) {
      const members = this.members();
      if (members.length === 0) return;
      for (const { pid } of members) signalProcess(pid, "SIGKILL");
    }
  }
}
