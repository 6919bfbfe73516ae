import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { storeFile } from "../../src/daemon/home.ts";
import { namesIn, readRecord } from "../../src/providers/guest/state-files.ts";
import { cgroupsOf, endEverything, otherProcesses } from "./enclosure.ts";
import { sdk } from "./home.ts";

/** A home inside `enclose()`, and what the kernel and the disk show of it, whatever its daemon says. */
export class EnclosedHome {
  readonly path;
  basefork;
  id;
  #mounts;

  constructor(path, config = "") {
    this.path = path;
    mkdirSync(path, { mode: 0o700 });
    writeFileSync(join(path, "config.toml"), config);
    this.acceptMounts();
    // Of all that it makes, only cgroups would outlast the enclosure.
    process.once("exit", () => endEverything(this.id));
    for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => process.exit(1));
  }

  /** Makes a new client, which starts the daemon if need be. */
  async connect() {
    this.basefork?.close();
    this.basefork = await sdk.Basefork.connect({ home: this.path });
    this.id ??= this.column("SELECT value FROM home WHERE key = 'id'")[0];
    return this.basefork;
  }

  rows(query) {
    const database = new DatabaseSync(join(this.path, storeFile), { readOnly: true, timeout: 10_000 });
    try {
      return database.prepare(query).all();
    } finally {
      database.close();
    }
  }

  column(query) {
    return this.rows(query).map((row) => Object.values(row)[0]);
  }

  /** Each process, with the `sandbox` that it holds or runs in, if any. */
  processes() {
    const all = new Map(otherProcesses().map((each) => [each.pid, each]));
    const sandboxOf = (each) => {
      if (!each) return undefined;
      const uplinkOf = /^slirp4netns .* (\d+) uplink$/.exec(each.command)?.[1];
      return (
        /\/sandboxes\/([\w-]+)\/holder\.sh/.exec(each.command)?.[1] ?? sandboxOf(all.get(+uplinkOf || each.parent))
      );
    };
    return [...all.values()].map((each) => ({ ...each, sandbox: sandboxOf(each) }));
  }

  daemons() {
    return otherProcesses().filter(
      ({ command, parent }) => command.includes("/daemon.js") && [1, process.pid].includes(parent),
    );
  }

  /** The mounts that exist now are no leak. */
  acceptMounts() {
    this.#mounts = mounts();
  }

  /** Whatever exists with no owner, and whatever has an owner and is missing. Some of it may only be on its way. */
  async discrepancies() {
    const spares = (await this.basefork.spares()).length;
    const journal = this.column("SELECT id FROM journal");
    const ofSpares = journal.length === spares ? journal : [];
    const tasks = this.rows("SELECT sandboxId, state FROM tasks WHERE sandboxId NOTNULL");
    const live = new Set([
      ...ofSpares,
      ...tasks.flatMap((it) => (/running|paused/.test(it.state) ? it.sandboxId : [])),
    ]);
    const local = (...path) => join(this.path, "local", ...path);
    const layers = ["sandboxes", "checkpoints"]
      .flatMap((kind) => namesIn(local(kind)).flatMap((id) => readRecord(local(kind, id, "record.json")) ?? []))
      .flatMap(({ layers, upper }) => [...layers, ...(upper && namesIn(local("layers", upper)).length ? [upper] : [])]);
    const [daemon] = this.daemons();
    // A spare's gate waits in a child of the daemon.
    const isGate = ({ parent, command }) => spares > 0 && parent === daemon?.pid && /^ip .*-batch/.test(command);
    const strays = this.processes().filter((it) => it.pid !== daemon?.pid && !live.has(it.sandbox) && !isGate(it));
    const ports = this.column(
      "SELECT port FROM addresses WHERE port NOTNULL UNION SELECT value + 0 FROM home WHERE key = 'port'",
    );
    const manifests = ["tasks", "taskCheckpoints", "checkpoints"].map(
      (table) => `SELECT synced FROM ${table} UNION SELECT generated FROM ${table}`,
    );
    return [
      ...compare("journal entry", journal, ofSpares),
      ...compare("sandbox", namesIn(local("sandboxes")), [...tasks.map((it) => it.sandboxId), ...ofSpares]),
      ...compare(
        "checkpoint",
        namesIn(local("checkpoints")),
        this.column("SELECT id FROM checkpoints UNION SELECT id FROM taskCheckpoints"),
      ),
      ...compare("layer", namesIn(local("layers")), layers),
      ...compare("port", listeningPorts(), ports),
      ...compare("mount", mounts(), this.#mounts),
      ...compare(
        "manifest",
        this.column("SELECT digest FROM manifests"),
        this.column(`${manifests.join(" UNION ")} UNION SELECT saved FROM tasks`).filter(Boolean),
      ),
      ...leaked("cache", namesIn(local("caches")), this.column("SELECT scope FROM bases")),
      ...leaked("scratch file", namesIn(join(this.path, "scratch"))),
      ...leaked(
        "process",
        strays.map(({ pid, command }) => `${pid} ${command}`),
      ),
      ...leaked(
        "cgroup",
        cgroupsOf(this.id).filter((path) => ![...live].some((id) => path.includes(id))),
      ),
    ];
  }
}

function leaked(kind, found, owned = []) {
  const known = new Set(owned);
  return [...new Set(found)].flatMap((it) => (known.has(it) ? [] : `leaked ${kind} ${it}`));
}

const compare = (kind, found, owned) => [
  ...leaked(kind, found, owned),
  ...leaked(kind, owned, found).map((text) => text.replace("leaked", "missing")),
];

const mounts = () => readFileSync("/proc/self/mounts", "utf8").trim().split("\n");

const listeningPorts = () =>
  [...execFileSync("ss", ["-Hltn"], { encoding: "utf8" }).matchAll(/:(\d+) /g)].map(([, port]) => Number(port));
