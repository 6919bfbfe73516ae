import { atMost } from "../protocol/deadline.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { Operation } from "./operation.ts";

/** The operations that are under way. */
export class Operations {
  readonly #running = new Map<string, { operation: Operation; result: Promise<unknown>; owner?: string }>();

  /** `owner` names a scoped caller. One that is given to `list` or `get` sees only the operations that it started. */
  run<T>(operation: Operation, work: () => Promise<T>, owner?: string): Promise<T> {
    const result = work().finally(() => this.#running.delete(operation.id));
    this.#running.set(operation.id, { operation, result, owner });
    return result;
  }

  list(owner?: string): Operation[] {
    return [...this.#running.values()].flatMap((it) => (owner === undefined || owner === it.owner ? it.operation : []));
  }

  get(id: string, owner?: string) {
    const running = this.#running.get(id);
    if (running && (owner === undefined || owner === running.owner)) return running;
    throw new BaseforkError("not_found", `No operation ${id} is under way.`, { hint: "It may have finished already." });
  }

  /** Cancels them all, and gives them up to `graceMs` to roll back. */
  async cancelAll(graceMs: number): Promise<void> {
    const running = [...this.#running.values()];
    for (const { operation } of running) operation.cancel();
    await atMost(graceMs, Promise.allSettled(running.map(({ result }) => result)));
  }
}
