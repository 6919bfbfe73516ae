import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import { hasCode } from "../../protocol/errors.ts";
import type { Engine } from "./engine.ts";

const doubtMs = 3_000;

/**
 * Pauses and resumes sandboxes' containers. The engine records each such change twice: when it makes it, and when
 * containerd's event of it arrives. A late event undoes the record of the next change until that one's own event comes, and
 * meanwhile the engine reports, and refuses calls by, a state that the container isn't in.
 */
export class Pauses {
  readonly #engine: Engine;
  /** The changes whose events may still be on their way. */
  readonly #recent = new Map<string, { paused: boolean }>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Whether it had to change anything. Undefined if `find` gives no container. */
  async set(id: string, paused: boolean, find: () => Promise<Docker.ContainerInspectInfo | undefined>) {
    const verb = paused ? "pause" : "unpause";
    for (; ; await sleep(10)) {
      const recent = this.#recent.get(id);
      const container = await find();
      if (!container) return undefined;
      if (recent && recent.paused !== container.State.Paused) continue;
      if (container.State.Paused === paused) return false;
      try {
        await this.#engine.call(`${verb} a sandbox`, async (api) => api.getContainer(container.Id)[verb]());
      } catch (error) {
        if (recent && hasCode(error, "provider_refused")) continue;
        throw error;
      }
      const change = { paused };
      this.#recent.set(id, change);
      setTimeout(() => this.#recent.get(id) === change && this.forget(id), doubtMs).unref();
      return true;
    }
  }

  /** When the container's run ends. */
  forget(id: string): void {
    this.#recent.delete(id);
  }
}
