import { once } from "node:events";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import { demultiplexer } from "../../protocol/engine-stream.ts";
import { BaseforkError, hasCode } from "../../protocol/errors.ts";
import { bridgeCommand } from "../guest/agent.ts";
import { except } from "./client.ts";
import type { Engine } from "./engine.ts";
import type { Limiter } from "./limiter.ts";
import { isRunning } from "./runs.ts";
import { ProcessStream } from "./streams.ts";

const settingsFrame = 4;
const keptMs = 10_000;
/** A checkpoint keeps a sandbox paused while it is copied. */
const pausedMs = 600_000;

/** Opens streams to sandboxes' agents. */
export class Channels {
  readonly #engine: Engine;
  readonly #limiter: Limiter;
  readonly #ahead = new Map<string, Duplex>();

  constructor(engine: Engine, limiter: Limiter) {
    this.#engine = engine;
    this.#limiter = limiter;
  }

  /** Shows that a starting sandbox's agent serves, and keeps the stream for the `open` that follows. */
  async openAhead(id: string): Promise<void> {
    const stream = await this.open(id).catch((cause) => {
      if (!hasCode(cause, "not_running")) throw cause;
      const hint = "Its image needs /bin/sh. `basefork doctor` checks the engine.";
      throw new BaseforkError("sandbox_failed", `The sandbox ended as it started. ${cause.message}`, { hint, cause });
    });
    this.#ahead.set(id, stream);
    setTimeout(() => this.#ahead.get(id) === stream && this.drop(id), keptMs).unref();
  }

  drop(id: string): void {
    this.#ahead.get(id)?.destroy();
    this.#ahead.delete(id);
  }

  async open(id: string): Promise<Duplex> {
    const engine = this.#engine;
    let failures = 0;
    for (const deadline = performance.now() + pausedMs; ; await sleep(100)) {
      const found = await engine.inspect(engine.nameOf(id));
      if (!found)
        throw notRunning(id, "Docker has no container for it: it was deleted outside Basefork, or never made.");
      if (!isRunning(engine, id, found)) {
        await this.#limiter.throwIfReached(id, found);
        const output = await lastOutput(engine, found.Id);
        throw notRunning(id, output && `Its agent's last output:\n${output}`);
      }
      this.#limiter.watch(id);
      const ahead = this.#ahead.get(id);
      if (this.#ahead.delete(id) && ahead) return ahead;
      // The engine starts nothing in a paused container.
      if (found.State.Paused && performance.now() < deadline) continue;
      const began = performance.now();
      const opened = await openChannel(engine, found.Id);
      if (typeof opened !== "string") return opened;
      // The engine learns of a container's end a moment after it.
      if (++failures < 10 && performance.now() - began < 10_000) continue;
      throw new BaseforkError("sandbox_unreachable", `Docker could not reach the agent of sandbox ${id}. ${opened}`, {
        hint: "Stop the task and start it again. Its files are kept.",
      });
    }
  }
}

/**
 * A stream to the agent through one `docker exec`, which needs no port and no route. It has the agent's first words
 * waiting. If there is none, the result is whatever was said in their place.
 */
async function openChannel(engine: Engine, container: string): Promise<Duplex | string> {
  let stream: ProcessStream | undefined;
  const open = async (api: Docker, signal: AbortSignal) => {
    const stdio = { AttachStdin: true, AttachStdout: true, AttachStderr: true };
    // The image's own options are for the image's own Node.
    const Env = ["NODE_OPTIONS=", "NODE_EXTRA_CA_CERTS="];
    const exec = await api.getContainer(container).exec({ Cmd: bridgeCommand, User: "0:0", Env, ...stdio });
    const opened = new ProcessStream(await exec.start({ hijack: true, stdin: true }));
    stream = opened;
    await once(opened, "readable", { signal });
    const first: Buffer | null = opened.read();
    // An HTTP/2 server speaks first. The engine reports a failure on the same stream.
    if (first?.[0] !== 0 || (first[3] ?? settingsFrame) !== settingsFrame)
      return `${first ?? ""}${opened.complaint}`.trim();
    opened.unshift(first);
    stream = undefined;
    return opened;
  };
  try {
    return (await engine.call("reach the agent", open, { deadlineMs: 60_000 }).catch(except(404, 409, 500))) ?? "";
  } catch (error) {
    if (!stream) throw error;
    return "it did not answer within 60 s";
  } finally {
    stream?.destroy();
  }
}

/** The end of what a container's own process wrote. */
async function lastOutput(engine: Engine, container: string): Promise<string> {
  const read = (api: Docker) => api.getContainer(container).logs({ stdout: true, stderr: true, tail: 20 });
  const pieces: Buffer[] = [];
  const keep = (bytes: Buffer) => pieces.push(bytes);
  demultiplexer(keep, keep)(Buffer.from((await engine.call("read a log", read).catch(except(404, 409))) ?? ""));
  return Buffer.concat(pieces).toString().trim().slice(-2000);
}

export const notRunning = (id: string, why = "") =>
  new BaseforkError("not_running", `Sandbox ${id} is not running.${why && ` ${why}`}`, { hint: "Start it first." });
