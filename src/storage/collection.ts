import type { GcReport } from "../api/storage.ts";
import { FencedProvider } from "../operations/fenced-provider.ts";
import type { Lease } from "../operations/leases.ts";
import type { Operation } from "../operations/operation.ts";
import type { Holding } from "../providers/contract.ts";
import type { JournalRow } from "../store/rows.ts";
import type { Account } from "../usage/accounts.ts";
import { namesOf, type StorageContext } from "./owners.ts";
import type { Survey } from "./survey.ts";

export type Resource = Omit<JournalRow, "provider">;
type Entry = GcReport["removed"][number];

export interface Garbage {
  kind: Entry["kind"];
  name: string;
  account?: Account;
  resources: Resource[];
  /** Where the provider's holdings don't say. */
  bytes?: number;
}

/** One run of `gc` on one provider. */
export class Collection {
  readonly context: StorageContext;
  readonly survey: Survey;
  readonly operation: Operation;
  readonly isDry: boolean;
  /** What was deleted, or in a dry run would have been. */
  readonly removed: Garbage[] = [];
  readonly warnings: GcReport["warnings"] = [];
  readonly gone = new Set<string>();

  constructor(context: StorageContext, survey: Survey, operation: Operation, isDry: boolean) {
    this.context = context;
    this.survey = survey;
    this.operation = operation;
    this.isDry = isDry;
  }

  /** The store gives the garbage up before anything is awaited, so whatever was true of it when this was called still is. */
  async remove(lease: Lease, garbage: Garbage[], disown?: () => void): Promise<void> {
    this.operation.signal.throwIfAborted();
    const provider = new FencedProvider(this.survey.provider, this.context.store, lease);
    const resources = garbage.flatMap((it) => it.resources);
    if (!this.isDry) await provider.discardAll(resources, disown);
    this.note(garbage);
  }

  note(garbage: Garbage[]): void {
    for (const it of garbage) {
      this.removed.push(it);
      for (const { id } of it.resources) this.gone.add(id);
    }
  }

  /** A holding is freed when all of its holders go, and counts for the last of them. */
  describe(garbage: Garbage[]): Entry[] {
    const provider = this.survey.provider.name;
    const entries = garbage.map(({ kind, name, account, bytes = 0 }) => ({
      kind,
      name,
      provider,
      ...namesOf(account),
      bytes,
    }));
    const places = new Map(garbage.flatMap(({ resources }, index) => resources.map(({ id }) => [id, index] as const)));
    const lastOf = ({ holders }: Holding) =>
      holders.reduce((last, id) => Math.max(last, places.get(id) ?? Infinity), -1);
    for (const holding of this.survey.holdings) {
      const entry = entries[lastOf(holding)];
      if (entry) entry.bytes += holding.bytes;
    }
    return entries;
  }
}
