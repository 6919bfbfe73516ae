import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { connect, createServer } from "node:http2";
import { connect as connectSocket, createServer as createSocketServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { replies } from "../../src/protocol/calls.ts";
import { errorCodes } from "../../src/protocol/errors.ts";
import {
  decodeFrames,
  encodeFrame,
  frameJson,
  jsonFrame,
  maxPayloadBytes,
  writeTo,
} from "../../src/protocol/frames.ts";
import { fenceHeaders, protocolVersion } from "../../src/protocol/handshake.ts";
import { layout } from "../../src/protocol/layout.ts";
import { displayPath } from "../../src/protocol/manifest.ts";
import { Home } from "../support/home.ts";
import { output, profilePath } from "../support/project.ts";
import { cases } from "../support/seed.ts";
import { folderWith } from "../support/source-repository.ts";

// A server of the test's takes the place of one task's agent, as sandbox root could arrange.
const home = new Home({ config: "limits.source_files = 20000" });
const dir = join(mkdtempSync(join(tmpdir(), "basefork-source-")), "app");
let basefork;
let tampered;
let tamperedId;
let neighbour;
let answer;
let pid;
let restingMiB;

const agent = createServer().on("stream", (stream, { ":path": path }) => {
  stream.on("error", () => {}).resume();
  stream.respond();
  if (path === "/hello") stream.end(jsonFrame("result", { version: protocolVersion }));
  else if (path === "/status") stream.end(jsonFrame("result", { services: [], ports: [], clockMs: 0 }));
  else answer(stream, path);
});
const sockets = new Set();
const listener = createSocketServer((socket) => agent.emit("connection", sockets.add(socket) && socket));

const peakMiB = () => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

beforeAll(async () => {
  basefork = await home.client();
  execFileSync("git", ["init", "-q", dir]);
  mkdirSync(join(dir, ".basefork"));
  writeFileSync(join(dir, profilePath), "version = 1\npool.spares = 0");
  tampered = await basefork.up({ dir, name: "tampered" });
  [tamperedId] = readdirSync(join(home.path, "local/sandboxes"));
  neighbour = await basefork.up({ dir, name: "neighbour" });
  await home.json(["daemon", "stop"]);
  await once(listener.listen(join(home.path, "fake.sock")), "listening");
  renameSync(join(home.path, "fake.sock"), join(home.path, "local/sandboxes", tamperedId, "agent.sock"));
  await home.json(["ls", "--all"]);
  pid = await home.daemonPid();
  restingMiB = peakMiB();
});

afterAll(async () => {
  answer = (stream) => stream.end();
  await home.close();
  for (const socket of sockets) socket.destroy();
  listener.close();
  rmSync(join(dir, ".."), { recursive: true });
});

const sends = (bytes) => (stream) => stream.end(bytes);
const result = (text) => sends(encodeFrame("result", Buffer.from(text)));
const repeats = (next) => async (stream) => {
  for (let round = 0; !stream.destroyed && round < 1e6; round++) await (writeTo(stream, next(round)) ?? nextTurn());
};
const times = (count, frame) => Buffer.concat(Array(count).fill(frame));
const emptyFrames = times(10_000, encodeFrame("data", Buffer.alloc(0)));
const megabyte = encodeFrame("data", Buffer.alloc(1 << 20, "a"));
const longPaths = (round) =>
  jsonFrame(
    "message",
    Array.from({ length: 500 }, (_, index) => [`${round}-${index}-${"a".repeat(4000)}`, "644:0"]),
  );

const list = () => tampered.files.list(".");
const lost = { code: "sandbox_unreachable" };

test.for([
  ["an unknown kind of frame", sends(Buffer.from("09000000027b7d", "hex")), list, lost],
  ["a frame that claims 4 GB", sends(Buffer.from("03ffffffff", "hex")), list, lost],
  ["a result that is no JSON", result("{"), list, lost],
  ["a result of the wrong shape", result('{"entries":7}'), list, lost],
  ["a result nested millions deep", result("[".repeat(maxPayloadBytes)), list, lost],
  ["a result with millions of faults", result(`{"entries":[${"{},".repeat(2e6)}{}]}`), list, lost],
  ["a result with as many faults as pass the count", result(`{"entries":[${"{},".repeat(70_000)}{}]}`), list, lost],
  ["endless empty frames", repeats(() => emptyFrames), list, lost],
  ["an endless log", repeats(() => megabyte), () => tampered.logs(), { code: "daemon_unreachable" }],
  ["an endless list of long paths", repeats(longPaths), () => tampered.diff(), { code: "too_large" }],
  [
    "a huge error",
    sends(jsonFrame("error", { code: "not_found", message: "a".repeat(8e6), hint: "" })),
    list,
    { message: `${"a".repeat(50_000)}…[cut]` },
  ],
])("the daemon refuses %s, and keeps serving", async ([, misbehave, call, error]) => {
  answer = misbehave;
  const [, said] = await Promise.all([expect(call()).rejects.toMatchObject(error), output(neighbour, "echo fine")]);
  expect(said).toBe("fine");
  expect(peakMiB() - restingMiB).toBeLessThan(150);
});

test("endless output is cut to its head and tail, until the caller gives up", async () => {
  answer = repeats((round) => (round % 2 ? megabyte : emptyFrames));
  const endless = tampered.exec("true", { signal: AbortSignal.timeout(1500) }).catch((error) => error);
  for (let round = 0; round < 3; round++) expect(await output(neighbour, "echo fine")).toBe("fine");
  expect(await endless).toBeInstanceOf(Error);
  expect(peakMiB() - restingMiB).toBeLessThan(150);
  expect(await home.daemonPid()).toBe(pid);
});

const frameOf = (kind, payload) => Buffer.concat([Buffer.of(kind), encodeFrame("data", payload).subarray(1)]);
const asBytes = (value) => Buffer.from(JSON.stringify(value));
const noise = fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes));
const oddValue = fc.constantFrom(null, true, 0, -1, 1.5, 2 ** 53, "", "a", "../a", "\0", "644", [], ["a"], [[]], {});

/** `value` with up to two members replaced. */
const spoilt = (value) =>
  fc
    .array(fc.tuple(fc.constantFrom("other", ...Object.keys(value)), oddValue), { maxLength: 2 })
    .map((changes) => asBytes({ ...value, ...Object.fromEntries(changes) }));

/** Frames of every kind, and of none, around `payload`. The last may be cut off. */
const strayFrames = (payload) =>
  fc
    .array(fc.tuple(fc.constantFrom(0, 0, 1, 1, 2, 3, 4, 5), fc.oneof(payload, noise, oddValue.map(asBytes))), {
      maxLength: 3,
    })
    .map((frames) => frames.map(([kind, bytes]) => frameOf(kind, bytes)));

/** Any outcome will do, but for an error that nobody foresaw. */
const settles = (call) =>
  call.then(
    () => true,
    (error) => {
      expect(error, error.stack).toMatchObject({ name: "BaseforkError", hint: expect.any(String) });
      expect(error.code, error.message).not.toBe("internal");
      return false;
    },
  );

test("whatever frames an agent answers with, a call ends in a result or a foreseen error", async () => {
  const scratch = folderWith();
  const calls = {
    exec: () => tampered.exec(["true"]),
    logs: () => tampered.logs(),
    diff: () => tampered.diff(),
    list,
    read: () => tampered.files.readBytes("a"),
    readText: () => tampered.files.readText("a"),
    write: () => tampered.files.write("a", "b"),
    edit: () => tampered.files.edit("a", { oldText: "a", newText: "b" }),
    search: () => tampered.files.search("a"),
    watch: () => Readable.from(tampered.files.watch()).toArray(),
    download: () => tampered.files.download("a", scratch.at("copy")),
    export: () => tampered.export(scratch.at("source.zip")),
  };
  // One value that passes for the result of each of those calls, and for a file's header.
  const plausible = spoilt({
    ...{ exitCode: 0, timedOut: false, redacted: false, entries: [], cursor: null, replaced: 1, files: 1, bytes: 1 },
    ...{ binary: false, text: "a", size: 0, characters: 1, start: 0, matches: [], truncated: null, skipped: [] },
    ...{ path: "", mode: "644", folder: false },
  });
  const failure = fc
    .constantFrom(...errorCodes.filter((code) => code !== "internal"))
    .map((code) => jsonFrame("error", { code, message: "a", hint: "b" }));
  const last = fc.oneof(
    { arbitrary: plausible.map((bytes) => frameOf(3, bytes)), weight: 3 },
    { arbitrary: failure, weight: 2 },
    noise,
  );
  let answered = 0;
  const property = fc.asyncProperty(
    fc.constantFrom(...Object.keys(calls)),
    strayFrames(plausible),
    last,
    async (name, frames, last) => {
      const before = answered;
      answer = (stream) => {
        answered++;
        stream.end(Buffer.concat([...frames, last]));
      };
      await settles(calls[name]());
      expect(answered).toBeGreaterThan(before);
    },
  );
  await fc.assert(property, { numRuns: cases(200) });
  expect(await home.daemonPid()).toBe(pid);
});

test("whatever paths and links an agent lists, a pull stays in the project and a zip in its folder", async () => {
  const outside = folderWith({ a: "mine" });
  symlinkSync(outside.root, join(dir, "out"));
  const name = fc.oneof(
    { arbitrary: fc.constantFrom("a", "b", "out"), weight: 3 },
    fc.constantFrom("..", ".", "", ".git", ".GIT ", "git~1", ".g\xe2\x80\x8cit", ".git:a", "\u012e\u012e", "hooks"),
    fc.constantFrom("..\\a", ".git\\a", "C:", "a\0", "a\nb", "\xff", "-a", ".gitmodules", "x".repeat(256)),
  );
  const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
  const file = fc.constantFrom(
    ["644", "theirs"],
    ["755", "theirs\r\n"],
    ["0", ""],
    ["link", outside.root],
    ["link", ".git"],
    ["link", ""],
    ["link", "a\0"],
  );
  const inGit = () => execFileSync("sh", ["-c", "cat config; ls -R hooks info"], { cwd: join(dir, ".git") }).toString();
  const [before, scratch] = [inGit(), folderWith()];
  const portrait = () =>
    execFileSync("sh", ["-c", "find . -name .git -prune -o ! -type d -printf '%p %i\\n'"], { cwd: dir });
  const git = (...args) => execFileSync("git", args, { cwd: dir, encoding: "latin1", stdio: "pipe" });
  let pulls = 0;
  const ways = {
    async branch(sent) {
      const pull = tampered.pull({ branch: `pull-${pulls++}` });
      if (!(await settles(pull))) return;
      // What it reports as pulled is on the branch, since the task's copy may be removed after this.
      const { commit, files } = await pull;
      const held = commit ? git("ls-tree", "-rz", "--name-only", commit).split("\0") : [];
      const reported = files.filter(({ change }) => change !== "deleted").map(({ path }) => path);
      expect(held.map(displayPath)).toEqual(expect.arrayContaining(reported));
      expect(held.filter((path) => path && !sent.has(path) && path !== profilePath)).toEqual([]);
    },
    async worktree() {
      const earlier = portrait();
      if (!(await settles(tampered.pull({ worktree: true })))) expect(portrait()).toEqual(earlier);
    },
    async zip() {
      if (!(await settles(tampered.export(scratch.at("source.zip"))))) return;
      const names = spawnSync("unzip", ["-Z1", scratch.at("source.zip")])
        .stdout.toString()
        .split("\n");
      for (const name of names) {
        expect(name).not.toMatch(/(^|\/)(\.\.|\.git)(\/|$)|^\/|\\/i);
        expect(names.filter((other) => other.startsWith(`${name}/`))).toEqual([]);
      }
    },
  };
  const everSent = new Set();
  const property = fc.asyncProperty(
    fc.constantFrom(...Object.keys(ways)),
    fc.array(fc.tuple(path, file), { minLength: 1, maxLength: 4 }),
    async (way, entries) => {
      const files = new Map(entries);
      for (const path of files.keys()) everSent.add(path);
      answer = async (stream, call) => {
        const asked = [];
        for await (const frame of decodeFrames(stream.iterator({ destroyOnReturn: false })))
          asked.push(frameJson(frame));
        if (call === "/scanSource")
          stream.write(
            jsonFrame(
              "message",
              entries.map(([path]) => [path, "644:new"]),
            ),
          );
        for (const path of call === "/readPaths" ? asked.slice(1).flat() : []) {
          const [mode, text] = files.get(path) ?? [];
          if (mode) stream.write(jsonFrame("message", { path, mode, size: text.length }));
          if (text) stream.write(encodeFrame("data", Buffer.from(text)));
        }
        stream.end(jsonFrame("result", {}));
      };
      await ways[way](everSent);
      expect([readdirSync(outside.root), readFileSync(outside.at("a"), "utf8")]).toEqual([["a"], "mine"]);
      expect([readdirSync(join(dir, "..")), inGit()]).toEqual([["app"], before]);
    },
  );
  await fc.assert(property, { numRuns: cases(30), endOnFailure: true });
});

test("an agent outlives any request, and any bytes on its socket", async () => {
  const [id] = readdirSync(join(home.path, "local/sandboxes")).filter((id) => id !== tamperedId);
  const dial = () => connectSocket(join(home.path, "local/sandboxes", id, "agent.sock")).on("error", () => {});
  const identity = `cat ${layout.volatile}/basefork.fence; echo $PPID; readlink /proc/self/ns/pid`;
  const before = await output(neighbour, identity);
  /** Resolves to whether the agent answered. A watch or a terminal rightly lasts until its caller goes. */
  const send = (headers, body) => {
    const session = connect("http://agent", { createConnection: dial }).on("error", () => {});
    const stream = session.request({ ...headers, [fenceHeaders.epoch]: Number.parseInt(before, 10) });
    return new Promise((done) => {
      stream.on("error", () => {}).once("close", () => done(false));
      stream.once("data", () => done(true)).end(body);
    }).finally(() => session.destroy());
  };
  const request = spoilt({
    ...{ command: ["true"], cwd: ".", env: {}, secrets: {}, masked: [], name: "a", stdin: true, timeoutMs: 1000 },
    ...{ path: "a", from: "a", to: "b", source: "a", destination: "a", edits: [], query: "a", hiddenNames: [] },
    ...{ most: 1, mostFiles: 1, mostBytes: 1, offset: 0, tailCharacters: 1, columns: 1, rows: 1, log: "a" },
    ...{
      services: [],
      watchers: [],
      port: 1,
      method: "GET",
      mode: "644",
      size: 0,
      expected: [],
      stopSignal: "SIGTERM",
    },
  });
  const call = fc
    .tuple(fc.constantFrom(...Object.keys(replies), "", "constructor"), fc.option(request), strayFrames(request))
    .map(([name, first, rest]) => ({ name, body: Buffer.concat(first ? [frameOf(0, first), ...rest] : rest) }));
  const port = fc.constantFrom("", ":", ":0", ":1", ":-1", ":1.5", ":65536", ":a").map((port) => ({ port }));
  const bytes = fc.tuple(fc.constantFrom("", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), noise).map((raw) => ({ raw }));
  const property = fc.asyncProperty(fc.oneof({ arbitrary: call, weight: 8 }, port, bytes), async (input) => {
    if (input.body) await send({ ":method": "POST", ":path": `/${input.name}` }, input.body);
    else if (input.raw) {
      const socket = dial().resume();
      await new Promise((done) => socket.on("close", done).end(Buffer.concat(input.raw.map((it) => Buffer.from(it)))));
    } else await send({ ":method": "CONNECT", ":authority": `localhost${input.port}` });
    expect(await send({ ":method": "POST", ":path": "/hello" }, jsonFrame("message", {}))).toBe(true);
  });
  await fc.assert(property, { numRuns: cases(200), endOnFailure: true });
  await send({ ":method": "POST", ":path": "/configure" }, jsonFrame("message", { env: {}, secrets: {}, masked: [] }));
  expect((await output(neighbour, identity)).split("\n").slice(1)).toEqual(before.split("\n").slice(1));
});
