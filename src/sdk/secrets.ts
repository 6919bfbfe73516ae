import type { Scope } from "../api/requests.ts";
import type { GrantRequest, RevokeRequest, SecretSet, SecretsReport } from "../api/secrets.ts";
import { withSource } from "./scope.ts";
import type { OperationOptions, Transport } from "./transport.ts";

/** Which secrets enter a project's sandboxes. No call returns a value. */
export class Secrets {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The names that the profile allows and that have a value, granted or not. */
  async list(scope: Scope = {}): Promise<SecretsReport> {
    return this.#transport.json("GET", "/v1/secrets", { query: await withSource(this.#transport, scope) });
  }

  /** Grants those names for the profile as it is now. Running tasks get them at once. */
  async grant({ onProgress, signal, ...request }: GrantRequest & OperationOptions = {}): Promise<SecretsReport> {
    return this.#transport.operate("/v1/secrets/grant", await withSource(this.#transport, request), {
      onProgress,
      signal,
    });
  }

  /** Withdraws names from running tasks too, and deletes the bases that were built with them. */
  async revoke({ onProgress, signal, ...request }: RevokeRequest & OperationOptions = {}): Promise<SecretsReport> {
    return this.#transport.operate("/v1/secrets/revoke", await withSource(this.#transport, request), {
      onProgress,
      signal,
    });
  }

  /** Stores values, encrypted, in a managed set. Null removes a name. */
  set(set: string, values: Record<string, string | null>): Promise<SecretSet> {
    return this.#transport.json("PATCH", `/v1/secret-sets/${encodeURIComponent(set)}`, { json: values });
  }

  /** The managed sets, with their names and without their values. */
  sets(): Promise<SecretSet[]> {
    return this.#transport.json("GET", "/v1/secret-sets");
  }
}
