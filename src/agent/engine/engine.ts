import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { BaseforkError } from "../../protocol/errors.ts";
import { agentVariables, layout } from "../../protocol/layout.ts";
import { providedEnvironment } from "../environment.ts";
import { filters, open } from "./api.ts";
import { prepareStore } from "./store.ts";

const folder = `${layout.volatile}/engine`;
const logFile = `${folder}/log`;
const containerdSocket = `${folder}/containerd.sock`;
const startTimeoutMs = 120_000;

/** Its records hold containers' environments, so they stay in memory. */
const containerdSettings = `version = 2
root = "${folder}/containerd"
state = "${folder}/containerd-state"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
[grpc]
address = "${containerdSocket}"
`;

const dockerdSettings = {
  hosts: [`unix://${layout.engineSocket}`],
  group: layout.user.name,
  containerd: containerdSocket,
  "storage-driver": "overlay2",
  "exec-opts": ["native.cgroupdriver=cgroupfs"],
  "log-level": "warn",
  "log-opts": { "max-size": "10m", "max-file": "2" },
  bip: "172.17.0.1/16",
  // Its own rules take an `iptables` process each, for every network and port. `rules` does their work once.
  iptables: false,
  ip6tables: false,
};

/** Containers go out with the sandbox's address, and reach no other network of the engine. Ports have the engine's proxy. */
const rules = `table ip engine {
  chain postrouting {
    type nat hook postrouting priority 100
    oifname "eth0" masquerade
  }
  chain forward {
    type filter hook forward priority 0
    iifname != "eth0" oifname != "eth0" fib daddr . iif oif missing drop
  }
}
`;

let started: Promise<void> | undefined;
let prepared: Promise<boolean> | undefined;

/** Resolves once the sandbox's Docker engine serves. It starts the engine unless that runs, so also after a crash. */
export function engineReady(): Promise<void> {
  const newestStore = process.env[agentVariables.engine];
  if (newestStore === undefined) {
    const hint = 'Set runtime = "docker-compose" in the profile, and run `basefork up --rebase`.';
    return Promise.reject(new BaseforkError("unsupported", "This sandbox has no Docker engine.", { hint }));
  }
  started ??= start(newestStore || undefined);
  return started;
}

async function start(newestStore: string | undefined): Promise<void> {
  const programs: ChildProcess[] = [];
  let failure: Error | undefined;
  const endings: Promise<unknown>[] = [];
  let ended: Promise<void> | undefined;
  const end = (cause: Error) => {
    failure ??= cause;
    for (const program of programs) program.kill("SIGKILL");
    ended ??= Promise.all(endings).then(() => {
      started = undefined;
    });
    return ended;
  };
  const keep = (program: string, ...args: string[]) => {
    const child = launch(program, args);
    programs.push(child);
    const ending = once(child, "exit").then(
      () => new Error(`${program} ended`),
      (error: Error) => error,
    );
    endings.push(ending);
    void ending.then(end);
  };
  const deadline = performance.now() + startTimeoutMs;
  const until = async (isTrue: () => Promise<boolean>) => {
    while (!(await isTrue())) {
      if (failure) throw failure;
      if (performance.now() > deadline) throw new Error(`it took more than ${startTimeoutMs / 1000} s`);
      await sleep(5);
    }
  };

  try {
    mkdirSync(folder, { recursive: true });
    writeFileSync(logFile, "");
    writeFileSync(`${folder}/containerd.toml`, containerdSettings);
    writeFileSync(`${folder}/daemon.json`, JSON.stringify(dockerdSettings));
    rmSync(`${folder}/dockerd.pid`, { force: true });
    keep("containerd", "--config", `${folder}/containerd.toml`, "--log-level", "warn");
    prepared ??= prepare(newestStore);
    const hasAdopted = await prepared;
    // A dockerd that finds no containerd waits a second before it looks again.
    await until(() => accepts(containerdSocket));
    keep("dockerd", "--config-file", `${folder}/daemon.json`, "--pidfile", `${folder}/dockerd.pid`);
    await until(() => succeeds("GET", "/_ping"));
    // BuildKit would write to these again, and adopted layers are read-only.
    for (const type of hasAdopted ? ["source.local", "exec.cachemount"] : []) {
      const which = filters({ type: { [type]: true } });
      if (!(await succeeds("POST", `/build/prune?all=1&${which}`))) throw new Error("its build cache is stuck");
    }
  } catch (cause) {
    const log = readFileSync(logFile, "utf8").slice(-3000).trim();
    await end(cause as Error);
    throw new BaseforkError("sandbox_failed", `The Docker engine did not start: ${(cause as Error).message}.\n${log}`, {
      hint: "Run `basefork doctor` to check the host.",
    });
  }
}

/** Once for each run of the sandbox. Returns whether the store has layers of earlier ones. */
async function prepare(newestStore: string | undefined): Promise<boolean> {
  const mounts = prepareStore(newestStore);
  writeFileSync(`${folder}/fstab`, mounts.join(""));
  writeFileSync(`${folder}/rules.nft`, rules);
  const run = async (program: string, ...args: string[]) => {
    const [status] = await once(launch(program, args), "exit");
    if (status !== 0) throw new Error(`${program} failed`);
  };
  await Promise.all([
    run("mount", "--all", "--no-mtab", "--no-canonicalize", "--fstab", `${folder}/fstab`),
    // Otherwise dockerd binds its folder onto itself, which hides the mounts in it.
    run("mount", "--no-mtab", "--make-shared", "/"),
    run("nft", "--file", `${folder}/rules.nft`),
  ]);
  return mounts.length > 0;
}

function launch(program: string, args: string[]): ChildProcess {
  const log = openSync(logFile, "a");
  try {
    // For each `docker exec` and health check, a shim writes the container's environment to a file in that folder.
    const env = { ...providedEnvironment, HOME: "/root", ...(program === "containerd" && { XDG_RUNTIME_DIR: folder }) };
    return spawn(program, args, { env, stdio: ["ignore", log, log], detached: true });
  } finally {
    closeSync(log);
  }
}

function accepts(path: string): Promise<boolean> {
  const socket = connect(path);
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

const succeeds = (method: string, path: string) =>
  open(method, path, { signal: AbortSignal.timeout(startTimeoutMs) }).then(
    (response) => response.resume().statusCode === 200,
    () => false,
  );
