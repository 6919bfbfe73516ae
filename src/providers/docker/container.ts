import type Docker from "dockerode";
import { layout } from "../../protocol/layout.ts";
import { agentCommand, agentEnvironment, usualCapabilities } from "../guest/agent.ts";
import type { Root } from "./checkpoints.ts";
import { confined, type Engine, plainContainer } from "./engine.ts";
import { parked, staysUp } from "./runs.ts";
import type { Shared } from "./share.ts";

const hostname = "sandbox";

/** Docker's own list, and the files that it keeps outside the container's layer, where no disk limit counts them. */
const readOnlyPaths = [
  ...["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"],
  ...["/etc/resolv.conf", "/etc/hosts", "/etc/hostname"],
];

interface Parts {
  root: Root;
  shared: Shared;
  limits: Docker.HostConfig;
  cacheId: string | undefined;
}

export function sandboxContainer(engine: Engine, id: string, parts: Parts): Docker.ContainerCreateOptions {
  const { root, shared, limits, cacheId } = parts;
  const own = agentEnvironment(shared.env);
  const cache = cacheId && {
    Type: "volume",
    Source: engine.nameOf(cacheId, "cache"),
    Target: layout.packageCache,
    VolumeOptions: { NoCopy: true, Labels: engine.labelsFor(cacheId) },
  };
  return {
    ...plainContainer,
    name: engine.nameOf(id),
    Image: root.image,
    Labels: engine.labelsFor(id),
    Entrypoint: [...parked, ...agentCommand()],
    OpenStdin: true,
    // The first process ignores any other, and the engine would wait for it as it shuts down.
    StopSignal: "SIGKILL",
    Hostname: hostname,
    Env: [
      ...root.env.filter((variable) => !Object.hasOwn(own, variable.replace(/=.*/s, ""))),
      ...Object.entries(own).map(([name, value]) => `${name}=${value}`),
    ],
    HostConfig: {
      ...confined,
      ...limits,
      ...staysUp,
      CapAdd: usualCapabilities,
      ExtraHosts: [`${hostname}:127.0.0.1`],
      Sysctls: { "net.ipv4.ip_unprivileged_port_start": "0" },
      IpcMode: "private",
      CgroupnsMode: "private",
      ReadonlyPaths: readOnlyPaths,
      Mounts: [shared.mount, ...(cache ? [cache] : [])],
      Tmpfs: { [layout.volatile]: "exec,mode=755" },
      // Its pages count against the memory limit. Browsers crash with Docker's 64 MB.
      ShmSize: 2 ** 31,
      LogConfig: { Type: "json-file", Config: { "max-size": "1m" } },
    } as Docker.HostConfig,
  };
}
