import { hasLabels, type Labels, liveStates, type TaskState, taskState } from "../api/task.ts";
import { type Measurements, measurementNames } from "../api/usage.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { Store } from "../store/store.ts";
import type { Account } from "./accounts.ts";
import { addTo, entryOf, monthOf, nothing } from "./amounts.ts";
import type { Entry, Ledger } from "./ledger.ts";
import { costOf, type QuotaRule, type UsageSettings, units } from "./settings.ts";

type Subject = { project: string | null; labels: Labels };

/** A task that is about to be stored or started, or a base that is about to be built. */
export type NewWork = { makesTask: boolean; starts: boolean } | "provisioning";

/** Refuses new work. It never ends what is running. */
export class Quotas {
  readonly #store: Store;
  readonly #ledger: Ledger;
  readonly #settings: UsageSettings;
  /** The month's usage under each rule, by allowance. It is read once, and kept up from then on. */
  #used: { month: string; byRule: Map<QuotaRule, Map<string, Measurements>> } | undefined;

  constructor(store: Store, ledger: Ledger, settings: UsageSettings) {
    this.#store = store;
    this.#ledger = ledger;
    this.#settings = settings;
    ledger.onEntry = (entry) => this.#count(entry);
  }

  /** Throws `quota_exceeded`. Call it in the same turn as the write that begins the work, so that two can't take the last place. */
  assert(account: Account, work: NewWork): void {
    for (const rule of this.#settings.quotas) {
      const allowance = allowanceOf(rule, account);
      if (allowance === undefined) continue;
      const reached = this.#reached(rule, allowance, work);
      if (reached) throw exceeded(rule, allowance, reached);
    }
  }

  /** Whether none of the account's tasks can start again this month. */
  isUsedUp(account: Account): boolean {
    return this.#settings.quotas.some((rule) => {
      const allowance = allowanceOf(rule, account);
      if (allowance === undefined) return false;
      const { activations } = this.#usedOf(rule, allowance);
      return (
        activations >= (rule.activations ?? Infinity) || this.#reached(rule, allowance, "provisioning") !== undefined
      );
    });
  }

  #reached(rule: QuotaRule, allowance: string, work: NewWork): keyof QuotaRule | undefined {
    const isAt = (key: keyof QuotaRule, used: () => number) => rule[key] !== undefined && used() >= Number(rule[key]);
    const tasks = (...states: TaskState[]) =>
      this.#store.usage.census(states).filter((task) => allowanceOf(rule, task) === allowance).length;
    const isTask = work !== "provisioning";
    if (isTask && work.makesTask && isAt("tasks", () => tasks(...taskState.options))) return "tasks";
    if (isTask && !work.starts) return undefined;
    if (isTask && isAt("running_tasks", () => tasks(...liveStates))) return "running_tasks";

    const used = this.#usedOf(rule, allowance);
    // An activation is recorded when it succeeds, and holds its place until then.
    if (isTask && isAt("activations", () => used.activations + tasks("creating"))) return "activations";
    for (const name of measurementNames) {
      const { quota, size } = units[name];
      if (name !== "activations" && isAt(quota, () => used[name] / size)) return quota;
    }
    const { rates } = this.#settings;
    return rates && isAt("cost", () => costOf(used, rates)) ? "cost" : undefined;
  }

  #usedOf(rule: QuotaRule, allowance: string): Measurements {
    const month = monthOf(this.#ledger.now());
    if (this.#used?.month !== month) {
      const entries = this.#ledger.entries(month);
      this.#used = { month, byRule: new Map(this.#settings.quotas.map((rule) => [rule, new Map()])) };
      for (const entry of entries) this.#count(entry);
    }
    return this.#used.byRule.get(rule)?.get(allowance) ?? nothing();
  }

  #count({ account, day, amounts }: Entry): void {
    if (!this.#used || !day.startsWith(this.#used.month)) return;
    for (const [rule, allowances] of this.#used.byRule) {
      const allowance = allowanceOf(rule, account);
      if (allowance !== undefined) addTo(entryOf(allowances, allowance, nothing), amounts);
    }
  }
}

/** Which of the rule's allowances the subject draws on: with `each`, its value of that label. Undefined if the rule doesn't cover it. */
function allowanceOf({ project, labels = {}, each }: QuotaRule, subject: Subject): string | undefined {
  if ((project ?? subject.project) !== subject.project || !hasLabels(subject.labels, labels)) return undefined;
  if (each === undefined) return "";
  return Object.hasOwn(subject.labels, each) ? subject.labels[each] : undefined;
}

function exceeded(rule: QuotaRule, allowance: string, key: keyof QuotaRule): BaseforkError {
  const labels = Object.entries({ ...rule.labels, ...(rule.each !== undefined && { [rule.each]: allowance }) });
  const project = rule.project === undefined ? [] : [`project ${rule.project}`];
  const whose = [...project, ...labels.map(([name, value]) => `${name}=${value}`)].join(", ") || "this host";
  const remedies: Partial<Record<keyof QuotaRule, string>> = { tasks: "Remove a task", running_tasks: "Stop a task" };
  const period = remedies[key] ? "" : " a month";
  return new BaseforkError("quota_exceeded", `The quota of ${whose} is used up: ${key} = ${rule[key]}${period}.`, {
    hint: `${remedies[key] ?? "Wait for the next month (UTC)"}, or raise \`${key}\` under [quotas] in the host's config.toml. \`basefork usage\` shows what was used.`,
  });
}
