import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect } from "node:net";
import { beforeAll, expect, test } from "vitest";
import WebSocket from "ws";
import { demoProfile, killSandbox, useHome } from "../support/demo-project.ts";
import { eventually, get } from "../support/home.ts";

const { home, project } = useHome({ config: '[previews]\ndomain = "example.dev"\n[spares]\nmost = 0\n' });

/** One process behind three previews, and a TCP echo that answers only once its input has ended. */
const server = `const fs = require("fs");
if (fs.existsSync("broken")) throw new Error("<script>no such table</script>");
const listen = () => {
  for (const name of ["WEB", "API", "ADMIN"]) {
    require("http").createServer(({ url, headers }, response) => {
      if (url === "/die") process.exit(1);
      if (url === "/away") response.writeHead(302, { location: "http://" + headers.host + "/there" });
      response.end(JSON.stringify({ name, url, headers }));
    }).on("upgrade", (_, socket) => socket.end("HTTP/1.1 418 " + name + "\\r\\n\\r\\n")).listen(process.env[name]);
  }
  require("net").createServer({ allowHalfOpen: true }, (socket) => {
    const chunks = [];
    socket.on("data", (chunk) => chunks.push(chunk)).on("end", () => socket.end(Buffer.concat(chunks)));
  }).listen(7000);
};
setTimeout(listen, fs.existsSync("slow") ? 2000 : 0);`;
const routes = { web: "", api: "/api", admin: "/api/admin/" };
const previews = Object.entries(routes).map(
  ([name, route]) => `[[preview]]\nname = "${name}"\nroute = "${route}"\nport_env = "${name.toUpperCase()}"\n`,
);
const asBrowser = { accept: "text/html" };
let task;
let port;
let key;

beforeAll(async () => {
  const basefork = await home.client();
  const profile = `version = 1\ntoolchain = "node"\nstart = "node server.cjs"\n${previews.join("")}`;
  task = await basefork.up({ dir: project("shop", { profile, files: { "server.cjs": server } }) });
  port = new URL((await basefork.describeDaemon()).url).port;
  key = new URL((await task.link()).url).searchParams.get("basefork_key");
});

/** Requests a preview at its custom domain, as the proxy in front would. */
const visit = (path, headers = {}, preview = "web") =>
  get(`http://${preview}--main--shop.example.dev:${port}${path}`, { headers: { "x-basefork-key": key, ...headers } });
const answerTo = async (...request) => JSON.parse((await visit(...request)).text);

test("routes mount previews under the primary one, by the longest whole prefix, with the path kept", async () => {
  const expected = {
    "/": "WEB",
    "/apiary": "WEB",
    "/api": "API",
    "/api?a": "API",
    "/api/x": "API",
    "/api/admin/x": "ADMIN",
  };
  for (const [url, name] of Object.entries(expected)) expect(await answerTo(url)).toMatchObject({ name, url });
  expect((await answerTo("/api/admin", {}, "api")).name).toBe("API");
  const headers = { host: "web--main--shop.example.dev", "x-basefork-key": key };
  const [, response] = await once(new WebSocket(`ws://127.0.0.1:${port}/api/live`, { headers }), "unexpected-response");
  expect(response.resume().statusMessage).toBe("API");
});

test("on a custom domain the server gets a local Host and no key, and its redirects lead back", async () => {
  expect(task.previews[1].url).toBe("https://api--main--shop.example.dev");
  const { headers } = await answerTo("/");
  expect(headers).toMatchObject({
    host: "web--main--shop.localhost",
    "x-forwarded-host": "web--main--shop.example.dev",
  });
  expect(JSON.stringify(headers)).not.toContain(key);
  expect((await visit("/away")).headers.location).toBe("https://web--main--shop.example.dev/there");

  const swapped = await visit(`//elsewhere.example/?a=1&basefork_key=${key}`, { ...asBrowser, "x-basefork-key": "" });
  expect([swapped.status, swapped.headers.location]).toEqual([302, "/elsewhere.example/?a=1"]);
  const cookie = swapped.headers["set-cookie"][0].split(";")[0];
  expect((await visit("/", { cookie, "x-basefork-key": "" })).status).toBe(200);
  // A stranger can't tell a preview from a name that has none.
  for (const name of ["web", "nope"]) expect((await visit("/", { "x-basefork-key": "" }, name)).status).toBe(401);
});

test("forward carries bytes exactly, with each direction ending by itself, and reports a closed port", async () => {
  const errors = [];
  using echo = await task.forward(7000, { localPort: 0 });
  using closed = await task.forward(7001, { localPort: 0, onError: (error) => errors.push(error.code) });
  const bytes = randomBytes(8 << 20);
  const echoed = async () =>
    Buffer.concat(await connect(echo.localPort, "127.0.0.1").end(bytes).toArray()).equals(bytes);
  expect(await Promise.all([echoed(), echoed()])).toEqual([true, true]);
  await once(connect(closed.localPort, "127.0.0.1").resume(), "close");
  expect(errors).toEqual(["service_not_listening"]);
  await expect(task.forward(7000, { localPort: echo.localPort })).rejects.toMatchObject({ code: "port_in_use" });
});

test("a dead server's page shows its exit code and its log as text, and asks again", async () => {
  await task.files.write("broken", "");
  await visit("/die");
  const { status, headers, text } = await eventually(async () => {
    const answer = await visit("/", asBrowser);
    return answer.text.includes("no such table") && answer;
  });
  expect([status, headers["content-type"], headers.refresh]).toEqual([502, "text/html; charset=utf-8", "2"]);
  expect(text).toContain("last exited with code 1");
  expect(text).not.toContain("<script>");
  await task.files.remove("broken");
  await task.restart();
});

test("while a task wakes a browser gets a holding page, and any other client waits", async () => {
  await task.files.write("slow", "");
  await killSandbox(task);
  await eventually(async () => (await task.status()).state === "stopped");
  const [page, plain] = await Promise.all([visit("/", asBrowser), visit("/")]);
  expect(page).toMatchObject({ status: 503, headers: { refresh: "1" }, text: expect.stringContaining("is starting") });
  expect(plain.status).toBe(200);
  await task.stop();
  expect(await visit("/", asBrowser)).toMatchObject({ status: 503, text: expect.stringContaining("basefork start") });
});

test.each([
  ["declared", 400, `${demoProfile}health_path = "/"\n`],
  ["found", 403, 'version = 1\ntoolchain = "node"\nstart = "node server.cjs"\n'],
])("`up` warns while a %s preview's server refuses its host name with %i", async (name, status, profile) => {
  const picky = `require("http").createServer(({ headers }, response) => {
    const allowed = require("fs").existsSync("any-host") || headers.host.startsWith("localhost:");
    response.writeHead(allowed ? 200 : ${status}).end();
  }).listen(3000);`;
  const dir = project(name, { profile, files: { "server.cjs": picky } });
  const basefork = await home.client();
  const warnings = [];
  const up = () => basefork.up({ dir, onProgress: ({ type, code }) => type === "warning" && warnings.push(code) });
  const refusing = await up();
  expect(warnings.splice(0)).toEqual(["host_refused"]);
  expect(refusing.previews).toMatchObject([{ healthy: true }]);
  await refusing.files.write("any-host", "");
  await up();
  expect(warnings).toEqual([]);
});
