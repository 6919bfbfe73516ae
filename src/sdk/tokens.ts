import type { NewToken, TokenInfo, TokenRequest } from "../api/tokens.ts";
import type { Transport } from "./transport.ts";

/** The credentials of remote clients. */
export class Tokens {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /**
   * Makes a token. Its value is returned only here. With no scope, it can do all that the daemon's user can.
   *
   * @example
   * const { token } = await basefork.tokens.create({ labels: { owner: "ada" }, expiresInMs: 3_600_000 });
   */
  create(request: TokenRequest = {}): Promise<NewToken> {
    return this.#transport.json("POST", "/v1/tokens", { json: request });
  }

  /** The tokens, without their values. */
  list(): Promise<TokenInfo[]> {
    return this.#transport.json("GET", "/v1/tokens");
  }

  /** Revokes a token, which also ends its open calls, and its links to previews. */
  revoke(id: string): Promise<TokenInfo> {
    return this.#transport.json("DELETE", `/v1/tokens/${encodeURIComponent(id)}`);
  }
}
