import type { Policy } from "../../../network/policy.ts";
import type { Refusal } from "../../../network/refusals.ts";
import type { HostProxy } from "../../../network/settings.ts";

/** A line of JSON on a gateway's standard input, which keeps the proxy's password out of the engine's records. */
export interface Order {
  id: string;
  /** Puts this in force. A new gateway is closed, until an order opens it. Without it, the order asks for refusals. */
  enforce?: { policy: Policy; proxy?: HostProxy; open: boolean };
}

/** A line on its standard output. */
export interface Receipt {
  id: string;
  error?: string;
  refusals?: Refusal[];
}
