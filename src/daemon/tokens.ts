import { createHash, randomBytes } from "node:crypto";
import type { NewToken, TokenInfo, TokenRequest } from "../api/tokens.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { newId } from "../store/ids.ts";
import type { TokenRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";

const defaultLifetimeMs = 30 * 86_400_000;
const sessionName = "dashboard sign-in";
const sessionLifetimeMs = 86_400_000;
const mostSessionsEach = 50;

/** A token is 256 random bits, so a fast hash hides it as well as a slow one would. */
const hashOf = (token: string) => createHash("sha256").update(token).digest("hex");

const unlessExpired = (row: TokenRow | undefined) => (Date.now() < (row?.expiresAt ?? Infinity) ? row : undefined);

/** Whether it is a browser's. One that was signed in from the socket has no parent. */
export const isSession = ({ name }: TokenRow) => name === sessionName;

/** The credentials of the API on TCP. Only their hashes are stored. */
export class Tokens {
  readonly #store: Store;

  constructor(store: Store) {
    this.#store = store;
  }

  /** `parent` is the token that asks, which must have no scope. */
  create(request: Omit<TokenRequest, "project">, projectId: string | null, parent?: TokenRow): NewToken {
    const { name = null, labels = {}, metrics = false, expiresInMs = defaultLifetimeMs } = request;
    return this.#add({ name, projectId, labels, metrics }, expiresInMs ?? Infinity, parent);
  }

  /** A browser's token: for a day at most, with `parent`'s scope. It displaces `parent`'s oldest. */
  createSession(parent: TokenRow | undefined): NewToken {
    const { tokens } = this.#store;
    const sessions = tokens.list({ name: sessionName });
    const expired = sessions.filter((row) => !unlessExpired(row));
    const { id: parentId = null, projectId = null, labels = {} } = parent ?? {};
    const surplus = sessions.filter((row) => row.parentId === parentId).slice(0, 1 - mostSessionsEach);
    this.#store.write(() => {
      for (const { id } of [...expired, ...surplus]) tokens.delete(id);
    });
    return this.#add({ name: sessionName, projectId, labels, metrics: false }, sessionLifetimeMs, parent);
  }

  /** Revokes a browser's token, given the token itself. */
  endSession(token: string): void {
    const row = this.verify(token);
    if (row && isSession(row)) this.revoke(row.id);
  }

  list(): TokenInfo[] {
    return this.#store.tokens.list().map((row) => this.#describe(row));
  }

  revoke(id: string): TokenInfo {
    const row = this.#store.tokens.get(id);
    if (!row) {
      // What was given may be the token itself, so it isn't quoted.
      throw new BaseforkError("not_found", "No token has this id.", { hint: "`basefork token ls` lists the ids." });
    }
    this.#store.write(() => this.#store.tokens.delete(id));
    return this.#describe(row);
  }

  /** Undefined unless it was made here, and is neither revoked nor expired. */
  verify(token: string): TokenRow | undefined {
    return unlessExpired(this.#store.tokens.find({ hash: hashOf(token) }));
  }

  isLive(id: string): boolean {
    return unlessExpired(this.#store.tokens.get(id)) !== undefined;
  }

  /** No token outlives the one that made it: it expires no later, and is revoked with it. */
  #add(
    scope: Pick<TokenRow, "name" | "projectId" | "labels" | "metrics">,
    lifetimeMs: number,
    parent?: TokenRow,
  ): NewToken {
    const end = Math.min(Date.now() + lifetimeMs, parent?.expiresAt ?? Infinity);
    const terms = { ...scope, parentId: parent?.id ?? null, expiresAt: end === Infinity ? null : end };
    const token = `bf_${randomBytes(32).toString("base64url")}`;
    const row = { id: newId("k"), hash: hashOf(token), ...terms, createdAt: Date.now() };
    this.#store.write(() => this.#store.tokens.insert(row));
    return { ...this.#describe(row), token };
  }

  #describe({ id, name, projectId, labels, metrics, expiresAt, createdAt }: TokenRow): TokenInfo {
    return {
      id,
      name,
      project: projectId === null ? null : (this.#store.projects.get(projectId)?.name ?? projectId),
      labels,
      metrics,
      expiresAt: expiresAt === null ? null : new Date(expiresAt).toISOString(),
      createdAt: new Date(createdAt).toISOString(),
    };
  }
}
