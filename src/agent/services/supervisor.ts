import { isDeepStrictEqual } from "node:util";
import type { Reply, Requests, ServiceSpec } from "../../protocol/calls.ts";
import type { Call } from "../call.ts";
import * as compose from "../compose/containers.ts";
import { environmentFor, platformPorts } from "../environment.ts";
import { listeningSockets, listProcesses, socketsOf } from "../processes.ts";
import { Service } from "./service.ts";

const services = new Map<string, { service: Service; startedWith: unknown }>();
/** The service behind each listening socket, or null. Finding it reads every process's descriptors, so it is kept. */
let owners = new Map<string, Service | null>();

export async function startService(spec: ServiceSpec): Promise<Reply<"startService">> {
  const startedWith = [spec, environmentFor("user", spec.env)];
  const current = services.get(spec.name);
  if (current?.service.state === "running" && isDeepStrictEqual(current.startedWith, startedWith)) {
    current.service.lastExitCode = null;
    return { started: false };
  }
  await (current?.service ?? compose.containers.get(spec.name))?.stop();
  compose.containers.delete(spec.name);
  services.set(spec.name, { service: new Service(spec), startedWith });
  return { started: true };
}

export async function startContainer(request: Requests["startContainer"], call: Call) {
  await services.get(request.name)?.service.stop();
  services.delete(request.name);
  return compose.startContainer(request, call);
}

export async function stopService({ name }: Requests["stopService"]) {
  await (services.get(name)?.service.stop() ?? compose.stopContainerOf(name));
  return {};
}

export async function status(): Promise<Reply<"status">> {
  const containers = await Promise.all([...compose.containers.values()].map((container) => container.status()));
  const listening = listeningSockets();
  if ([...listening.keys()].some((inode) => !owners.has(inode))) {
    owners = new Map([...listening.keys()].map((inode) => [inode, null]));
    const processes = listProcesses();
    for (const { service } of services.values()) {
      for (const inode of service.job?.members(processes).flatMap(({ pid }) => socketsOf(pid)) ?? []) {
        if (owners.has(inode)) owners.set(inode, service);
      }
    }
  }
  const ports = (wanted: (inode: string) => boolean) => [
    ...new Set([...listening].filter(([inode]) => wanted(inode)).map(([, port]) => port)),
  ];
  const own = [...services].map(([name, { service }]) => ({
    name,
    state: service.state,
    lastExitCode: service.lastExitCode,
    ports: ports((inode) => owners.get(inode) === service),
  }));
  return {
    services: [...own, ...containers],
    ports: ports(() => true).filter((port) => !platformPorts.includes(port)),
    clockMs: Date.now(),
  };
}

/** The processes of a service that listen on a port. */
export function listenersOf(name: string): { pid: number; ports: number[] }[] {
  const listening = listeningSockets();
  return (services.get(name)?.service.job?.members() ?? [])
    .map(({ pid }) => ({ pid, ports: socketsOf(pid).flatMap((inode) => listening.get(inode) ?? []) }))
    .filter(({ ports }) => ports.length > 0);
}
