// One sandbox's gateway, in a container of its own: it enforces the egress that the daemon last ordered, answers lookups,
// and carries TCP to the host's proxy. It needs no daemon to go on.
import { createSocket } from "node:dgram";
import { getServers } from "node:dns";
import { readFileSync } from "node:fs";
import { createServer, isIPv4, type Server, type Socket } from "node:net";
import { networkInterfaces } from "node:os";
import { createInterface } from "node:readline";
import type { Refusal } from "../../../network/refusals.ts";
import { relayPorts } from "../../guest/egress/addresses.ts";
import { Answers } from "../../guest/egress/answers.ts";
import { serveDns } from "../../guest/egress/dns-server.ts";
import { Names } from "../../guest/egress/names.ts";
import { serveProxied } from "../../guest/egress/proxied.ts";
import { latest, RefusalLog, type Report } from "../../guest/egress/refusal-log.ts";
import { explainRefused } from "../../guest/egress/refused-set.ts";
import { type Enforcement, ruleset } from "../../guest/egress/ruleset.ts";
import { makeLink, openGate } from "./link.ts";
import { listRefused, runNft } from "./nft.ts";
import type { Order, Receipt } from "./orders.ts";

const [inside = -1, outside = -1, filter = -1] = process.argv.slice(2).map(Number);
const site = { uplink: "eth0", resolvers: getServers().filter((address) => isIPv4(address)) };
/** The engine's bridge, which holds its host and other containers, and need not be a private range. */
const neighbours = networkInterfaces()[site.uplink]?.flatMap(({ family, cidr }) => (family === "IPv4" && cidr) || []);
const answers = new Answers("/run");
const log = new RefusalLog("/run");
const report: Report = (text) => log.add([{ at: Date.now(), text }]);

let current: { digest: string; enforcement: Enforcement; names: Names; endRelay(): void } | undefined;
let isOpen = false;

function refusedByKernel(): Refusal[] {
  return current ? explainRefused(listRefused(filter), current.enforcement, answers.read()) : [];
}

function enforce({ policy: ordered, proxy, open }: NonNullable<Order["enforce"]>): void {
  const digest = JSON.stringify([ordered, proxy]);
  if (digest !== current?.digest) {
    const policy = { ...ordered, closed: [...ordered.closed, ...(neighbours ?? [])] };
    const enforcement = { policy, proxied: proxy !== undefined };
    const refused = refusedByKernel();
    const keepsAnswers = enforcement.proxied === current?.enforcement.proxied;
    runNft(filter, ruleset(site, enforcement, true, keepsAnswers ? answers.read() : []));
    if (!keepsAnswers) answers.clear();
    log.add(refused);
    if (current) current.endRelay();
    else begin();

    const apply = (commands: string[]) => {
      if (current?.names !== names) throw new Error("the policy changed during the lookup");
      runNft(filter, commands.join("\n"));
    };
    const names: Names = new Names({ ...enforcement, journal: answers, apply }, report);
    const endRelay = proxy ? relay((listener) => serveProxied(listener, { policy, proxy, names, report })) : () => {};
    current = { digest, enforcement, names, endRelay };
  }
  if (open && !isOpen) openGate(outside);
  isOpen ||= open;
}

/** Once the first rules are in force. */
function begin(): void {
  makeLink({ inside, outside }, Number(readFileSync(`/sys/class/net/${site.uplink}/mtu`, "latin1")));
  const dnsDatagrams = createSocket("udp4").bind(relayPorts.dns);
  const dnsStreams = createServer().listen(relayPorts.dns, "0.0.0.0");
  serveDns({ dnsDatagrams, dnsStreams }, async (question) => current?.names.answer(question) ?? { code: "failure" });
}

/** Listens for connections to the proxy. The result ends them, since each was let through by the policy of its time. */
function relay(serve: (listener: Server) => void): () => void {
  const sockets = new Set<Socket>();
  const listener = createServer((socket) => sockets.add(socket.once("close", () => sockets.delete(socket))));
  serve(listener.listen(relayPorts.proxied, "0.0.0.0"));
  return () => {
    listener.close();
    for (const socket of sockets) socket.destroy();
  };
}

function carryOut({ id, enforce: wanted }: Order): Receipt {
  try {
    if (!wanted) return { id, refusals: latest([...refusedByKernel(), ...log.read()]) };
    enforce(wanted);
    return { id };
  } catch (error) {
    return { id, error: error instanceof Error ? error.message : String(error) };
  }
}

function orderIn(line: string): Order | undefined {
  try {
    const order = JSON.parse(line);
    return order.id ? order : undefined;
  } catch {
    // A daemon that was killed left half a line.
    return undefined;
  }
}

createInterface({ input: process.stdin }).on("line", (line) => {
  const order = orderIn(line);
  if (order) console.log(JSON.stringify(carryOut(order)));
});
