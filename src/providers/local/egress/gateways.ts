import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { type Egress, policyOf } from "../../../network/policy.ts";
import type { Refusal } from "../../../network/refusals.ts";
import { gatewayTrust, type HostNetwork } from "../../../network/settings.ts";
import { gatewayRange, localAddresses } from "../../guest/egress/addresses.ts";
import { Answers } from "../../guest/egress/answers.ts";
import { latest, RefusalLog } from "../../guest/egress/refusal-log.ts";
import { type Enforcement, needsRelay, ruleset } from "../../guest/egress/ruleset.ts";
import { readRecord, writeRecord } from "../../guest/state-files.ts";
import { gatewaySite } from "../gateway.ts";
import type { IdMap } from "../id-map.ts";
import { endProcess, identify, isAlive, type ProcessIdentity, signal } from "../processes.ts";
import { launch, within } from "../programs.ts";
import { EgressGate } from "./gate.ts";
import { nft, readRefusedSet } from "./nft.ts";
import type { RelayOrders } from "./relay/orders.ts";

const relayStartMs = 60_000;

interface GatewayRecord {
  ids: IdMap;
  /** The holder's init, whose network namespace is the gateway. */
  holder: ProcessIdentity;
  enforcement: Enforcement;
  /** Of all that is in force. Unset while that is being changed. */
  digest?: string;
  gated: boolean;
  relay?: ProcessIdentity;
}

/** What a holder needs to start a sandbox's gateway. */
export interface GatewayStart {
  /** For `nft --file`, before the sandbox has a link. */
  rules: string;
  /** To be called once the holder's ids are mapped, and awaited before the sandbox is used. */
  attach(holderPid: number): Promise<void>;
}

const recordPath = (folder: string) => join(folder, "gateway.json");

/** Enforces each sandbox's egress. A sandbox is named by its folder, which holds all that a later daemon needs. */
export class Gateways {
  readonly #network: HostNetwork;
  readonly #relayPath: string;
  readonly #gates = new Map<string, EgressGate>();

  constructor(network: HostNetwork, relayPath: string) {
    this.#network = network;
    this.#relayPath = relayPath;
  }

  /** For a stopped sandbox. */
  async prepare(folder: string, ids: IdMap, egress: Egress, gated: boolean): Promise<GatewayStart> {
    await this.close(folder);
    const enforcement = this.#enforcement(egress);
    return {
      rules: ruleset(gatewaySite, enforcement, gated, []),
      attach: async (holderPid) => {
        const holder = identify(holderPid);
        if (!holder) throw new Error("the sandbox ended as it started");
        if (gated) this.#gates.set(folder, new EgressGate(ids, holderPid));
        await this.#finish(folder, { ids, holder, enforcement, gated });
      },
    };
  }

  /** False unless the sandbox is running. With nothing to change it starts no process. */
  async set(folder: string, egress: Egress): Promise<boolean> {
    let record = readRecord<GatewayRecord>(recordPath(folder));
    if (!record || !isAlive(record.holder)) return false;
    const { ids, holder, gated, relay } = record;
    const enforcement = this.#enforcement(egress);
    if (record.digest !== this.#digest(enforcement) || (relay && !isAlive(relay))) {
      writeRecord(recordPath(folder), { ...record, digest: undefined });
      await endRelay(record);
      new RefusalLog(folder).add(await refusedNow(folder, record));
      const answers = new Answers(folder);
      if (enforcement.proxied !== record.enforcement.proxied) answers.clear();
      const path = join(folder, "rules.nft");
      writeFileSync(path, ruleset(gatewaySite, enforcement, gated, answers.read()));
      await nft(ids, holder.pid, "--file", path);
      record = await this.#finish(folder, { ids, holder, enforcement, gated });
    }
    if (!gated) return true;
    const gate = this.#gates.get(folder) ?? new EgressGate(ids, holder.pid);
    this.#gates.delete(folder);
    await gate.open();
    writeRecord(recordPath(folder), { ...record, gated: false });
    return true;
  }

  async refusals(folder: string): Promise<Refusal[]> {
    const record = readRecord<GatewayRecord>(recordPath(folder));
    return latest([...(record ? await refusedNow(folder, record) : []), ...new RefusalLog(folder).read()]);
  }

  /** Ends what was started beside the holder. With `keepRefusals`, those that only the kernel knows of are saved. */
  async close(folder: string, { keepRefusals = false } = {}): Promise<void> {
    await this.#gates.get(folder)?.abandon();
    this.#gates.delete(folder);
    const record = readRecord<GatewayRecord>(recordPath(folder));
    if (!record) return;
    await endRelay(record);
    if (keepRefusals) {
      // A full disk must not keep a sandbox from stopping.
      await refusedNow(folder, record)
        .then((refusals) => new RefusalLog(folder).add(refusals))
        .catch(() => {});
    }
    new Answers(folder).clear();
    rmSync(recordPath(folder), { force: true });
  }

  #enforcement(egress: Egress): Enforcement {
    const { opened, proxy } = this.#network;
    const own = localAddresses(readFileSync("/proc/net/fib_trie", "latin1"));
    return { policy: policyOf(egress, { opened, own, reserved: [gatewayRange] }), proxied: proxy !== undefined };
  }

  #digest(enforcement: Enforcement): string {
    return createHash("sha256")
      .update(JSON.stringify([enforcement, this.#network.proxy]))
      .digest("hex");
  }

  /** Starts the relay that the rules count on, if any, and records the policy as in force. */
  async #finish(folder: string, begun: GatewayRecord): Promise<GatewayRecord> {
    const relay = needsRelay(begun.enforcement) ? await this.#startRelay(folder, begun) : undefined;
    const record = { ...begun, relay, digest: this.#digest(begun.enforcement) };
    writeRecord(recordPath(folder), record);
    return record;
  }

  async #startRelay(folder: string, record: GatewayRecord): Promise<ProcessIdentity | undefined> {
    const { ids, holder, enforcement } = record;
    const { child, ended } = launch([
      "env",
      gatewayTrust(this.#network, process.env.NODE_EXTRA_CA_CERTS),
      process.execPath,
      "--max-old-space-size=128",
      this.#relayPath,
    ]);
    try {
      const relay = child.pid === undefined ? undefined : identify(child.pid);
      // Recorded before it gets its orders, without which it ends by itself.
      writeRecord(recordPath(folder), { ...record, relay });
      const orders: RelayOrders = { folder, ids, holder, policy: enforcement.policy, proxy: this.#network.proxy };
      child.stdin?.end(JSON.stringify(orders));
      const failed = ended.then(() => Promise.reject(new Error("the sandbox's relay ended as it started")));
      await within(relayStartMs, "starting the relay", Promise.race([once(child.stdout as Readable, "data"), failed]));
      return relay;
    } finally {
      for (const stream of child.stdio) stream?.destroy();
      child.unref();
    }
  }
}

async function endRelay({ relay }: GatewayRecord): Promise<void> {
  if (!relay || !isAlive(relay)) return;
  // Its group includes any `nft` that is about to admit an address under the old policy.
  signal(-relay.pid, "SIGKILL");
  await endProcess(relay);
}

async function refusedNow(folder: string, { ids, holder, enforcement, digest, gated }: GatewayRecord) {
  if (!isAlive(holder) || !digest || gated) return [];
  return readRefusedSet(ids, holder.pid, enforcement, new Answers(folder).read()).catch((error) => {
    if (isAlive(holder)) throw error;
    return [];
  });
}
