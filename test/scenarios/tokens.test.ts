import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { Validator } from "@seriousme/openapi-schema-validator";
import { beforeAll, expect, test } from "vitest";
import WebSocket from "ws";
import { jsonFrame } from "../../src/protocol/frames.ts";
import { useHome } from "../support/demo-project.ts";
import { eventually, get, sdk } from "../support/home.ts";

const { home, project } = useHome({ config: "[spares]\nmost = 0\n" });
const dir = project("on-host");
let admin;
let url;
let document;
/** Each owner's token and client. Ada has the app `adas-app`. */
const owners = {};

const call = (token, method, path, body?, headers = {}) =>
  get(url + path, {
    method,
    headers: { "content-type": "application/json", ...(token && { authorization: `Bearer ${token}` }), ...headers },
    body: typeof body === "object" && !Buffer.isBuffer(body) ? JSON.stringify(body) : body,
  });

async function owner(scope) {
  const made = await admin.tokens.create(scope);
  return { ...made, client: await sdk.Basefork.connect({ url, token: made.token }) };
}

beforeAll(async () => {
  admin = await home.client();
  ({ url } = await admin.describeDaemon());
  await admin.templates.add("demo", dir);
  owners.ada = await owner({ labels: { owner: "ada" } });
  owners.bob = await owner({ labels: { owner: "bob" } });
  await owners.ada.client.create({ name: "adas-app", template: "demo" });
  await owners.bob.client.create({ name: "bobs-app", template: "demo", start: false });
  owners.project = await owner({ project: "bobs-app" });
  const specification = JSON.parse((await call(owners.bob.token, "GET", "/openapi.json")).text);
  document = new Validator().resolveRefs({ specification });
});

/** A valid call of every route in the document. Wherever one can name a thing, it names one of Ada's. */
function everyRoute(operationId) {
  const checkout = { repository: "r", name: "n", worktree: "laptop:/n", branch: "main" };
  const inPath = { project: "adas-app", task: "adas-app", port: 3000, name: "demo", set: "staging" };
  const values = { project: "adas-app", name: "adas-app", checkout };
  return Object.entries(document.paths).flatMap(([template, methods]) =>
    Object.entries(methods).map(([verb, { parameters = [], requestBody }]) => {
      const id = template.includes("tokens") ? owners.ada.id : operationId;
      const takesProject = parameters.some((it) => it.in === "query" && it.name === "project");
      const path = template.replace(/\{(\w+)\}/g, (_, name) => ({ ...inPath, id })[name]);
      const [type] = Object.keys(requestBody?.content ?? {});
      const head = { ...values, ref: null, commit: null, merged: [], warnings: [] };
      return {
        route: `${verb.toUpperCase()} ${template}`,
        request: [
          verb.toUpperCase(),
          takesProject ? `${path}?project=adas-app` : path,
          type && (type.includes("json") ? values : jsonFrame("message", head)),
        ],
      };
    }),
  );
}

/** These name nothing, so they answer any scoped token, with only what is its own. */
const namingNothing = [
  "GET /v1/daemon",
  "GET /v1/operations",
  "GET /v1/projects",
  "GET /v1/readings",
  "GET /v1/templates",
];

test("every route refuses no token, an expired, a revoked and another owner's", async () => {
  const [expired, revoked, metrics] = await Promise.all([{ expiresInMs: 1 }, {}, { metrics: true }].map(owner));
  await admin.tokens.revoke(revoked.id);
  // Ada's server waits for a file, so that she has an operation under way.
  const app = await owners.ada.client.get("adas-app");
  await app.files.move("server.cjs", "real.cjs");
  await app.files.write("server.cjs", 'setInterval(() => require("fs").existsSync("go") && require("./real.cjs"), 50)');
  const restart = app.restart();
  const { id } = await eventually(
    async () => JSON.parse((await call(owners.ada.token, "GET", "/v1/operations")).text)[0],
  );

  const routes = everyRoute(id);
  expect(routes.length).toBeGreaterThan(55);
  for (const { route, request } of routes) {
    for (const token of [undefined, expired.token, revoked.token]) {
      expect([route, (await call(token, ...request)).status]).toEqual([route, 401]);
    }
    if (route !== "GET /metrics") expect([route, (await call(metrics.token, ...request)).status]).toEqual([route, 403]);
    for (const { token } of [owners.bob, owners.project]) {
      const { status, text } = await call(token, ...request);
      if (namingNothing.includes(route)) expect([route, status, text.includes("adas")]).toEqual([route, 200, false]);
      else expect([route, status]).toEqual([route, expect.toBeOneOf([403, 404])]);
    }
  }
  expect((await call(owners.ada.token, "GET", "/v1/operations")).text).toContain(id);
  await app.files.write("go", "");
  expect((await restart).previews[0].healthy).toBe(true);
});

test("no route lets a scoped token name a folder of the host's, or write to one", async () => {
  const task = await admin.up({ dir, name: "lent", labels: { owner: "bob" } });
  await admin.create({ name: "unlabelled", template: "demo", start: false });
  const takingDir = Object.entries(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).flatMap(([verb, { parameters, requestBody }]) =>
      /"dir"/.test(JSON.stringify([parameters, requestBody])) ? [[verb.toUpperCase(), path]] : [],
    ),
  );
  expect(takingDir.length).toBeGreaterThan(10);
  const ofProject = await owner({ project: "on-host" });
  for (const { token } of [owners.bob, ofProject]) {
    for (const [method, path] of takingDir) {
      const named = method === "GET" ? [`${path}?dir=${dir}`] : [path, { dir, name: "x" }];
      expect([path, (await call(token, method, ...named)).status]).toEqual([path, 403]);
    }
    expect((await call(token, "POST", "/v1/up", { project: "on-host", ref: "main" })).status).toBe(403);
    expect((await call(token, "POST", "/v1/projects/on-host/tasks/lent/pull", { worktree: true })).status).toBe(403);
  }

  // A label on one task lends that task, and not its project.
  const { client } = owners.bob;
  await admin.up({ dir, name: "kept" });
  expect((await client.list()).map(({ name }) => name)).toEqual(["bobs-app", "lent"]);
  expect((await client.projects.list()).map(({ tasks }) => tasks)).toEqual([["bobs-app"], ["lent"]]);
  const lent = await client.get("lent", { project: "on-host" });
  expect((await lent.exec("cat page.txt")).stdout).toBe("hello");
  await expect(client.get("kept", { project: "on-host" })).rejects.toMatchObject({ code: "forbidden" });
  await expect(client.get("nope", { project: "on-host" })).rejects.toMatchObject({ hint: "Its tasks: lent." });
  await expect(lent.fork("kept")).rejects.toMatchObject({ code: "forbidden" });
  await expect(client.projects.remove("on-host", { force: true })).rejects.toMatchObject({ code: "forbidden" });
  await admin.projects.remove(task.project, { force: true });
  await expect(ofProject.client.list()).rejects.toMatchObject({ code: "unauthorized" });
});

test("what a token makes has its labels, a name goes to one owner, and events show only its own", async () => {
  const stop = new AbortController();
  const seen = [];
  const following = (async () => {
    for await (const { name, state } of owners.bob.client.events({ signal: stop.signal })) seen.push([name, state]);
  })();
  const create = (who, name, labels?) => owners[who].client.create({ name, template: "demo", labels, start: false });
  await expect(create("bob", "gift", { owner: "ada" })).rejects.toMatchObject({ code: "forbidden" });
  await create("ada", "hers");
  const his = await create("bob", "his", { tier: "free" });
  expect(his.labels).toEqual({ owner: "bob", tier: "free" });
  await eventually(() => seen.length > 0);
  await his.remove();
  await eventually(() => seen.length > 1);
  stop.abort();
  await following;
  expect(seen).toEqual([
    ["his", "none"],
    ["his", "removed"],
  ]);

  const both = await Promise.allSettled(
    ["ada", "bob"].map((who) => owners[who].client.create({ name: "race", template: "demo" })),
  );
  const won = both.filter(({ status }) => status === "fulfilled");
  expect(won).toHaveLength(1);
  expect((await admin.get("race")).labels).toEqual(won[0].value.labels);
});

test("a token is stored only as a hash, and its open calls end with it", async () => {
  const { token, id } = await home.json(["token", "create", "brief", "--label", "owner=ada", "--expires", "1h"]);
  const { client } = await owner({ expiresInMs: 1_500 });
  const expiring = expect((await client.get("adas-app")).exec("sleep 60")).rejects.toThrow();
  const socket = new WebSocket(`${url}/v1/projects/adas-app/tasks/adas-app/ports/3000`, [
    "basefork",
    `bearer.${token}`,
  ]);
  await once(socket, "open");
  const closed = once(socket, "close");
  expect(await home.json(["token", "ls"])).toContainEqual(expect.objectContaining({ id, name: "brief" }));
  await home.json(["token", "revoke", id]);
  await Promise.all([closed, expiring]);

  for (const name of readdirSync(home.path).filter((it) => statSync(join(home.path, it)).isFile())) {
    const bytes = readFileSync(join(home.path, name));
    expect([name, bytes.includes(token), bytes.includes(owners.ada.token)]).toEqual([name, false, false]);
  }
  await expect(admin.tokens.create({ label: { owner: "ada" } })).rejects.toMatchObject({ code: "invalid_argument" });
});

test("no token makes one that outlives it", async () => {
  const parent = await owner({ expiresInMs: 3_600_000 });
  const child = await parent.client.tokens.create({ expiresInMs: null });
  expect(child.expiresAt).toBe(parent.expiresAt);
  const grandchild = JSON.parse((await call(child.token, "POST", "/v1/tokens", {})).text);
  expect(grandchild.expiresAt).toBe(parent.expiresAt);
  expect((await call(grandchild.token, "GET", "/v1/tasks")).status).toBe(200);
  await admin.tokens.revoke(parent.id);
  expect((await call(grandchild.token, "GET", "/v1/tasks")).status).toBe(401);
});

test("oversized, endless and deeply nested bodies are refused within bounded memory", async () => {
  const { token } = owners.bob;
  const { pid } = await admin.describeDaemon();
  const peakMb = () => Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;
  const before = peakMb();
  const nested = (depth) => `${"[".repeat(depth)}${"]".repeat(depth)}`;
  const wrongValues = `{"command":[${"0,".repeat(400_000)}0]}`;
  for (const body of [nested(400_000), `{"name":"x","labels":{"a":${nested(40)}}}`, wrongValues]) {
    expect((await call(token, "POST", "/v1/projects/bobs-app/tasks/bobs-app/exec", body)).status).toBe(413);
  }
  expect((await call(token, "POST", "/v1/apps", "{")).status).toBe(400);
  const checkout = { repository: "r", name: "n", worktree: "laptop:/n", branch: "main" };
  const head = jsonFrame("message", { checkout, ref: null, commit: null, merged: [], warnings: [] });
  for (const paths of [["../up"], ["/etc/passwd"], [".git/config"], ["a", "a/b"]]) {
    const entries = jsonFrame(
      "message",
      paths.map((path) => [path, `644:${"A".repeat(43)}`]),
    );
    const body = Buffer.concat([head, entries, jsonFrame("result", {})]);
    expect([paths, (await call(token, "PUT", "/v1/uploads/manifest", body)).status]).toEqual([paths, 400]);
  }

  /** Sends up to 1 GB, until the daemon answers or hangs up. */
  async function flood(method, path, type, first) {
    const sent = request(url + path, { method, headers: { authorization: `Bearer ${token}`, "content-type": type } });
    let status;
    const over = once(sent, "response").then(
      ([response]) => (status = response.statusCode),
      () => {},
    );
    sent.on("error", () => {}).write(first);
    const chunk = Buffer.alloc(1 << 20, " ");
    for (let count = 0; count < 1000 && !status && !sent.destroyed; count++) {
      if (!sent.write(chunk)) await Promise.race([new Promise((room) => sent.once("drain", room)), over]);
    }
    sent.destroy();
    return status;
  }
  for (const type of ["application/json", "application/JSON"])
    expect(await flood("POST", "/v1/apps", type, "{")).toBe(413);
  const hugeFrame = Buffer.from([0, 255, 255, 255, 255]);
  expect(await flood("POST", "/v1/projects/bobs-app/tasks/bobs-app/exec/stream", "text/plain", hugeFrame)).toBe(400);
  expect(await flood("PUT", "/v1/uploads/manifest", "application/json", hugeFrame)).toBe(400);
  expect(peakMb() - before).toBeLessThan(200);
  expect((await call(token, "GET", "/v1/tasks")).status).toBe(200);
});

test("/healthz is open, /metrics counts, and the log is JSON that names a token by its id", async () => {
  const balancer = connect(new URL(url).port, "127.0.0.1");
  balancer.write("GET /healthz HTTP/1.0\r\n\r\n");
  expect((await balancer.toArray()).join("")).toMatch(/^HTTP\/1.1 200 .*\nok\n$/s);
  await get((await admin.get("adas-app")).previews[0].url);
  const { token } = await admin.tokens.create({ metrics: true });
  const { text, headers } = await call(token, "GET", "/metrics");
  expect(headers["content-type"]).toContain("version=0.0.4");
  const running = (await admin.list()).filter(({ state }) => state === "running").length;
  expect(text).toContain(`basefork_tasks{state="running"} ${running}\n`);
  expect(text).toContain('basefork_preview_requests_total{status="200"} 1\n');
  expect(text).toMatch(/^basefork_operation_seconds_count\{operation="new",outcome="ok"\} [1-9]/m);
  expect(text).toMatch(/^basefork_api_requests_total\{method="POST",route="\/v1\/apps",status="403"\} [1-9]/m);
  expect(text).not.toMatch(/adas|bobs/);

  const lines = readFileSync(join(home.path, "daemon.log"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(
    expect.objectContaining({ operation: "new adas-app", outcome: "ok", token: owners.ada.id }),
  );
  expect(lines.filter(({ level }) => level === "error")).toEqual([]);
});
