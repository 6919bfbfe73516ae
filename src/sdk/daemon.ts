import type { ChildProcess, StdioOptions } from "node:child_process";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { type IncomingMessage, request } from "node:http";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { DaemonInfo } from "../api/daemon.ts";
import { BaseforkError, type ErrorBody, hasCode, hasErrno } from "../api/errors.ts";
import { homeFiles, resolveHome } from "../api/home.ts";
import { version } from "../api/version.ts";
import { connectToHome } from "./socket.ts";

/** A daemon that is silent for this long is suspended or stuck. */
const patienceMs = 10_000;
const startMs = 120_000;
/** For previews' requests and answers alike: all of localhost shares its cookies, and they outgrow Node's 16 KB. */
const headerLimit = "--max-http-header-size=65536";

async function isOlder(daemon: DaemonInfo): Promise<boolean> {
  return daemon.version !== version && (await import("semver/functions/lt.js")).default(daemon.version, version);
}

/** The daemon of one home on this machine. Tasks keep running whatever becomes of it. */
export class LocalDaemon {
  /** The home's absolute path. */
  readonly home: string;

  /** `home` is by default BASEFORK_HOME, or ~/.basefork. */
  constructor(home?: string) {
    this.home = resolveHome(home);
  }

  /** Undefined if none runs. Throws `daemon_unreachable` if one holds the socket and doesn't answer. */
  async status(): Promise<DaemonInfo | undefined> {
    try {
      return JSON.parse(await text(await this.#ask("GET", patienceMs)));
    } catch (cause) {
      if (hasErrno(cause, "ENOENT", "ECONNREFUSED", "ECONNRESET", "EPIPE")) return undefined;
      if (!hasErrno(cause, "ETIMEDOUT", "EAGAIN")) throw this.#unusable(cause);
      throw new BaseforkError("daemon_unreachable", `The daemon for ${this.home} doesn't answer.`, {
        hint: "Any other command replaces it. Its tasks keep running.",
        cause,
      });
    }
  }

  /**
   * Starts it in the background unless it runs. One that is older is stopped first. One that doesn't answer is
   * replaced, and can change nothing more.
   */
  async start(): Promise<DaemonInfo> {
    for (const deadline = performance.now() + startMs; performance.now() < deadline; ) {
      let replace = false;
      try {
        const running = await this.status();
        if (running && !(await isOlder(running))) return running;
        if (running) await this.stop();
      } catch (error) {
        if (!hasCode(error, "daemon_unreachable")) throw error;
        replace = true;
      }
      try {
        (await this.#spawn({ replace, foreground: false })).unref();
      } catch (error) {
        // Another client's daemon is still starting.
        if (!hasCode(error, "already_exists")) throw error;
        await sleep(50);
      }
    }
    throw this.#didNotStart();
  }

  /** Runs it in the foreground, with its log on stderr, until it ends or `signal` aborts. `replace` takes over from a running one. */
  async run({ replace = false, signal }: { replace?: boolean; signal?: AbortSignal } = {}): Promise<void> {
    const child = await this.#spawn({ replace, foreground: true });
    if (signal?.aborted) child.kill();
    signal?.addEventListener("abort", () => child.kill());
    const code = await new Promise((resolve) => child.once("exit", resolve));
    if (code === 0) return;
    throw new BaseforkError("daemon_unreachable", "The daemon was killed, or crashed.", {
      hint: "Its tasks keep running.",
    });
  }

  /** Cancels its operations, and resolves once it has exited. False if none ran. */
  async stop(): Promise<boolean> {
    if (!(await this.status())) return false;
    const response = await this.#ask("DELETE", startMs);
    await new Promise((resolve) => response.on("error", resolve).on("close", resolve).resume());
    return true;
  }

  async #ask(method: string, timeoutMs: number): Promise<IncomingMessage> {
    const socket = await connectToHome(this.home);
    socket.setTimeout(timeoutMs, () => socket.destroy(Object.assign(new Error("No answer"), { code: "ETIMEDOUT" })));
    return new Promise((resolve, reject) => {
      request({ method, path: "/v1/daemon", createConnection: () => socket }, resolve)
        .on("error", reject)
        .end();
    });
  }

  /** Resolves once it serves. */
  async #spawn({ replace, foreground }: { replace: boolean; foreground: boolean }): Promise<ChildProcess> {
    const { spawn } = await import("node:child_process");
    const log = foreground ? "inherit" : this.#openLog();
    const script = join(import.meta.dirname, "daemon.js");
    // The caller's NODE_OPTIONS may load a debugger or a test runner's hooks.
    const { NODE_OPTIONS: _, ...env } = process.env;
    const child = spawn(process.execPath, [headerLimit, script, "--report-fd=3", ...(replace ? ["--replace"] : [])], {
      env: { ...env, BASEFORK_HOME: this.home },
      stdio: ["ignore", log, log, "pipe"] satisfies StdioOptions,
      detached: !foreground,
    });
    if (log !== "inherit") closeSync(log);
    const report = child.stdio[3] as Readable;
    const timer = setTimeout(() => report.destroy(this.#didNotStart()), startMs);
    child.once("error", (error) => report.destroy(error));
    const line = await text(report).finally(() => clearTimeout(timer));
    if (!line) throw this.#didNotStart();
    const { error } = JSON.parse(line) as { error?: ErrorBody };
    if (error) throw BaseforkError.fromJSON(error);
    return child;
  }

  #openLog(): number {
    try {
      mkdirSync(this.home, { recursive: true, mode: 0o700 });
      return openSync(join(this.home, homeFiles.log), "a", 0o600);
    } catch (cause) {
      throw this.#unusable(cause);
    }
  }

  #unusable(cause: unknown): BaseforkError {
    return new BaseforkError("invalid_settings", `${this.home} can't be Basefork's home: ${(cause as Error).message}`, {
      hint: "Point BASEFORK_HOME at a folder of your own.",
      cause,
    });
  }

  #didNotStart(): BaseforkError {
    return new BaseforkError("daemon_unreachable", "The daemon did not start.", {
      hint: `${join(this.home, homeFiles.log)} has the cause.`,
    });
  }
}
