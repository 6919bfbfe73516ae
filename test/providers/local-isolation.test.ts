import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { identify, isAlive } from "../../src/providers/local/processes.ts";
import { newLocalHome, processesWith, processTree, useBundles } from "./local-fixtures.ts";
import { clearOut, run, shell } from "./sandbox-shell.ts";

const bundles = useBundles();
let home;
let provider;
let image;

beforeEach(async () => {
  home = await newLocalHome(bundles.agent);
  provider = home.open();
  image = await provider.resolveImage([{ name: "node", version: "*" }]);
});

afterEach(async () => {
  vi.unstubAllEnvs();
  await clearOut(provider);
  expect(processesWith(home.path)).toEqual([]);
  expect(readFileSync("/proc/self/mountinfo", "utf8")).not.toContain("longlong");
  expect(readdirSync(join(home.path, "local/layers"))).toEqual([]);
  await home.remove();
});

const sh = (command, user?) => shell(provider, "a", command, user);
const boot = async () => {
  await provider.create("a", { image });
  await provider.start("a");
};
const processesFile = () => join(home.path, "local/sandboxes/a/processes.json");

/** Everything that runs on the host for the sandbox, slirp4netns included. */
const hostProcesses = () =>
  JSON.parse(readFileSync(processesFile(), "utf8"))
    .flatMap(({ pid }) => processTree(pid))
    .flatMap((pid) => identify(pid) ?? []);

test("sandbox root is nobody on the host, and can't change the system or gain privileges", async () => {
  await boot();
  const [agent] = hostProcesses().filter(({ pid }) => processesWith("basefork-agent").includes(pid));
  expect(Number(/^Uid:\s+(\d+)/m.exec(readFileSync(`/proc/${agent.pid}/status`, "utf8"))[1])).not.toBeOneOf([
    0,
    process.getuid(),
  ]);
  const parents = (pid) => readFileSync(`/proc/${pid}/cgroup`, "utf8").replace(/\/(basefork-[^/\n]+|daemon)?$/gm, "");
  expect(parents(agent.pid)).toBe(parents("self"));
  expect(await sh("grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status | cut -f2", "root")).toBe("1\n2");
  expect(await sh("grep CapEff /proc/self/status | cut -f2")).toMatch(/^0+$/);

  const refusals = {
    "touch /usr/new": "Read-only",
    "touch /.basefork/new": "Read-only",
    "echo 1 >/proc/sys/net/ipv4/ip_forward": "Read-only",
    "unshare --user true": "not implemented",
    "mount -t tmpfs tmpfs /tmp": "not (implemented|supported)",
    "ip link set eth0 down": "not permitted",
    "mknod /tmp/zero c 1 5": "not permitted",
    [`ls ${bundles.folder}`]: "No such file",
    "cat /etc/shadow": "No such file",
  };
  for (const [command, reason] of Object.entries(refusals)) {
    expect((await run(provider, "a", command, "root")).stderr, command).toMatch(new RegExp(reason));
  }
  expect(await sh("find /root /home -type f; cat /proc/timer_list", "root")).toBe("");
  expect(await sh("ls -l /proc/$$/fd | grep -c socket; :")).toBe("0");
});

test("the registry's address and the host's certificates enter, but no token or key", async () => {
  const [key, certificate] = await Promise.all([home.write("key.pem", ""), home.write("ca.pem", "")]);
  const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(" ");
  await execa("openssl", [...request, "-keyout", key, "-out", certificate]);
  const [keyText, certificateText] = [key, certificate].map((file) => readFileSync(file, "utf8"));
  const npmrc = [
    "\uFEFFregistry = https://me:hunter22@npm.example.test/team/",
    "//npm.example.test/:_authToken=hunter22",
    `cafile=${await home.write("both.pem", keyText + certificateText)}`,
  ];
  for (const name of ["registry", "cafile"]) {
    for (const variable of [`npm_config_${name}`, `NPM_CONFIG_${name.toUpperCase()}`]) vi.stubEnv(variable, undefined);
  }
  vi.stubEnv("npm_config_userconfig", await home.write("npmrc", npmrc.join("\r\n")));
  await boot();

  expect(await sh("npm config get registry")).toBe("https://npm.example.test/team/");
  expect(await sh("env; cat /.basefork/*.pem")).not.toMatch(/hunter22|PRIVATE KEY/);
  expect(await sh("cat /etc/ssl/certs/ca-certificates.crt")).toContain(certificateText.trim());
  expect(await sh("cat /proc/$PPID/environ", "root")).not.toMatch(/(^|\0)NODE_EXTRA_CA_CERTS=/);
  const overTls = `https.createServer(${JSON.stringify({ key: keyText, cert: certificateText })}, (_, r) => r.end("trusted"))
    .listen(443, "localhost", async () => process.exit(console.log(await (await fetch("https://localhost")).text())))`;
  expect(await sh(["node", "-e", overTls])).toBe("trusted");
});

test("the host's compiler and the IPv6 loopback work inside", async () => {
  await boot();
  await sh(["node", "-e", 'net.createServer(() => process.exit()).listen(80, "::1", () => net.connect(80, "::1"))']);
  expect(await sh("echo 'int main() { return 7; }' >a.c && make -s a && ./a; echo $?")).toBe("7");
});

test("stop leaves no process, however they detach, and destroy no file, whatever its mode", async () => {
  await boot();
  await sh(
    "mkdir -p a/b d && touch a/b/c d/e && chmod 0 a/b a && chmod 555 d; trap '' TERM; setsid sleep 600 >/dev/null 2>&1 &",
  );
  const processes = hostProcesses();
  expect(processes.length).toBeGreaterThan(6);
  await provider.stop("a");
  expect(processes.filter(isAlive)).toEqual([]);
});

test("when the agent dies, all that held its sandbox ends, and its last words are kept", async () => {
  const dying =
    'process.on("SIGHUP", () => process.stderr.write(".".repeat(1e6) + "last words", () => process.exit(1)));';
  provider = home.open({ agentPath: await home.write("agent.cjs", `${readFileSync(bundles.agent)}\n${dying}`) });
  await boot();
  const processes = hostProcesses();
  await run(provider, "a", "kill -HUP $PPID", "root").catch(() => {});
  await vi.waitFor(() => expect(processes.filter(isAlive)).toEqual([]), 30_000);
  const error = await provider.connect("a").catch((error) => error);
  expect(error).toMatchObject({ code: "not_running", message: expect.stringContaining("last words") });
  expect(error.message.length).toBeLessThan(5000);
});

test("a recorded pid that now belongs to another process is not signalled", async () => {
  await provider.create("a", { image });
  const bystander = spawn("sleep", ["60"]);
  const identity = identify(bystander.pid);
  const earlier = [
    { ...identity, startTime: "1" },
    { ...identity, bootId: "an earlier boot" },
  ];
  writeFileSync(processesFile(), JSON.stringify(earlier));
  await provider.stop("a");
  expect(isAlive(identity)).toBe(true);
  bystander.kill();
});

test("a daemon killed in the middle of a start leaves a working sandbox or none", async () => {
  for (const delayMs of [0, 10, 25, 50, 80, 120, 200]) {
    const daemon = spawn(process.execPath, [bundles.driver, home.path, "start"]);
    const exited = once(daemon, "exit");
    await once(daemon.stderr, "data");
    await sleep(delayMs);
    daemon.kill("SIGKILL");
    await exited;
    await vi.waitFor(async () => {
      const [{ running }] = (await provider.list()).sandboxes;
      if (running) expect(await sh("ip route")).toContain("default");
      else expect(processesWith(home.path)).toEqual([]);
    }, 30_000);
    await provider.start("a");
    expect(await sh("echo up")).toBe("up");
    await provider.stop("a");
  }
});

test("a failed start names its cause, and leaves nothing running", async () => {
  await provider.create("a", { image });
  const broken = home.open({ agentPath: await home.write("agent.cjs", 'throw new Error("no good")') });
  await expect(broken.start("a")).rejects.toMatchObject({
    code: "sandbox_failed",
    message: expect.stringContaining("Error: no good"),
  });
  expect(processesWith(home.path)).toEqual([]);
  await expect(home.open({ runtime: "no-such-runtime" }).start("a")).rejects.toMatchObject({
    code: "isolation_unavailable",
    message: expect.stringContaining("no-such-runtime is not installed"),
  });
  expect(processesWith(home.path)).toEqual([]);
  const runtime = await home.write("kills-its-shell", '#!/bin/sh\nkill -KILL $PPID; exec runc "$@"');
  chmodSync(runtime, 0o755);
  await expect(home.open({ runtime }).start("a")).rejects.toThrow(/ended as it started|Killed/);
  expect(processesWith(home.path)).toEqual([]);
  await provider.start("a");
});

test("an id can't name a path", async () => {
  await provider.create("a", { image });
  for (const call of ["destroy", "deleteCheckpoint", "deleteCache"]) {
    await expect(provider[call]("../layers")).rejects.toMatchObject({ code: "invalid_argument" });
  }
});
