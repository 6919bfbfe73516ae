import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { buildShopImages, shopDatabaseUrl, shopFiles, shopServer } from "../support/compose-shop.ts";
import { DockerEngine } from "../support/docker-engine.ts";
import { cliPath, eventually, get, Home, processesWith } from "../support/home.ts";
import { output, projectWith } from "../support/project.ts";
import { folderWith } from "../support/source-repository.ts";
import { readySpares, upFrom } from "../support/spares.ts";

const registry = "10.9.0.1:5000";
const toolsImage = "images.test/tools:1";

let engine;
let home;
let basefork;
beforeAll(async () => {
  engine = await DockerEngine.start();
  await Promise.all([buildShopImages(engine), engine.buildImage(toolsImage, { node: false })]);
  home = new Home({ config: `[network]\nallow_private = ["${registry}"]\n`, env: { DOCKER_HOST: engine.address } });
  basefork = await home.client();
});
afterAll(async () => {
  await home?.close();
  await engine?.close();
});

const page = async (task, path = "/") => (await get(task.previews[0].url + path)).text;
const states = ({ services }) => Object.fromEntries(services.map(({ name, state }) => [name, state]));

describe("a Node app with PostgreSQL", () => {
  const stripeKey = "sk_test: $HOME ${A} 'b' \"c\" #d\nsecond line";
  const files = {
    ...shopFiles("10s"),
    ".env": `DATABASE_URL=${shopDatabaseUrl}\nSTRIPE_KEY=\`${stripeKey}\`\nOTHER=never-granted\n`,
    "docker-compose.override.yml": `services:
  app: { secrets: [{ source: key, mode: 0400 }] }
  db: { command: entrypoint -c fsync=off }
secrets: { key: { environment: STRIPE_KEY } }`,
    ".tde/sandbox.toml": `version = 1
runtime = "docker-compose"
pool = { spares = 0 }
setup = [{ id = "install", command = "npm ci", cache_key = "package-lock.json" }]
task_setup = [{ id = "tables", command = "npm run db:migrate", cache_key = "migrate.js" }]
preview = [{ name = "shop", health_path = "/healthz" }]
services = { required = ["db"] }
secrets = { allow = ["DATABASE_URL", "STRIPE_*"] }
`,
  };
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "basefork-shop-")));
  const here = execa({ cwd: dir });
  const cli = (...args) => home.json(args, { cwd: dir });
  const sql = (task, query) => output(task, ["psql", "-Atc", query], { service: "db" });
  const fingerprint = async () => (await here("sh", ["-c", "find . -type f -exec sha256sum {} + | sort"])).stdout;
  let tasks;
  let before;
  const events = [];

  beforeAll(async () => {
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(dir, path)), { recursive: true });
      writeFileSync(join(dir, path), text);
    }
    await here`npm install --package-lock-only --no-audit`;
    await here`git init`;
    before = await fingerprint();
    await cli("secrets", "grant");
    await cli("provision");
    const up = (name) => basefork.up({ dir, name, onProgress: (event) => events.push(event) });
    tasks = await Promise.all(["one", "two", "three"].map(up));
  });
  afterAll(async () => {
    for (const task of await basefork.list()) await task.remove({ force: true });
    rmSync(dir, { recursive: true });
  });

  test("three tasks run at once, each with its own copy of the base's rows, and fetch no image", async () => {
    const seededAt = await Promise.all(tasks.map((task) => sql(task, "SELECT min(added) FROM products")));
    expect(new Set(seededAt).size).toBe(1);
    expect(events.filter(({ id }) => /^compose:(load|pull|build)/.test(id))).toEqual([]);
    await sql(tasks[0], "INSERT INTO products (name) VALUES ('candle'); INSERT INTO orders DEFAULT VALUES");
    expect(await Promise.all(tasks.map((task) => page(task, "/healthz")))).toEqual(["1", "0", "0"]);
    expect(await page(tasks[1])).toBe('{"version":"first","products":["anvil","bucket"]}');
    expect(await fingerprint()).toBe(before);
    expect(await output(tasks[0], "git status --short; ls -a | grep -c env || true")).toBe("0");
  });

  test("granted secrets reach a container intact, are masked in its log, and are in no checkpoint", async () => {
    const printenv = ["node", "-p", "JSON.stringify([process.env.STRIPE_KEY, process.env.OTHER])"];
    expect(JSON.parse(await output(tasks[0], printenv, { service: "app", raw: true }))).toEqual([stripeKey, null]);
    const asFile = "stat -c %a /run/secrets/key; cat /run/secrets/key";
    expect(await output(tasks[0], asFile, { service: "app", raw: true })).toBe(`400\n${stripeKey}`);
    expect((await home.run(["logs", "one", "app"], { cwd: dir })).stdout).toBe("listening, with key [REDACTED]\n");
    // By default the engine passes each command's environment through a short-lived file in /tmp.
    const touched = await output(tasks[0], "stat -c %y /tmp; docker exec shop-app true; stat -c %y /tmp");
    expect(new Set(touched.split("\n")).size).toBe(1);
    await cli("checkpoint", "one", "with-candle");
    const search = (text) => execa("grep", ["-rlF", "--devices=skip", text, home.path], { reject: false });
    expect((await search("candle")).stdout).not.toBe("");
    expect((await search("sk_test: ")).stdout).toBe("");
  });

  test("a terminal opens in db, and a hang-up or a timeout ends what ran in the container", async () => {
    const terminal = await tasks[0].terminal({ service: "db", columns: 80, rows: 24 });
    await terminal.write("psql -Atc 'SELECT count(*) * 111 FROM products'; sleep 86401\r");
    let text = "";
    for await (const bytes of terminal.output) {
      text += bytes;
      if (/^333/m.test(text)) break;
    }
    await eventually(() => processesWith("sleep 86401").length > 0);
    await terminal.close();
    expect((await tasks[0].exec("sleep 86401", { service: "db", timeoutMs: 500 })).timedOut).toBe(true);
    await eventually(() => processesWith("sleep 86401").length === 0, 5000);
    const piped = await home.run(["exec", "one", "--service", "db", "--", "sh", "-c", "psql -At; exit 7"], {
      cwd: dir,
      input: "SELECT 6 * 7",
    });
    expect(piped).toMatchObject({ stdout: "42\n", exitCode: 7 });
  });

  test("a sync restarts the app on its new source, and leaves the database running", async () => {
    const startedAt = await sql(tasks[1], "SELECT pg_postmaster_start_time()");
    writeFileSync(join(dir, "server.js"), shopServer("second"));
    await cli("sync", "two");
    expect(await page(tasks[1])).toContain("second");
    expect(await sql(tasks[1], "SELECT pg_postmaster_start_time()")).toBe(startedAt);
  });

  test("volumes go with a fork, come back with a restore, and outlive a stop", async () => {
    await sql(tasks[0], "DELETE FROM products WHERE name <> 'candle'");
    const copy = await cli("fork", "one", "copy");
    const [restored] = await Promise.all([cli("restore", "one", "with-candle"), cli("stop", "copy")]);
    expect(await page(restored)).toContain('["anvil","bucket","candle"]');
    await cli("start", "copy");
    expect(await page(copy)).toContain('["candle"]');
  });
});

const composeOf = (services) =>
  JSON.stringify({
    services: Object.fromEntries(
      Object.entries(services).map(([name, service]) => [
        name,
        { ...(!service.build && { image: toolsImage, pull_policy: "never" }), ...service },
      ]),
    ),
  });

const project = (services, profile = "", files = {}) => {
  onTestFinished(async () => {
    for (const task of await basefork.list()) await task.remove({ force: true });
  });
  const text = `runtime = "docker-compose"\ntoolchain = []\n${profile}`;
  return projectWith({ home, basefork }, { "compose.yaml": composeOf(services), ...files }, text);
};

test("built images, jobs, steps in containers and native services work together, with a spare that is never stale", async () => {
  const value = "a: b $c\nd";
  const site = project(
    {
      store: { image: toolsImage, command: "httpd -f -p 6379 -h /data", expose: [6379], volumes: ["/data"] },
      job: { command: "sh -c 'cp /job.txt /shared/job'", volumes: ["./job.txt:/job.txt", "./shared:/shared"] },
      site: {
        build: "site",
        mem_limit: "64m",
        privileged: true,
        environment: { VALUE: value.replace("$", "$$$$") },
        env_file: ".env",
        volumes: ["./site/live:/www/live", "./shared:/www/shared", "/www/shared/data", "./.env:/.env"],
        depends_on: { job: { condition: "service_completed_successfully" } },
      },
    },
    `preview = [{ name = "site" }]
setup = [{ id = "fill", container = "store", command = "hostname >/data/seed", cache_key = "compose.yaml" }]
service = [
  { name = "beside", container = "site", command = "httpd -f -p 9000 -h /www/live", port = 9000 },
  { name = "native", command = "busybox httpd -f -p 7000 -h /workspace/site", port = 7000 },
]`,
    {
      ".gitignore": "shared\n",
      "job.txt": "job 1",
      "site/Dockerfile": `FROM ${toolsImage}\nCOPY index.html /www/\nCMD httpd -f -p 80 -h /www`,
      "site/index.html": "built 1",
      "site/live/index.html": "live 1",
    },
  );
  const pages = (task) => Promise.all(["/", "/live/", "/shared/job"].map((path) => page(task, path)));
  const { project: name } = await site.provision();
  await readySpares(basefork, name);
  site.write({ "site/index.html": "built 2", "site/live/index.html": "live 2" });
  const { task, claimed, started } = await upFrom(site, "edited");
  expect([claimed, ...(await pages(task))]).toEqual([true, "built 2", "live 2", "job 1"]);
  expect(started).not.toContain("store");
  expect(states(task)).toEqual({
    store: "running",
    job: "completed",
    site: "running",
    beside: "running",
    native: "running",
  });
  expect(await output(task, 'printf %s "$VALUE"', { service: "site" })).toBe(value);
  expect(await output(task, "busybox wget -qO- store:6379/seed site:9000")).toMatch(/^[0-9a-f]{12}\nlive 2$/);
  expect(await output(task, "wget -qO- host.docker.internal:7000", { service: "site" })).toBe("built 2");

  await task.files.write("site/index.html", "built 3");
  await output(task, "printf kept >/www/shared/data/file", { service: "site" });
  await site.json("restart", "edited", "site");
  expect([await page(task), await page(task, "/shared/data/file")]).toEqual(["built 3", "kept"]);

  // The spare's job has run on another source.
  await readySpares(basefork, name);
  site.write({ "job.txt": "job 2" });
  const cold = await upFrom(site, "other-job");
  expect([cold.claimed, ...(await pages(cold.task))]).toEqual([false, "built 2", "live 2", "job 2"]);
});

test("Compose's merges, includes and port forms hold in a sandbox, in files as Windows saves them", async () => {
  const main = `include: [more/compose.yaml]
x-tools: &tools { image: "${toolsImage}", pull_policy: never, init: true }
services:
  web:
    <<: *tools
    extends: { file: base.yaml, service: base }
    env_file: [{ path: web.env }, { path: absent.env, required: false }]
    environment: { DROPPED: one, TITLE: "Café" }
    ports: ["1:1"]
  hidden: { <<: *tools, profiles: [ops], command: absent }
`;
  const override = `services:
  web:
    environment: { DROPPED: !reset null }
    ports: !override
      - 9090-9091:8080-8081
      - "[::1]:8000:80"
      - 53:53/udp
      - \${P:-8001}:80
      - { target: 80, published: "8002" }`;
  const base = `services:
  base:
    command: |
      sh -c 'mkdir /www; echo served >/www/index.html
      httpd -p 8080 -h /www; httpd -p 8081 -h /www; httpd -f -p 80 -h /www'
`;
  const crlf = (text) => text.replaceAll("\n", "\r\n");
  const site = project({}, 'compose_profiles = ["dev"]\npool.spares = 0\npreview = [{ name = "web", port = 8002 }]', {
    "compose.yaml": Buffer.from(`\ufeff${crlf(main)}`, "utf16le"),
    "compose.override.yaml": `\ufeff${crlf(override)}`,
    "base.yaml": crlf(base),
    "web.env": "\ufeffFROM_FILE=two\r\n",
    "more/compose.yaml": composeOf({ job: { command: "true", profiles: ["dev"] } }),
  });
  const { previewCandidates } = (await site.plan()).compose;
  const ports = previewCandidates.map(({ port }) => port);
  expect(ports).toEqual([9090, 9091, 8000, 8001, 8002]);
  const task = await site.up();
  expect([states(task), await page(task)]).toEqual([{ job: "completed", web: "running" }, "served\n"]);
  const fetchAll = `for port in ${ports.join(" ")}; do busybox wget -qO- 127.0.0.1:$port; done`;
  expect(await output(task, fetchAll)).toBe(Array(5).fill("served").join("\n"));
  expect(await output(task, 'echo "${DROPPED-unset} $TITLE $FROM_FILE|"', { service: "web" })).toBe("unset Café two|");
});

test("each kind of broken stack fails with its cause, and leaves nothing running", async () => {
  const bystander = { command: "sleep 86402" };
  const broken = project({ bystander }, "pool = { spares = 0 }", {
    "bad/Dockerfile": `FROM ${toolsImage}\nRUN echo no $((6*7)); exit 3`,
  });
  await broken.up("task");
  const unhealthy = { test: "echo not today; exit 1", interval: "200ms", retries: 2 };
  const cases = [
    [{ imagee: "x" }, "invalid_compose", /services\.broken.*'imagee' not allowed/],
    [{ environment: ["A=${NEEDED:?say which}"] }, "invalid_compose", /NEEDED is missing a value: say which/],
    [{ image: "images.test/absent:1" }, "image_unavailable", /No such image: images.test\/absent:1/],
    [{ build: "bad" }, "build_failed", /^(?!.*No services to build).*no 42.*exit code: 3/s],
    [{ command: "absent" }, "service_exited", /"absent": executable file not found/],
    [{ command: "sh -c 'echo the job broke; exit 1'" }, "service_exited", /exited with code 1.*the job broke/s],
    [
      { command: "sh -c 'echo waiting; sleep 86402'", healthcheck: unhealthy },
      "service_unhealthy",
      /not today.*waiting/s,
    ],
  ];
  for (const [service, code, message] of cases) {
    broken.write({ "compose.yaml": composeOf({ bystander, broken: service }) });
    expect(await broken.failure("up", "task")).toMatchObject({ code, message: expect.stringMatching(message) });
    expect(processesWith("sleep 86402")).toEqual([]);
  }
  expect((await broken.run(["logs", "task", "broken"])).stdout).toContain("waiting");
});

test("a ref gets the host's images only with a grant", async () => {
  const site = project({ a: { command: "sleep 60" } }, "pool = { spares = 0 }");
  expect(await site.failure("up", "review", "--ref", "HEAD")).toMatchObject({
    code: "image_unavailable",
    hint: expect.stringContaining("--grant"),
  });
  expect(states(await site.json("up", "review", "--ref", "HEAD", "--grant"))).toEqual({ a: "running" });
});

test("a base pulls from a registry, its forks don't, and a missing image fails with the registry's answer", async () => {
  const service = (image, pull_policy) => ({ a: { image: `${registry}/${image}`, pull_policy, command: "sleep 60" } });
  const pulled = project(service("tools:1", "never"), "pool = { spares = 0 }");
  // This also installs Compose, while there is still a way out.
  expect(await pulled.failure("provision")).toMatchObject({ code: "image_unavailable" });
  await home.json(["daemon", "stop"]);

  // The engine's network has no route out, and from here on it is the host's too.
  const { at, write } = folderWith();
  const [nsenter, namespace] = engine.inNetwork;
  const inside = (command, options = {}) => execa(nsenter, [namespace, ...command], options);
  const [address] = registry.split(":");
  await inside(["ip", "address", "add", address, "dev", "lo"]);
  await execa`openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=registry -addext subjectAltName=IP:${address} -keyout ${at("key")} -out ${at("certificate")}`;
  const http = { addr: ":5000", tls: { certificate: at("certificate"), key: at("key") } };
  write({
    "settings.yml": JSON.stringify({ version: 0.1, storage: { filesystem: { rootdirectory: at("data") } }, http }),
  });
  const server = inside(["docker-registry", "serve", at("settings.yml")], { reject: false });
  onTestFinished(() => void server.kill());
  const docker = (...args) => execa(engine.cli[0], [...engine.cli.slice(1), ...args]);
  await docker("tag", toolsImage, "127.0.0.1:5000/tools:1");
  await eventually(() => docker("push", "127.0.0.1:5000/tools:1"));
  await inside([process.execPath, cliPath, "ls", "--all"], { env: { ...home.env, SSL_CERT_FILE: at("certificate") } });

  pulled.write({ "compose.yaml": composeOf(service("absent:1", "missing")) });
  expect(await pulled.failure("provision")).toMatchObject({
    code: "image_unavailable",
    message: expect.stringMatching(/manifest for .*absent:1 not found/),
  });
  pulled.write({ "compose.yaml": composeOf(service("tools:1", "always")) });
  await pulled.json("provision");
  server.kill();
  await server;
  expect(states(await pulled.json("up", "task"))).toEqual({ a: "running" });
});
