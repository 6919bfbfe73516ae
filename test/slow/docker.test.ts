import { once } from "node:events";
import { appendFileSync, cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createServer } from "node:tls";
import Docker from "dockerode";
import { execa } from "execa";
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { createDockerProvider } from "../../src/providers/docker/provider.ts";
import { useDocker } from "../providers/docker-fixtures.ts";
import { shell } from "../providers/sandbox-shell.ts";
import { describeAppBuilder, describeKilledDaemon } from "../providers/stories.ts";
import { DockerEngine, standInImages } from "../support/docker-engine.ts";
import { cliPath, Home } from "../support/home.ts";
import { projectWith } from "../support/project.ts";
import { folderWith } from "../support/source-repository.ts";

const docker = useDocker();
afterEach(() => vi.unstubAllEnvs());

/** A provider over the same home that finds its engine as the `docker` command does, by these variables alone. */
function openBy({ home, homeId }, variables) {
  const unset = { DOCKER_HOST: "", DOCKER_CONTEXT: "", DOCKER_TLS: "", DOCKER_TLS_VERIFY: "", DOCKER_CERT_PATH: "" };
  for (const [name, value] of Object.entries({ ...unset, ...variables })) vi.stubEnv(name, value);
  const agentPath = join(cliPath, "../agent.cjs");
  return createDockerProvider({
    home,
    homeId,
    agentPath,
    resources: {},
    network: { opened: [] },
    images: standInImages,
  });
}

async function works(provider, image, id) {
  await provider.create(id, { image });
  await provider.start(id);
  expect(await shell(provider, id, "echo reached")).toBe("reached");
}

test("an engine is reached over TLS, by variables or by a context, and a wrong certificate is refused", async () => {
  const subject = await docker.newSubject();
  const { at } = folderWith();
  for (const name of ["right", "wrong"]) {
    mkdirSync(at(name));
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=engine -addext subjectAltName=IP:127.0.0.1";
    await execa("openssl", [...request.split(" "), "-keyout", "key.pem", "-out", "cert.pem"], { cwd: at(name) });
    cpSync(at("right/cert.pem"), at(`${name}/ca.pem`));
  }
  const [cert, key] = ["cert", "key"].map((name) => readFileSync(at(`right/${name}.pem`)));
  const front = createServer({ cert, key, ca: cert, requestCert: true, noDelay: true }, (socket) => {
    const engine = connect(docker.engine.address.replace("unix://", ""));
    socket
      .on("error", () => {})
      .pipe(engine.on("error", () => {}))
      .pipe(socket);
  });
  await once(front.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void front.close());
  const Host = `tcp://127.0.0.1:${front.address().port}`;

  const byVariables = { DOCKER_HOST: Host, DOCKER_TLS_VERIFY: "1", DOCKER_CERT_PATH: at("right") };
  await works(openBy(subject, byVariables), subject.image, "a");
  const wrong = openBy(subject, { ...byVariables, DOCKER_CERT_PATH: at("wrong") });
  await expect(wrong.list()).rejects.toMatchObject({
    code: "provider_unavailable",
    message: expect.stringContaining(Host),
  });

  const files = ["ca", "cert", "key"].map((name) => `${name}=${at(`right/${name}.pem`)}`);
  const client = (...args) => execa("/usr/bin/docker", ["--config", at("client"), "context", ...args]);
  await client("create", "far", "--docker", [`host=${Host}`, ...files].join());
  await client("use", "far");
  expect((await openBy(subject, { DOCKER_CONFIG: at("client") }).list()).sandboxes).toEqual([
    { id: "a", running: true },
  ]);
  const unknown = openBy(subject, { DOCKER_CONFIG: at("client"), DOCKER_CONTEXT: "near" });
  await expect(unknown.list()).rejects.toThrow("Docker has no context named near.");
});

test("an engine is reached through `ssh`, whose own complaint is passed on", async () => {
  const subject = await docker.newSubject();
  const { root, at } = folderWith();
  // It runs the remote command here, with Docker's real client.
  const ssh = `#!/bin/sh
case "$*" in *"-l me -p 2222 -T -- engine.test docker "*) ;; *) echo "Permission denied (publickey)." >&2; exit 255 ;; esac
while [ "$1" != docker ]; do shift; done
DOCKER_HOST= PATH=/usr/bin exec /bin/sh -c "$*"`;
  writeFileSync(at("ssh"), ssh, { mode: 0o755 });
  const socket = docker.engine.address.replace("unix://", "");
  const PATH = `${root}:${process.env.PATH}`;
  await works(openBy(subject, { PATH, DOCKER_HOST: `ssh://me@engine.test:2222${socket}` }), subject.image, "a");
  await expect(
    openBy(subject, { PATH, DOCKER_HOST: `ssh://you@engine.test:2222${socket}` }).list(),
  ).rejects.toMatchObject({
    code: "provider_unavailable",
    message: expect.stringContaining("Permission denied (publickey)."),
  });
});

test("a private image is pulled with the user's credentials, from the file or from a helper", async () => {
  const { provider } = await docker.newSubject();
  const { root, at } = folderWith();
  const [nsenter, network] = docker.engine.inNetwork;
  const hash = (await execa("perl", ["-e", 'print crypt("secret", q($2b$05$) . "a" x 22)'])).stdout;
  writeFileSync(at("users"), `me:${hash}\n`);
  const settings = {
    version: "0.1",
    log: { level: "error" },
    storage: { inmemory: {} },
    http: { addr: "127.0.0.1:5000" },
    auth: { htpasswd: { realm: "test", path: at("users") } },
  };
  writeFileSync(at("registry.yml"), JSON.stringify(settings));
  const registry = execa(nsenter, [network, "docker-registry", "serve", at("registry.yml")], { reject: false });
  onTestFinished(() => void registry.kill());

  const reference = "127.0.0.1:5000/private:1";
  const client = (...args) =>
    execa("/usr/bin/docker", ["--config", at("client"), "--host", docker.engine.address, ...args]);
  await docker.engine.buildImage(reference, { node: false });
  await vi.waitFor(() => client("login", "-u", "me", "-p", "secret", "127.0.0.1:5000"), {
    timeout: 30_000,
    interval: 200,
  });
  await client("push", reference);
  const image = await provider.resolveImage([], reference);
  const pull = async (config) => {
    await client("rmi", reference).catch(() => {});
    if (config) writeFileSync(at("client/config.json"), JSON.stringify(config));
    await provider.create("a", { image }).finally(() => provider.destroy("a"));
  };
  vi.stubEnv("DOCKER_CONFIG", at("client"));
  await pull(undefined);

  vi.stubEnv("PATH", `${root}:${process.env.PATH}`);
  writeFileSync(at("docker-credential-test"), `#!/bin/sh\necho '{"Username":"me","Secret":"secret"}'`, { mode: 0o755 });
  await pull({ credsStore: "test" });
  await expect(pull({ credsStore: "absent" })).rejects.toThrow(/no basic auth.*\ndocker-credential-absent gave no/);
  await expect(pull({ auths: { "127.0.0.1:5000": { auth: btoa("me:wrong") } } })).rejects.toMatchObject({
    code: "image_unavailable",
    message: expect.stringContaining("authentication required"),
  });
});

test("another engine is refused while the home has sandboxes on the first", async () => {
  const { provider, image, open } = await docker.newSubject();
  await provider.create("a", { image });
  const other = await DockerEngine.start();
  onTestFinished(() => other.close());
  await expect(open({}, other.address).list()).rejects.toMatchObject({
    code: "provider_unavailable",
    message: expect.stringContaining(`which was at ${docker.engine.address}`),
  });
});

test("a sandbox gets a new version's agent at its next start, and keeps its files", async () => {
  const { provider, image, open } = await docker.newSubject({}, { fresh: true });
  await works(provider, image, "a");
  await shell(provider, "a", "echo kept >file");
  await provider.stop("a");
  const { at } = folderWith();
  cpSync(join(cliPath, ".."), at("dist"), { recursive: true });
  appendFileSync(at("dist/agent.cjs"), "\n// newer");
  const newer = open({ agentPath: at("dist/agent.cjs") });
  await newer.start("a");
  expect(await shell(newer, "a", "cat file; tail -n 1 /.basefork/agent.cjs")).toBe("kept\n// newer");
});

test("more checkpoints stand on one another than the engine has layers", { timeout: 900_000 }, async () => {
  const { provider, image, name } = await docker.newSubject();
  const { at, root } = folderWith();
  for (let depth = 0; depth < 130; depth++) {
    await provider.create("a", depth === 0 ? { image } : { checkpoint: `c${depth - 1}` });
    // Quicker than a start.
    writeFileSync(at(`mark-${depth}`), "");
    const { stdout } = await execa("tar", ["-C", root, "-c", `mark-${depth}`], { encoding: "buffer" });
    await docker.engine.api.getContainer(name("a")).putArchive(Buffer.from(stdout), { path: "/root" });
    await provider.checkpoint("a", `c${depth}`);
    await provider.deleteCheckpoint(`c${depth - 1}`);
    await provider.destroy("a");
  }
  await provider.create("a", { checkpoint: "c129" });
  await provider.start("a");
  expect(await shell(provider, "a", "ls /root | grep -c mark-; command -v node", "root")).toBe(
    "130\n/usr/local/bin/node",
  );
});

test("a task has a terminal, and one whose container is deleted says so", async () => {
  const home = new Home(docker.setup());
  onTestFinished(() => home.close());
  const project = projectWith({ home, basefork: await home.client() }, { "a.txt": "a" }, "[pool]\nspares = 0");
  await project.json("up");
  const cli = [process.execPath, cliPath, "shell"].join(" ");
  const options = { cwd: project.root, env: home.env, input: "tty; exit\n" };
  expect((await execa("script", ["-qec", cli, "/dev/null"], options)).stdout).toContain("/dev/pts/");

  const { api } = docker.engine;
  for (const { Id } of await api.listContainers()) await api.getContainer(Id).remove({ force: true });
  await project.run(["exec", "--", "true"]);
  expect(await project.json("status")).toMatchObject({ state: "error" });
});

test("`docker system prune` costs no task its files, after a reboot of the engine too", async () => {
  const engine = await DockerEngine.start();
  await engine.buildStandIn();
  const home = new Home({ config: engine.providerConfig });
  onTestFinished(() => home.close().finally(() => engine.close()));
  const project = projectWith({ home, basefork: await home.client() }, { "a.txt": "a" }, "[pool]\nspares = 0");
  const sh = async (task, script) => (await project.run(["exec", task, "--", "sh", "-c", script])).stdout;
  const prune = (...flags) => execa(engine.cli[0], [...engine.cli.slice(1), "system", "prune", "--force", ...flags]);
  const tasks = ["running", "paused", "stopped"];
  for (const task of tasks) {
    await project.json("up", task);
    await sh(task, `echo ${task} >~/work`);
  }
  await project.json("checkpoint", "stopped", "saved");
  await project.json("pause", "paused");
  await project.json("stop", "stopped");
  const expectWork = async () => {
    for (const task of tasks) expect(await sh(task, "cat ~/work")).toBe(`${task}\n`);
  };

  await prune("--volumes");
  await engine.reboot();
  await prune("--volumes");
  for (const { Id } of await engine.api.listContainers()) {
    expect((await engine.api.getContainer(Id).top()).Processes).toHaveLength(1);
  }
  await expectWork();
  await project.json("restore", "stopped", "saved");
  await project.json("stop", "stopped");

  await prune("--all", "--volumes");
  const { exitCode, stderr } = await project.run(["restore", "stopped", "before-restore-1"]);
  expect([exitCode, stderr]).toEqual([1, expect.stringContaining("`docker system prune --all`")]);
  await expectWork();
});

/** Hands the next such call on any container to `around`, with a function that makes it. */
function intercept(verb, around) {
  const spy = vi.spyOn(Docker.Container.prototype, verb).mockImplementationOnce(function () {
    spy.mockRestore();
    return around(() => this[verb]());
  });
  onTestFinished(() => spy.mockRestore());
}

test("a start that follows a stop at the disk limit is not undone by that stop's last call", async () => {
  const { provider, image } = await docker.newSubject();
  await works(provider, image, "a");
  await shell(provider, "a", "head -c 8M /dev/zero >large");
  let started;
  const frozen = new Promise((resolve) =>
    intercept("pause", async (pause) => {
      started = provider.start("a");
      // The start has its chance to overtake.
      await Promise.race([started, sleep(10_000)]);
      await pause().finally(resolve);
    }),
  );
  await provider.setResources("a", { diskBytes: 2 ** 22 });
  await frozen;
  await started;
  expect(await shell(provider, "a", "rm large; echo freed")).toBe("freed");
});

test("a start that is half done is listed as running, so that the next daemon stops it", async () => {
  const { provider, image, open } = await docker.newSubject();
  await provider.create("a", { image });
  let seen;
  intercept("start", async (start) => {
    seen = await open().list();
    return start();
  });
  await provider.start("a");
  expect(seen.sandboxes).toEqual([{ id: "a", running: true }]);
  await provider.stop("a");
  expect((await open().list()).sandboxes).toEqual([{ id: "a", running: false }]);
});

test("a sandbox that its memory limit ends says so", async () => {
  const { provider, image } = await docker.newSubject();
  await works(provider, image, "a");
  await provider.setResources("a", { memoryBytes: 2 ** 27 });
  await shell(provider, "a", "head -c 200M /dev/zero >/dev/shm/large; sleep 100", "root").catch(() => {});
  await shell(provider, "a", "kill -9 $PPID; sleep 100", "root").catch(() => {});
  const stopped = { code: "resource_limit", message: expect.stringContaining("128 MiB") };
  await vi.waitFor(() => expect(provider.connect("a")).rejects.toMatchObject(stopped), 30_000);
  await provider.stop("a");
  await expect(provider.connect("a")).rejects.toMatchObject({ code: "not_running" });
});

test("as on macOS, a task needs nothing under /proc or /sys, and no program but Git and du", async () => {
  const { at } = folderWith();
  const recorder = `const fs = require("fs"), children = require("child_process");
const log = fs.openSync(${JSON.stringify(at("used"))}, "a");
const watch = (object, name, isNoted) => {
  const real = object[name];
  object[name] = Object.defineProperties(function (first, ...rest) {
    const what = first?.file ?? first;
    if (typeof what === "string" && isNoted(what)) fs.writeSync(log, what + "\\n");
    return real.call(this, first, ...rest);
  }, Object.getOwnPropertyDescriptors(real));
};
for (const name of ["readFile", "open", "readdir", "stat", "readlink", "access", "exists"]) {
  for (const [object, key] of [[fs, name + "Sync"], [fs.promises, name]]) {
    if (object[key]) watch(object, key, (path) => /^\\/(proc|sys)\\//.test(path));
  }
}
for (const [object, name] of [[children.ChildProcess.prototype, "spawn"], [children, "spawnSync"], [children, "execFileSync"]]) {
  watch(object, name, (program) => program !== process.execPath);
}
require("module").syncBuiltinESMExports();`;
  writeFileSync(at("recorder.cjs"), recorder);
  const home = new Home({ ...docker.setup(), env: { NODE_OPTIONS: `--require ${at("recorder.cjs")}` } });
  // One that the CLI starts gets no NODE_OPTIONS.
  const daemon = execa(process.execPath, [join(cliPath, "../daemon.js"), "--report-fd=3"], {
    env: home.env,
    stdio: ["ignore", "ignore", "ignore", "pipe"],
  });
  onTestFinished(() => home.close().then(() => daemon));
  await once(daemon.stdio[3], "end");
  const project = projectWith({ home, basefork: await home.client() }, { "a.txt": "a" }, "[pool]\nspares = 0");
  for (const command of ["up", "exec -- touch b.txt", "pull", "checkpoint", "status", "doctor", "df", "gc", "stop"]) {
    await project.json(...command.split(" "));
  }
  const used = readFileSync(at("used"), "utf8").trim().split("\n");
  expect(new Set(used.map((what) => what.replace(/.*\/git$/, "git")))).toEqual(new Set(["git", "du"]));
});

describeKilledDaemon(docker.setup);

describe("with a way to the npm registry", () => {
  let detach;
  beforeAll(async () => {
    detach = await docker.engine.attachUplink();
  });
  afterAll(() => detach());
  describeAppBuilder(docker.setup);
});
