import { atMost } from "../protocol/deadline.ts";
import type { Meter, Provider } from "../providers/contract.ts";
import { type Account, accountKey } from "./accounts.ts";
import { gib } from "./amounts.ts";
import type { Ledger } from "./ledger.ts";
import type { MeterReader } from "./meter-reader.ts";

const everyMs = { provider: 2_000, agent: 10_000 };
/** With many sandboxes each is read less often, so metering costs no more than this many readings a turn. */
const mostAtOnce = 40;
/** How long a stop or a pause waits for its reading. */
const patienceMs = 3_000;

/** No sandbox does more than this in a second. It bounds what a tampered agent can claim. */
const mostPerSecond = { cpuSeconds: 256, egressBytes: 5e9 };

/** How far a sandbox's counters have been recorded. Its memory is unknown until the first reading. */
interface Mark extends Pick<Meter, "cpuSeconds" | "egressBytes"> {
  at: number;
  /** `at`, by the clock that stands still while the machine is suspended. */
  awakeAt?: number;
  memoryBytes?: number;
}

type Time = Pick<Mark, "at" | "awakeAt">;

interface Run {
  readonly id: string;
  readonly provider: Provider;
  /** When this daemon began to meter it. */
  readonly since: number;
  account: Account;
  mark: Mark;
  isPaused: boolean;
  /** Whether the mark may be of an earlier start, whose counters were others. */
  mayHaveRestarted: boolean;
  dueAt: number;
  /** Readings and changes take their turns. */
  queue: Promise<unknown>;
  queued: number;
  /** The mark that `cpus` is next measured from. */
  pace: Mark;
  cpus: number;
}

/** Since the machine's boot, so every daemon reads the same. */
const awakeMs = () => Number(process.hrtime.bigint() / 1_000_000n);

/** How much of the time between two marks the machine spent suspended. The clocks' own jitter is none of it. */
function sleptMs(before: Time, after: Time): number {
  const awake = (after.awakeAt ?? Infinity) - (before.awakeAt ?? -Infinity);
  const slept = after.at - before.at - awake;
  return awake >= 0 && slept > 1_000 ? slept : 0;
}

/** Turns running sandboxes' counters into events. Time is recorded only up to a reading that found the sandbox alive. */
export class Meters {
  readonly #ledger: Ledger;
  readonly #read: MeterReader;
  readonly #awake: () => number;
  readonly #runs = new Map<string, Run>();

  constructor(ledger: Ledger, read: MeterReader, awake = awakeMs) {
    this.#ledger = ledger;
    this.#read = read;
    this.#awake = awake;
  }

  /** For a sandbox that was just started. */
  begin(provider: Provider, id: string, account: Account): void {
    if (this.#runs.has(id)) return;
    const left = this.#ledger.mark<Mark>(id);
    const mark = { cpuSeconds: 0, egressBytes: 0, ...left, ...this.#time() };
    this.#add({ id, provider, account, mark, isPaused: false, mayHaveRestarted: left !== undefined });
    this.#ledger.setMark(id, mark);
    this.#ledger.save();
  }

  /** For one that has run since an earlier daemon last read it. */
  adopt(provider: Provider, id: string, account: Account, { isPaused }: { isPaused: boolean }): void {
    const mark = this.#ledger.mark<Mark>(id) ?? { cpuSeconds: 0, egressBytes: 0, ...this.#time() };
    this.#add({ id, provider, account, mark, isPaused, mayHaveRestarted: false });
  }

  /** What the sandbox uses from now on is this account's. */
  async assign(id: string, account: Account): Promise<void> {
    const run = this.#runs.get(id);
    if (run && (run.queued > 0 || accountKey(run.account) !== accountKey(account)))
      await this.#change(run, { account });
  }

  /** Call it while the sandbox is not frozen: before a pause, and after a resume. */
  async setPaused(id: string, isPaused: boolean): Promise<void> {
    const run = this.#runs.get(id);
    if (run && (run.queued > 0 || run.isPaused !== isPaused)) await this.#change(run, { isPaused });
  }

  /** Call it before the sandbox is stopped. */
  async end(id: string): Promise<void> {
    const run = this.#runs.get(id);
    if (run) await atMost(patienceMs, this.#sample(run));
    this.#runs.delete(id);
    if (!this.#ledger.mark(id)) return;
    this.#ledger.setMark(id, undefined);
    this.#ledger.save();
  }

  /** Reads those that are due, or with `all` those that have waited longest. It never rejects. */
  async sample({ all = false } = {}): Promise<void> {
    const now = this.#ledger.now();
    const isDue = ({ dueAt }: Run) => all || dueAt <= now || dueAt > now + everyMs.agent;
    const due = [...this.#runs.values()].filter((run) => run.queued === 0 && isDue(run));
    const chosen = due.sort((a, b) => a.dueAt - b.dueAt).slice(0, mostAtOnce);
    await Promise.all(chosen.map((run) => this.#sample(run)));
  }

  /** The last reading of each sandbox that it found alive. */
  latest(): { id: string; account: Account; cpus: number; memoryBytes: number; at: number }[] {
    return [...this.#runs.values()].flatMap(({ id, account, cpus, mark: { memoryBytes, at } }) =>
      memoryBytes === undefined ? [] : { id, account, cpus, memoryBytes, at },
    );
  }

  runOf(id: string): Pick<Run, "account" | "since"> | undefined {
    return this.#runs.get(id);
  }

  #add(run: Omit<Run, "since" | "dueAt" | "queue" | "queued" | "pace" | "cpus">): void {
    const since = this.#ledger.now();
    this.#runs.set(run.id, { ...run, since, dueAt: 0, queue: Promise.resolve(), queued: 0, pace: run.mark, cpus: 0 });
  }

  #change(run: Run, changes: Partial<Pick<Run, "account" | "isPaused">>): Promise<unknown> {
    const changed = this.#sample(run, { isPaused: false }, () => {
      // Without a reading, the time before the change is nobody's.
      this.#setMark(run, { ...run.mark, ...this.#time(run.mark) });
      Object.assign(run, changes);
      this.#ledger.save();
    });
    return atMost(patienceMs, changed);
  }

  #sample(run: Run, state: { isPaused: boolean } = run, afterwards?: () => void): Promise<unknown> {
    const take = async () => {
      if (this.#runs.get(run.id) !== run) return;
      run.dueAt = this.#ledger.now() + everyMs.agent;
      // Unreachable is not dead: the next reading covers this one's time.
      await this.#read(run.provider, run.id, state).then(
        (meter) => this.#runs.get(run.id) === run && this.#record(run, meter),
        () => {},
      );
      if (this.#runs.get(run.id) === run) afterwards?.();
    };
    run.queued++;
    // A store that fails here fails the next periodic save too, which reports it.
    run.queue = run.queue
      .then(take)
      .catch(() => {})
      .finally(() => run.queued--);
    return run.queue;
  }

  #record(run: Run, meter: Awaited<ReturnType<MeterReader>>): void {
    const { account, isPaused } = run;
    const now = this.#time(run.mark);
    const { at } = now;
    if (!meter) {
      this.#setMark(run, { ...run.mark, ...now, memoryBytes: undefined });
      return;
    }
    const hasRestarted = run.mayHaveRestarted && meter.cpuSeconds < run.mark.cpuSeconds;
    const before: Mark = hasRestarted ? { at: run.mark.at, cpuSeconds: 0, egressBytes: 0 } : run.mark;
    run.mayHaveRestarted = false;

    const from = before.at + (meter.sleepsWithHost ? sleptMs(run.mark, now) : 0);
    const seconds = (at - from) / 1000;
    // A counter that dips, as a sum over processes can, is not counted again when it comes back.
    const rise = (name: keyof typeof mostPerSecond) =>
      Math.max(0, Math.min(meter[name] - before[name], meter.byAgent ? seconds * mostPerSecond[name] : Infinity));
    const [cpuSeconds, egressBytes] = [rise("cpuSeconds"), rise("egressBytes")];
    const memoryGibSeconds = (((before.memoryBytes ?? meter.memoryBytes) + meter.memoryBytes) / 2 / gib) * seconds;
    const time = { [account.kind === "bases" ? "provisionSeconds" : "runningSeconds"]: isPaused ? 0 : seconds };
    const amounts = { ...time, cpuSeconds, egressBytes, memoryGibSeconds };
    this.#ledger.record({ account, from, to: at, amounts });
    this.#setMark(run, {
      ...now,
      cpuSeconds: before.cpuSeconds + cpuSeconds,
      egressBytes: before.egressBytes + egressBytes,
      memoryBytes: meter.memoryBytes,
    });

    run.dueAt = this.#ledger.now() + everyMs[meter.byAgent ? "agent" : "provider"];
    if (at - run.pace.at < 500) return;
    run.cpus = Math.max(0, run.mark.cpuSeconds - run.pace.cpuSeconds) / ((at - run.pace.at) / 1000);
    run.pace = run.mark;
  }

  /** Now, and never before `since`. */
  #time(since?: Time): Time {
    return { at: Math.max(since?.at ?? 0, this.#ledger.now()), awakeAt: this.#awake() };
  }

  #setMark(run: Run, mark: Mark): void {
    run.mark = mark;
    this.#ledger.setMark(run.id, mark);
  }
}
