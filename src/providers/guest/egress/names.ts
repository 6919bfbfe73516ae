import { Resolver } from "node:dns/promises";
import type * as dns from "dns-packet";
import { explainRefusal } from "../../../network/refusals.ts";
import { coversHost, isName } from "../../../network/rules.ts";
import { hasErrno } from "../../../protocol/errors.ts";
import { takingTurns } from "../../../protocol/turns.ts";
import { aliasPrefix } from "./addresses.ts";
import { type Answer, type Answers, mostAnswers } from "./answers.ts";
import type { Resolution } from "./dns-server.ts";
import type { Report } from "./refusal-log.ts";
import { admissions, type Enforcement } from "./ruleset.ts";

const ttl = 30;

/** The records that hold no address, and so are passed on as they are. Any other type, AAAA included, has none. */
const lookups: Partial<Record<dns.RecordType, (resolver: Resolver, name: string) => Promise<unknown[]>>> = {
  CNAME: (resolver, name) => resolver.resolveCname(name),
  MX: async (resolver, name) =>
    (await resolver.resolveMx(name)).map(({ priority, exchange }) => ({ preference: priority, exchange })),
  NS: (resolver, name) => resolver.resolveNs(name),
  SRV: async (resolver, name) =>
    (await resolver.resolveSrv(name)).map(({ name, ...rest }) => ({ ...rest, target: name })),
  TXT: (resolver, name) => resolver.resolveTxt(name),
};

interface NameOrders extends Enforcement {
  journal: Answers;
  /** Runs these nftables commands in the gateway. */
  apply(commands: string[]): unknown;
}

const keyOf = ({ name, address }: Answer) => `${name} ${address}`;

/** Resolves the names that the policy lists, and has the gateway admit each address before the sandbox learns it. */
export class Names {
  readonly #orders: NameOrders;
  readonly #report: Report;
  readonly #journal: Answers;
  readonly #admitted: Set<string>;
  readonly #aliasByName = new Map<string, string>();
  readonly #nameByAlias = new Map<string, string>();
  readonly #inTurn = takingTurns();

  constructor(orders: NameOrders, report: Report) {
    this.#orders = orders;
    this.#report = report;
    this.#journal = orders.journal;
    const earlier = this.#journal.read();
    this.#admitted = new Set(earlier.map(keyOf));
    if (orders.proxied) for (const answer of earlier) this.#keepAlias(answer);
  }

  /** The name that this address stands for, behind the host's proxy. */
  nameOf(alias: string): string | undefined {
    return this.#nameByAlias.get(alias);
  }

  async answer({ name: asked, type }: dns.Question): Promise<Resolution> {
    const { policy } = this.#orders;
    const name = asked.toLowerCase();
    // Many programs look up the name of an address that they meet, and go on without one.
    if (!isName(name) || name.endsWith(".arpa")) return { code: "noSuchName" };
    if (policy.listed?.every((rule) => !coversHost(rule, { name }))) {
      this.#report(explainRefusal(policy, "DNS", { name }));
      return { code: "refused" };
    }
    // A new one reads the host's resolv.conf afresh.
    const resolver = new Resolver({ timeout: 2_000, tries: 2 });
    try {
      const found = type === "A" ? await this.#addresses(resolver, name) : await lookups[type]?.(resolver, name);
      return { code: "ok", answers: found?.map((data) => ({ name: asked, type, ttl, data }) as dns.Answer) };
    } catch (error) {
      if (hasErrno(error, "ENODATA")) return { code: "ok" };
      return { code: hasErrno(error, "ENOTFOUND") ? "noSuchName" : "failure" };
    }
  }

  async #addresses(resolver: Resolver, name: string): Promise<string[]> {
    if (this.#orders.proxied) return [this.#aliasByName.get(name) ?? (await this.#inTurn(() => this.#newAlias(name)))];
    const addresses = await resolver.resolve4(name);
    const unknown = () =>
      addresses.map((address) => ({ name, address })).filter((answer) => !this.#admitted.has(keyOf(answer)));
    if (unknown().length > 0) await this.#inTurn(() => this.#admit(unknown()));
    return addresses;
  }

  async #newAlias(name: string): Promise<string> {
    const number = this.#nameByAlias.size + 1;
    const answer = { name, address: this.#aliasByName.get(name) ?? `${aliasPrefix}.${number >> 8}.${number & 0xff}` };
    if (!this.#admitted.has(keyOf(answer))) await this.#admit([answer]);
    this.#keepAlias(answer);
    return answer.address;
  }

  #keepAlias({ name, address }: Answer): void {
    this.#aliasByName.set(name, address);
    this.#nameByAlias.set(address, name);
  }

  async #admit(answers: Answer[]): Promise<void> {
    const { policy, apply } = this.#orders;
    if (this.#admitted.size + answers.length > mostAnswers) {
      this.#report(
        `Refused a lookup: the sandbox has been given ${mostAnswers} addresses. Stop it and start it again.`,
      );
      throw new Error("too many addresses");
    }
    const commands = admissions(policy, answers);
    if (commands.length > 0) await apply(commands);
    this.#journal.add(answers);
    for (const answer of answers) this.#admitted.add(keyOf(answer));
  }
}
