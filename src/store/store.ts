import { BaseforkError } from "../protocol/errors.ts";
import { Database } from "./database.ts";
import { newId } from "./ids.ts";
import { Manifests } from "./manifests.ts";
import type * as rows from "./rows.ts";
import { Table } from "./table.ts";
import { UsageTables } from "./usage-tables.ts";

/**
 * All durable state. Opening it makes this process the home's one worker: whoever had it open before can still read, but
 * can write nothing more.
 */
export class Store {
  readonly homeId: string;
  /** This worker, and the highest epoch that it has drawn. Every epoch that its predecessors drew is lower. */
  readonly fence = { worker: newId("w"), epoch: 0 };
  readonly journal: Table<rows.JournalRow>;
  readonly projects: Table<rows.ProjectRow>;
  readonly bases: Table<rows.BaseRow>;
  readonly checkpoints: Table<rows.CheckpointRow>;
  readonly tasks: Table<rows.TaskRow>;
  readonly taskCheckpoints: Table<rows.TaskCheckpointRow>;
  readonly addresses: Table<rows.AddressRow>;
  readonly grants: Table<rows.GrantRow>;
  readonly tokens: Table<rows.TokenRow>;
  readonly setValues: Table<rows.SetValueRow>;
  readonly manifests: Manifests;
  readonly usage: UsageTables;
  readonly #database: Database;

  constructor(path: string) {
    const database = new Database(path);
    this.#database = database;
    this.journal = new Table(database, "journal", { stranded: "boolean" });
    this.projects = new Table(database, "projects", { labels: "json", archived: "boolean" });
    this.bases = new Table(database, "bases", {
      error: "json",
      fingerprint: "json",
      progress: "json",
      logs: "json",
      withSecrets: "boolean",
    });
    this.checkpoints = new Table(database, "checkpoints", { withSecrets: "boolean" });
    this.tasks = new Table(database, "tasks", {
      failure: "json",
      hasRun: "boolean",
      recipe: "json",
      doneSteps: "json",
      suppliedSecrets: "json",
      stoppedByUser: "boolean",
      labels: "json",
      withGrant: "boolean",
      pulls: "json",
      expires: "boolean",
    });
    this.taskCheckpoints = new Table(database, "taskCheckpoints", {
      automatic: "boolean",
      leftBehind: "json",
      recipe: "json",
      doneSteps: "json",
    });
    this.addresses = new Table(database, "addresses");
    this.grants = new Table(database, "grants", { names: "json", shared: "json", publicValues: "json" });
    this.tokens = new Table(database, "tokens", { labels: "json", metrics: "boolean" });
    this.setValues = new Table(database, "setValues");
    this.manifests = new Manifests(database);
    this.usage = new UsageTables(database);

    this.homeId = database.transaction(() => {
      const id = this.recall("id") ?? newId("h");
      this.remember("id", id);
      this.remember("worker", this.fence.worker);
      database.run("UPDATE leases SET epoch = 0");
      this.#drawEpoch();
      return id;
    });
  }

  /** False once another process has opened the store. */
  get isWorker(): boolean {
    return this.recall("worker") === this.fence.worker;
  }

  /**
   * Runs `work`, which is synchronous, in one transaction, unless this worker has been replaced. A write that `canWait`
   * leaves a full disk's last room to those that free space.
   */
  write<T>(work: () => T, { canWait = false } = {}): T {
    return this.#database.transaction(() => {
      if (!this.isWorker) throw leaseLost("this home");
      return work();
    }, canWait);
  }

  /** Deletes the rows of these checkpoints, and the manifests that nothing else refers to. Call it inside `write`. */
  forgetCheckpoints(
    table: "checkpoints" | "taskCheckpoints",
    which: readonly (rows.WorkspaceRecord & { id: string })[],
  ): void {
    for (const { id } of which) this[table].delete(id);
    this.manifests.release(...which.flatMap(({ synced, generated }) => [synced, generated]));
  }

  /** Gives the room of deleted rows back to the disk. */
  compact(): void {
    if (this.isWorker) this.#database.compact();
  }

  /** How many tasks are in one of these states, on one provider or on any. */
  countTasks(states: readonly string[], provider?: string): number {
    const sql = `SELECT count(*) AS count FROM tasks JOIN projects ON projects.id = projectId
      WHERE state IN (${states.map(() => "?")}) AND provider = coalesce(?, provider)`;
    return this.#database.all<{ count: number }>(sql, ...states, provider ?? null)[0]?.count ?? 0;
  }

  recall(key: string): string | undefined {
    return this.#database.all<{ value: string }>("SELECT value FROM home WHERE key = ?", key)[0]?.value;
  }

  remember(key: string, value: string): void {
    this.#database.run("INSERT OR REPLACE INTO home VALUES (?, ?)", key, value);
  }

  /** Takes the lease on a base or a task, and returns its epoch. */
  takeLease(resource: string): number {
    return this.write(() => {
      const epoch = this.#drawEpoch();
      this.#database.run("INSERT OR REPLACE INTO leases VALUES (?, ?)", resource, epoch);
      return epoch;
    });
  }

  /** What earlier workers held when they ended. Each is listed until it is taken again, or forgotten. */
  abandonedLeases(): Set<string> {
    const rows = this.#database.all<{ resource: string }>("SELECT resource FROM leases WHERE epoch = 0");
    return new Set(rows.map(({ resource }) => resource));
  }

  forgetAbandonedLeases(): void {
    this.write(() => this.#database.run("DELETE FROM leases WHERE epoch = 0"));
  }

  assertLease(resource: string, epoch: number): void {
    const held = this.#database.all("SELECT 1 FROM leases WHERE resource = ? AND epoch = ?", resource, epoch);
    if (held.length === 0) throw leaseLost(resource);
  }

  releaseLease(resource: string, epoch: number): void {
    if (!this.isWorker) return;
    this.write(() => this.#database.run("DELETE FROM leases WHERE resource = ? AND epoch = ?", resource, epoch));
  }

  #drawEpoch(): number {
    this.fence.epoch = Math.max(this.fence.epoch, Number(this.recall("epoch") ?? 0)) + 1;
    this.remember("epoch", String(this.fence.epoch));
    return this.fence.epoch;
  }
}

const leaseLost = (what: string) =>
  new BaseforkError("lease_lost", `Another daemon has taken over ${what}, so this one changed nothing more.`, {
    hint: "Run the command again.",
  });
