import { once } from "node:events";
import { closeSync, ftruncateSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import type { ContainerPort } from "../../protocol/calls.ts";
import { type ContainerRecord, inspectContainer } from "../engine/api.ts";
import { listeningSockets, listProcesses, socketsOf, withDescendants } from "../processes.ts";

const hostsPath = "/etc/hosts";
const hostsMark = "# Compose";
const hostLines = new Map<string, string>();

/** The container whose network this one uses, which is usually itself. */
async function networkOwner(record: ContainerRecord): Promise<ContainerRecord> {
  const [, other] = /^container:(.+)/.exec(record.HostConfig.NetworkMode) ?? [];
  return (other && (await inspectContainer(other))) || record;
}

const addressOf = ({ NetworkSettings, HostConfig }: ContainerRecord) =>
  HostConfig.NetworkMode === "host"
    ? "127.0.0.1"
    : Object.values(NetworkSettings.Networks ?? {}).find(({ IPAddress }) => IPAddress)?.IPAddress;

/** Lets the sandbox's own processes reach a service by its names. With no record, the names go. */
export async function publishNames(service: string, record?: ContainerRecord): Promise<void> {
  const address = record && addressOf(await networkOwner(record));
  const aliases = Object.values(record?.NetworkSettings.Networks ?? {}).flatMap(({ Aliases }) => Aliases ?? []);
  const names = [...new Set([service, record?.Name.slice(1) ?? "", ...aliases])].filter((name) =>
    /^[\w.-]+$/.test(name),
  );
  if (address) hostLines.set(service, `${address} ${names.join(" ")} ${hostsMark}\n`);
  else hostLines.delete(service);
  const others = readFileSync(hostsPath, "utf8").replace(new RegExp(`^.* ${hostsMark}\n`, "gm"), "");
  // It is never empty, even for a moment, since others are reading it.
  const text = others + [...hostLines.values()].join("");
  const file = openSync(hostsPath, "r+");
  writeFileSync(file, text);
  ftruncateSync(file, Buffer.byteLength(text));
  closeSync(file);
}

/** A running container's TCP ports: those that it publishes, in order, then the others that it listens on. */
export async function portsOf(service: string, record: ContainerRecord): Promise<ContainerPort[]> {
  const { Pid } = record.State;
  if (record.HostConfig.NetworkMode === "host") {
    const listening = listeningSockets();
    const own = withDescendants(Pid, listProcesses()).flatMap(({ pid }) => socketsOf(pid));
    const ports = new Set(own.flatMap((inode) => listening.get(inode) ?? []));
    return [...ports].map((port) => ({ target: port, port, published: true, listening: true }));
  }
  const owner = await networkOwner(record);
  const listening = new Set(listeningSockets(Pid, { loopback: false }).values());
  const published = Object.entries(owner.NetworkSettings.Ports ?? {}).flatMap(([key, bindings]) => {
    const target = Number.parseInt(key, 10);
    const ports = new Set(key.endsWith("/tcp") ? bindings?.map(({ HostPort }) => Number(HostPort)) : []);
    return [...ports].map((port) => ({ target, port, published: true, listening: listening.has(target) }));
  });
  const address = addressOf(owner);
  const others = [...listening].filter((target) => address && !published.some((port) => port.target === target));
  const relayed = others.map(async (target) => {
    const port = await relay(`${service} ${target}`, address ?? "", target);
    return { target, port, published: false, listening: true };
  });
  return [...published, ...(await Promise.all(relayed))];
}

const relays = new Map<string, { host: string; port: Promise<number> }>();

/** A port on the sandbox's loopback that leads to one which a container doesn't publish. */
function relay(key: string, host: string, target: number): Promise<number> {
  const known = relays.get(key);
  if (known) return Object.assign(known, { host }).port;
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const upstream = connect({ host: relays.get(key)?.host, port: target, allowHalfOpen: true, noDelay: true });
    client.on("error", () => upstream.destroy()).pipe(upstream);
    upstream.on("error", () => client.destroy()).pipe(client);
  }).listen(0, "127.0.0.1");
  const port = once(server, "listening").then(() => (server.address() as AddressInfo).port);
  relays.set(key, { host, port });
  return port;
}
