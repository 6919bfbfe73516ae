import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { useHome } from "../support/demo-project.ts";
import { gitIn } from "../support/git-folder.ts";
import { eventually, get, sdk } from "../support/home.ts";
import { httpServer, overHttp, overStdio } from "../support/mcp.ts";

const { home, project } = useHome();
const secret = "tk_9f8e7d6c5b4a39281706";
const start = secret.slice(0, 6);
const profile = `version = 1\ntoolchain = "node"\nstart = "node server.cjs"
[[preview]]\nname = "web"\nport = 3000\nhealth_path = "/health"\n[secrets]\nallow = ["API_TOKEN"]\n[pool]\nspares = 0\n`;
const files = {
  "server.cjs": `require("node:http").createServer(async (request, response) => {
    if (request.url === "/health") return response.end();
    try {
      delete require.cache[require.resolve("./app.cjs")];
      response.end(require("./app.cjs")(request, Buffer.concat(await request.toArray()).toString(), response));
    } catch (error) {
      console.error(error.stack);
      response.writeHead(500).end();
    }
  }).listen(3000);\n`,
  "app.cjs": 'module.exports = () => "Your app is being built";\n',
  ".gitignore": ".env\n",
};
const dir = project("shop", { profile, files });
const git = gitIn(dir, { encoding: "utf8" });
const modern = { versionNegotiation: { mode: "auto" } };
let basefork;
let http;
let stdio;

beforeAll(async () => {
  git("add", "-A");
  git("commit", "-qm", "Start");
  basefork = await home.client();
  await basefork.templates.add("demo", dir, { spares: 0 });
  writeFileSync(join(dir, ".env"), `API_TOKEN=${secret}\n`);
  await home.json(["secrets", "grant"], { cwd: dir });
  [http, stdio] = await Promise.all([httpServer(home, dir, "--allow-host", "mcp.example.org"), overStdio(home, dir)]);
});
afterAll(() => Promise.all([http?.close(), stdio?.client.close()]));

/** The tools, with the task filled in. */
const inTask = ({ call, refused }, task) => ({
  call: (name, input = {}, options = {}) => call(name, { task, ...input }, options),
  refused: (name, input = {}) => refused(name, { task, ...input }),
});

/** Writes an app with a fault, finds it, mends it, breaks the app again and goes back. */
async function buildAndRepair({ call, refused }) {
  expect(await call("list_files")).toMatch(/^app\.cjs \(\d+\)$/m);
  expect(await call("fetch_preview")).toMatch(/^HTTP 200\n.*Your app is being built$/s);
  const total = "exports.total = (prices) => prices.reduse((sum, price) => sum + price, 0);\r\n";
  await call("write_file", { path: "lib/cart.cjs", content: total });
  const app = 'module.exports = (_, body) => "Total: " + require("./lib/cart.cjs").total(JSON.parse(body));\n';
  await call("write_file", { path: "app.cjs", content: app });
  const order = { method: "POST", path: "/cart", body: "[2, 40]" };
  expect(await call("fetch_preview", order)).toMatch(/^HTTP 500\n.*read_logs/s);

  const [, typo] = await eventually(async () => /\.(\w+) is not a function/.exec(await call("read_logs")));
  const [, path] = /^(.+):1: /.exec(await call("search_files", { query: typo }));
  expect(await call("read_file", { path })).toBe(total);
  const mend = [{ oldText: typo, newText: "reduce" }];
  const half = [...mend, { oldText: "nowhere", newText: "" }];
  expect(await refused("edit_file", { path, edits: half })).toMatch(/edit 2 is not in.*Read the file again/s);
  await call("edit_file", { path, edits: [...mend, { oldText: "0);\n", newText: "0);\n// Mended\n" }] });
  expect(await call("read_file", { path, line: 2 })).toBe("// Mended\r\n");
  const check = `node -e 'process.exit(require("./lib/cart.cjs").total([1, 2]))'`;
  expect(await call("run_command", { command: check })).toBe("Exit code: 3");
  expect(await refused("run_command", { command: "node server.cjs" })).toMatch(/command_refused.*restart_task/s);
  await call("restart_task");
  expect(await call("fetch_preview", order)).toMatch(/^HTTP 200\n.*Total: 42$/s);

  await call("create_checkpoint", { name: "works" });
  await call("run_command", { command: "rm -r lib app.cjs" });
  expect(await call("fetch_preview", order)).toMatch(/^HTTP 500/);
  await call("restore_checkpoint", { name: "works" });
  expect(await call("get_diff")).toContain("+// Mended");
  const { previews, checkpoints } = JSON.parse(await call("get_task"));
  expect(checkpoints.map(({ name }) => name)).toContain("works");
  expect((await get(previews[0].url, order)).text).toBe("Total: 42");
  expect(await refused("remove_task")).toMatch(/unpulled_changes.*pull_changes/s);
}

test("every tool is described, and those that can lose something are marked", async () => {
  const { tools } = await stdio.client.listTools();
  const marked = (hint) => tools.filter(({ annotations }) => annotations[hint]).map(({ name }) => name);
  expect(marked("destructiveHint").sort().join(" ")).toBe(
    "edit_file fetch_preview pull_changes remove_task restore_checkpoint run_command write_file",
  );
  expect(marked("readOnlyHint").sort().join(" ")).toBe(
    "get_diff get_task list_files list_tasks read_file read_logs search_files",
  );
  for (const { description } of tools) expect(description.length).toBeGreaterThan(40);
  expect(await stdio.refused("read_file", { task: "a", path: "a", ofset: 1 })).toContain("ofset");
  expect(await stdio.refused("read_logs", { task: "nobody" })).toMatch(/unknown_task.*list_tasks/s);
});

test("over stdio, the client builds and repairs an app in a repository's task, and pulls it", async () => {
  const steps = [];
  const started = await stdio.call("start_task", {}, { onprogress: ({ message }) => steps.push(message) });
  expect(JSON.parse(started.split("\n")[0])).toMatchObject({ task: "main", project: "shop", state: "running" });
  expect(steps).not.toEqual([]);
  const tools = inTask(stdio, "main");
  await buildAndRepair(tools);
  expect(await tools.call("pull_changes")).toContain("added lib/cart.cjs");
  expect(git("show", "basefork/main:lib/cart.cjs")).toMatch(/\.reduce\(.*\r\n\/\/ Mended\r\n$/);

  writeFileSync(join(dir, "note.txt"), "from the host");
  expect(await tools.call("run_command", { command: "cat note.txt" })).toContain("from the host");
  writeFileSync(join(dir, ".basefork/sandbox.toml"), `${profile}[env]\nMODE = "new"\n`);
  expect(await tools.call("run_command", { command: "true" })).toMatch(/the profile changed.*start_task/);
  writeFileSync(join(dir, ".basefork/sandbox.toml"), profile);
});

test("a name means the task that it means now, whoever has changed that", async () => {
  const app = await basefork.create({ name: "twin", template: "demo", start: false });
  const projectOf = async () => JSON.parse(await stdio.call("get_task", { task: "twin" })).project;
  expect(await projectOf()).toBe("twin");
  const task = await basefork.up({ dir, name: "twin" });
  expect(await projectOf()).toBe("shop");
  await Promise.all([app, task].map((it) => it.remove({ force: true })));
});

test("no result holds any part of a secret, wherever it is cut, and its marker is never stored", async () => {
  const { call, refused } = inTask(stdio, "main");
  const task = await basefork.get("main", { dir });
  const names = Array.from({ length: 520 }, (_, index) => `many/${secret}-${index}`);
  await task.files.writeMany({
    ...Object.fromEntries([...names, "many/z"].map((name) => [name, ""])),
    [`key-${secret}`]: `key = "${secret}"\n`,
    "long.txt": `${"x".repeat(59_990)}${secret}${"\ny".repeat(40_000)}`,
    "package.json": JSON.stringify({ scripts: { serve: `vite ${"-".repeat(105)}${secret}` } }),
    "app.cjs": `module.exports = (_, __, response) => {
      console.log(process.env.API_TOKEN);
      response.setHeader("x-key", process.env.API_TOKEN);
      return "ab" + process.env.API_TOKEN + "cd";
    };`,
  });
  const firstPage = await call("list_files", { path: "many" });
  const [, cursor] = /the cursor (\S+)/.exec(firstPage);
  const secondPage = await call("list_files", { path: "many", cursor });
  expect(new Set(`${firstPage}\n${secondPage}`.match(/^many\/.*/gm)).size).toBe(521);
  expect(secondPage.split("\n")).toHaveLength(21);
  expect(atob(cursor)).not.toContain(start);
  await task.files.remove("many", { recursive: true });

  const results = {
    firstPage,
    read: await call("read_file", { path: "long.txt" }),
    search: await call("search_files", { query: "key =" }),
    command: await call("run_command", { command: "yes $API_TOKEN | head -n 9000; ls" }),
    page: await call("fetch_preview", { length: 12 }),
    logs: await eventually(async () => /.*REDACTED.*/s.exec(await call("read_logs"))?.[0]),
    diff: await call("get_diff"),
    missing: await refused("read_file", { path: `no-${secret}` }),
    guard: await refused("run_command", { command: "npm run serve" }),
    pull: await refused("pull_changes"),
    remove: await refused("remove_task"),
  };
  for (const [name, text] of Object.entries(results)) {
    expect([name, text.includes(start), text.includes("[REDACTED"), text.length < 64_000]).toEqual([
      name,
      false,
      true,
      true,
    ]);
  }
  expect(results.read).toContain("pass the offset 60000");
  expect(await call("read_file", { path: "long.txt", offset: 60_000, length: 4 })).toMatch(/^\ny\ny…/);
  expect(results.diff).toContain("pass the offset 60000");
  expect(results.page).toMatch(/x-key: \[REDACTED\].*\n\nab\[REDACTED\]\nThe body was cut/s);
  expect(await call("search_files", { query: start })).toBe("No matches.");

  await task.files.move(`key-${secret}`, "key");
  const [content] = (await call("read_file", { path: "key" })).split("\n");
  expect(await refused("write_file", { path: "key", content })).toContain("stands for a secret");
  expect(await refused("edit_file", { path: "key", edits: [{ oldText: "key", newText: content }] })).toContain(
    "secret",
  );
  expect(await refused("edit_file", { path: "key", edits: [{ oldText: start, newText: "" }] })).toContain("is not in");
  const cut = (await task.files.readText("long.txt", { length: 10 })).text;
  expect(await refused("write_file", { path: "long.txt", content: cut })).toContain("would be lost");
  await call("edit_file", { path: "key", edits: [{ oldText: "key", newText: "token" }] });
  expect(await task.files.read("key")).toBe(`token = "${secret}"\n`);
});

test("a diff's hunk heading gives away no part of a secret", async () => {
  const task = await basefork.get("main", { dir });
  writeFileSync(join(dir, "untracked.txt"), `${"k".repeat(70)}${secret}\n1\n2\n3\n4\n5\n`);
  await task.sync();
  await task.files.edit("untracked.txt", { oldText: "\n5\n", newText: "\nfive\n" });
  const { patch } = await task.diff();
  expect([patch.includes("+five"), patch.includes(start)]).toEqual([true, false]);
});

test("edits that come at once all arrive, and none is made under a process that is writing", async () => {
  const task = await basefork.get("main", { dir });
  const lines = Array.from({ length: 20 }, (_, index) => `<${index}>`);
  await task.files.write("run.sh", lines.join("\n"), { mode: 0o750 });
  await Promise.all(lines.map((line) => task.files.edit("run.sh", { oldText: line, newText: `${line}!` })));
  const edited = lines.map((line) => `${line}!`).join("\n");
  expect((await task.exec("stat -c %a run.sh; cat run.sh")).stdout).toBe(`750\n${edited}`);

  const writer = task.exec("exec 3>>run.sh; touch open; until test -e go; do sleep .05; done; printf late >&3");
  await eventually(() => task.files.readText("open"));
  await expect(task.files.edit("run.sh", { oldText: "<0>", newText: "" })).rejects.toMatchObject({ code: "conflict" });
  await task.files.write("go", "");
  await writer;
  expect(await task.files.read("run.sh")).toBe(`${edited}late`);
});

test("over HTTP, the client builds and repairs an app with its own token, and reaches nothing else", async () => {
  const [ada, bob] = await Promise.all(["ada", "bob"].map((owner) => basefork.tokens.create({ labels: { owner } })));
  await using adas = await overHttp(http.url, ada.token, modern);
  await using bobs = await overHttp(http.url, bob.token);
  expect([adas, bobs].map(({ client }) => client.getProtocolEra())).toEqual(["modern", "legacy"]);
  await adas.call("create_app", { name: "cart", template: "demo" });
  const tools = inTask(adas, "cart");
  await buildAndRepair(tools);
  await tools.call("stop_task");
  expect(JSON.parse(await tools.call("start_task"))).toMatchObject({ project: "cart", state: "running" });

  expect(JSON.parse(await adas.call("list_tasks"))).toMatchObject({ task: "cart" });
  expect(await bobs.call("list_tasks", { all: true })).toMatch(/^No tasks/);
  for (const task of [{ task: "cart" }, { task: "main" }, { task: "main", project: "shop" }]) {
    expect(await bobs.refused("read_file", { ...task, path: "app.cjs" })).toMatch(/unknown_(task|project)/);
  }
  // The server runs in a repository, which is not its callers' to have.
  expect(await bobs.refused("start_task")).toContain("not_a_repository");
  await basefork.tokens.revoke(bob.id);
  await expect(bobs.call("list_tasks")).rejects.toThrow(/401|revoked|nauthorized/);

  // Nor is it sent or pulled into for a task that claims to come from it.
  const remote = await sdk.Basefork.connect({ url: (await basefork.describeDaemon()).url, token: ada.token });
  const claimed = { task: "claimed", project: (await remote.up({ dir, name: "claimed" })).project };
  writeFileSync(join(dir, "private.txt"), "the operator's");
  await adas.call("write_file", { ...claimed, path: "planted", content: "" });
  expect(await adas.call("run_command", { ...claimed, command: "ls", sync: true })).not.toContain("private.txt");
  expect(await adas.refused("pull_changes", { ...claimed, worktree: true })).toContain("source_mismatch");
});

test("HTTP answers only a live token, its own names and its own origin, and outlives the daemon", async () => {
  const { token } = await basefork.tokens.create();
  const { token: metrics } = await basefork.tokens.create({ metrics: true });
  const { host, hostname } = new URL(http.url);
  expect(hostname).toBe("127.0.0.1");
  const status = async (more) => {
    const json = { "content-type": "application/json", accept: "application/json, text/event-stream" };
    const headers = { ...json, authorization: `Bearer ${token}`, ...more };
    return (await get(http.url, { method: "POST", headers, body: '{"jsonrpc":"2.0","id":1,"method":"tools/list"}' }))
      .status;
  };
  const cases = [
    [{}, 200],
    [{ origin: `http://${host}` }, 200],
    [{ host: "mcp.example.org" }, 200],
    [{ authorization: "" }, 401],
    [{ authorization: "Bearer wrong" }, 401],
    [{ authorization: `Bearer ${metrics}` }, 403],
    [{ host: "other.example.org" }, 403],
    [{ origin: "http://127.0.0.1:1" }, 403],
    [{ origin: "null" }, 403],
  ];
  for (const [headers, wanted] of cases) expect([headers, await status(headers)]).toEqual([headers, wanted]);

  await home.json(["daemon", "stop"]);
  await using admin = await overHttp(http.url, token, modern);
  const { call } = inTask(admin, "cart");
  expect(JSON.parse(await call("fork_task", { name: "second" }))).toMatchObject({ task: "second", state: "running" });
  expect(await admin.call("remove_task", { task: "second", force: true })).toContain("Removed second");
});
