import type { Warning } from "../api/warning.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { Holding, Inventory, Provider } from "../providers/contract.ts";
import { type Owner, ownersOf, providersInUse, type StorageContext } from "./owners.ts";

/** What one provider holds for this home. */
export interface Survey {
  provider: Provider;
  inventory: Inventory;
  holdings: Holding[];
  /** Of the sandboxes that the holdings leave out. */
  warnings: Warning[];
  /** Of all that had an owner when the survey began, or when it ended. */
  owners: Map<string, Owner>;
}

/** Throws if the provider doesn't answer. */
export async function survey(context: StorageContext, name: string): Promise<Survey> {
  const provider = context.provider(name);
  const before = ownersOf(context);
  const inventory = await provider.list();
  const holdings = await provider.holdings?.();
  const measured = holdings ? { holdings, warnings: [] } : await measureEach(provider, inventory);
  return { provider, inventory, ...measured, owners: new Map([...before, ...ownersOf(context)]) };
}

/** Throws only if the provider no longer lists what it holds. */
export async function measureEach(provider: Provider, { sandboxes }: Inventory) {
  const holdings: Holding[] = [];
  const warnings: Warning[] = [];
  for (const { id } of sandboxes) {
    try {
      holdings.push({ bytes: (await provider.measure(id)).diskBytes, holders: [id] });
    } catch (error) {
      if (!(await provider.list()).sandboxes.some((sandbox) => sandbox.id === id)) continue;
      const message = `The ${provider.name} sandbox ${id} counts as empty, since it couldn't be measured: ${BaseforkError.from(error).message}`;
      warnings.push({ code: "sandbox_unmeasured", message });
    }
  }
  return { holdings, warnings };
}

/** Of the providers in use, and the default one. Each that doesn't answer gets a warning instead. */
export async function surveyAll(context: StorageContext): Promise<{ surveys: Survey[]; warnings: Warning[] }> {
  const warnings: Warning[] = [];
  const surveys = [...new Set([context.defaultProvider, ...providersInUse(context)])].map((name) =>
    survey(context, name).catch((error) => {
      const message = `The ${name} provider is left out, since it didn't answer: ${BaseforkError.from(error).message}`;
      warnings.push({ code: "provider_unreachable", message });
      return [];
    }),
  );
  const answered = (await Promise.all(surveys)).flat();
  return { surveys: answered, warnings: [...warnings, ...answered.flatMap((it) => it.warnings)] };
}

/** Of those who need a holding, the first of these kinds answers for it. So a base's layers are never its forks'. */
const precedence: Owner["kind"][] = ["bases", "cache", "task", "spares", "checkpoints", "pending", "orphans"];

const orphan: Owner = { kind: "orphans", account: undefined, since: 0 };
const everybody: Owner = { kind: "tools", account: undefined, since: 0 };

/** Gives each byte to one owner. Owners of the same kind, such as a task and its fork, divide what they share evenly. */
export function sharesOf({ holdings, owners }: Pick<Survey, "holdings" | "owners">): Map<Owner, number> {
  const shares = new Map<Owner, number>();
  for (const { bytes, holders } of holdings) {
    const all = holders.map((id) => owners.get(id) ?? orphan);
    const kind = precedence.find((kind) => all.some((owner) => owner.kind === kind));
    const payers = kind ? [...new Set(all.filter((owner) => owner.kind === kind))] : [everybody];
    payers.forEach((owner, index) => {
      const share = Math.floor(bytes / payers.length) + (index < bytes % payers.length ? 1 : 0);
      shares.set(owner, (shares.get(owner) ?? 0) + share);
    });
  }
  return shares;
}
