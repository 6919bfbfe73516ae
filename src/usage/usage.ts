import type { Statement } from "../api/usage.ts";
import type { Store } from "../store/store.ts";
import type { AccountFilter } from "../store/usage-tables.ts";
import type { Account } from "./accounts.ts";
import { monthOf } from "./amounts.ts";
import { asCsv } from "./csv.ts";
import { Ledger } from "./ledger.ts";
import type { MeterReader } from "./meter-reader.ts";
import { Meters } from "./meters.ts";
import { Quotas } from "./quotas.ts";
import type { Rates, UsageSettings } from "./settings.ts";
import { sumUp } from "./statement.ts";

/** What is used, by whom, and whether they may use more. */
export class Usage {
  readonly ledger: Ledger;
  readonly meters: Meters;
  readonly quotas: Quotas;
  readonly #rates: Rates | undefined;

  constructor(store: Store, settings: UsageSettings, read: MeterReader, now?: () => number, awake?: () => number) {
    this.ledger = new Ledger(store, now);
    this.meters = new Meters(this.ledger, read, awake);
    this.quotas = new Quotas(store, this.ledger, settings);
    this.#rates = settings.rates;
  }

  recordActivation(account: Account): void {
    const now = this.ledger.now();
    this.ledger.record({ account, from: now, to: now, amounts: { activations: 1 } });
    this.ledger.save();
  }

  statement(month = monthOf(this.ledger.now()), filter: AccountFilter = {}): Statement {
    return { month, months: this.ledger.months(filter), ...sumUp(this.ledger.entries(month, filter), this.#rates) };
  }

  csv(month = monthOf(this.ledger.now()), filter: AccountFilter = {}): string {
    return asCsv(this.ledger.entries(month, filter), this.#rates);
  }

  /** Call it every second or so. */
  async upkeep(): Promise<void> {
    this.ledger.saveIfDue();
    await this.meters.sample();
  }
}
