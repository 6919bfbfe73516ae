import type { OperationInfo } from "../api/progress.ts";
import { lostDaemon } from "./endpoint.ts";
import type { OperationOptions, Transport } from "./transport.ts";
import { asEvents, outcomeOf } from "./wire.ts";

const pathOf = (id: string) => `/v1/operations/${encodeURIComponent(id)}`;

/** Work that is under way, whichever client started it. A scoped token sees what its own scope started. */
export class Operations {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The operations that are under way. */
  list(): Promise<OperationInfo[]> {
    return this.#transport.json("GET", "/v1/operations");
  }

  /** Its steps so far with the end of their output, then the rest, then its result. `signal` ends only the following. */
  async follow(id: string, { onProgress, signal }: OperationOptions = {}): Promise<unknown> {
    const events = this.#transport.stream("GET", pathOf(id), { headers: asEvents, signal });
    const outcome = await outcomeOf(events, { onProgress });
    if (!outcome) throw lostDaemon();
    return outcome.result;
  }

  /** Asks it to stop and roll back. */
  async cancel(id: string): Promise<void> {
    await this.#transport.json("DELETE", pathOf(id));
  }
}
