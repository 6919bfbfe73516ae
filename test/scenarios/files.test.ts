import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { filesProject, secret } from "../support/files-project.ts";
import { eventually, Home } from "../support/home.ts";
import { output } from "../support/project.ts";
import { cases } from "../support/seed.ts";
import { folderWith } from "../support/source-repository.ts";

const home = new Home({ config: '[limits]\nsearch = "2s"\nsearch_file_size = "1MB"\n' });
const project = filesProject();
let client, task, files;

const sh = async (command) => {
  const { exitCode, stdout, stderr } = await task.exec(command);
  expect(exitCode, stderr).toBe(0);
  return stdout;
};
const refused = (call, code) => expect(call).rejects.toMatchObject({ code });
const cp = (...args) => home.json(["cp", ...args], { cwd: project.root });

beforeAll(async () => {
  client = await home.client();
  await home.json(["secrets", "grant"], { cwd: project.root });
  task = await client.up({ dir: project.root });
  files = task.files;
});

afterAll(async () => {
  client?.close();
  await home.close();
  rmSync(project.root, { recursive: true });
});

test("bytes come back exactly, whole or streamed", async () => {
  const content = Buffer.concat([Buffer.from([...Array(256).keys()]), randomBytes(5_000_000)]);
  await files.write("bytes/one", content);
  await files.writeMany({ "bytes/many": content, "bytes/empty": "" });
  expect((await files.readBytes("bytes/many")).equals(content)).toBe(true);
  const chunks = [];
  for await (const chunk of files.readStream("bytes/one")) chunks.push(chunk);
  expect(Buffer.concat(chunks).equals(content)).toBe(true);
  expect(await files.read("bytes/empty")).toBe("");
  expect(await files.readText("bytes/one")).toMatchObject({ binary: true, text: "", size: content.length });
});

test("no order of file calls and copies reads or changes anything outside the workspace", async () => {
  const maze = await client.up({ dir: project.root, name: "maze" });
  onTestFinished(() => maze.remove({ force: true }));
  const { files } = maze;
  const sh = (command) => output(maze, command);
  const host = folderWith({ "tree/a": "copied", "tree/out/a": "copied" });
  symlinkSync("/tmp/outside", host.at("tree/b"));
  await sh("mkdir /tmp/outside; echo private >/tmp/outside/a");
  const look = () => sh("ls -A /; find /tmp/outside -printf '%p %m %C@\\n'");
  const before = await look();
  const name = fc.constantFrom("a", "a", "b", "out", "file", "up", "tree", "..", ".", "", "tmp/outside");
  const path = fc.array(name, { maxLength: 3 }).map((names) => ["maze", ...names].join("/"));
  let downloads = 0;
  const calls = {
    read: (path) => files.read(path),
    search: (path) => files.search("priv", { path }),
    write: (path) => files.write(path, "written"),
    writeMany: (path, other) => files.writeMany({ [path]: "written", [other]: "written" }),
    edit: (path) => files.edit(path, { oldText: "priv", newText: "edit" }),
    move: (path, other) => files.move(path, other, { overwrite: true }),
    remove: (path) => files.remove(path, { recursive: true }),
    upload: (path) => files.upload(`${host.at("tree")}/.`, path),
    async download(path) {
      const { path: copy } = await files.download(path, host.at(`copy-${downloads++}`));
      return execFileSync("find", [copy, "-type", "f", "-exec", "cat", "{}", "+"]).toString();
    },
  };
  const steps = fc.array(fc.tuple(fc.constantFrom(...Object.keys(calls)), path, path), { minLength: 10 });
  const property = fc.asyncProperty(steps, async (steps) => {
    await sh("rm -rf maze; mkdir -p maze/a; cd maze; ln -s /tmp/outside out; ln -s ../out/a a/file; ln -s ../.. up");
    for (const [call, path, other] of steps) {
      const result = await calls[call](path, other).catch((error) => {
        expect(["path_escapes", "not_found", "invalid_argument", "already_exists"], error.message).toContain(
          error.code,
        );
      });
      expect(JSON.stringify(result ?? "")).not.toContain("private");
    }
    expect(await look()).toBe(before);
  });
  await fc.assert(property, { numRuns: cases(10) });
});

test("long text is cut at 60,000 characters, between whole ones, and read on by offset", async () => {
  const text = `${"é".repeat(59_999)}😀${"日本\r\n".repeat(30_000)}`;
  await files.write("long.txt", `\ufeff${text}`);
  const marker = `…[truncated: file is ${text.length} chars]`;
  let page = await files.readText("long.txt");
  expect(page.text).toBe("é".repeat(59_999) + marker);
  let joined = "";
  for (; page.nextOffset !== null; page = await files.readText("long.txt", { offset: page.nextOffset })) {
    joined += page.text.slice(0, -marker.length);
  }
  expect(joined + page.text).toBe(text);
  expect(await files.read("long.txt")).toBe(`\ufeff${text}`);
});

test("no call takes a path that leaves the workspace", async () => {
  await sh("ln -s /etc out && ln -s ../workspace-2/new dangling && ln -s README.md inner");
  const { root, at } = folderWith({ local: "x" });
  for (const path of ["../workspace-2/x", "/etc/passwd", "out/passwd", "dangling/x"]) {
    for (const call of [
      () => files.read(path),
      () => files.readText(path),
      () => files.write(path, "x"),
      () => files.writeMany({ [path]: "x" }),
      () => files.list(path),
      () => files.search("root", { path }),
      () => files.move(path, "taken"),
      () => files.move("README.md", path),
      () => files.remove(path),
      () => files.watch(path).next(),
      () => files.upload(at("local"), path),
      () => files.download(path, root),
    ]) {
      await expect(call(), `${call}`).rejects.toMatchObject({ message: `Path escapes the project: ${path}` });
    }
  }
  expect(await files.read("inner")).toBe("hello\n");
  await files.remove("out/", { recursive: true });
  await sh("test ! -L out && test -f /etc/passwd");
});

test("writeMany keeps modes, and writes nothing if any entry is refused", async () => {
  await files.writeMany([{ path: "many/run", content: "1", mode: 0o755 }]);
  await files.writeMany({ "many/run": "2", "many/deep/new": "3" });
  expect(await sh("stat -c '%a %U' many/run many/deep many/deep/new")).toBe("755 user\n755 user\n644 user\n");
  for (const path of ["many", "many/run/x", "many/other/x", "many/./run", `fresh/${"n".repeat(256)}`, "a\0b"]) {
    await refused(files.writeMany({ "many/run": "lost", "many/other": "lost", [path]: "x" }), "invalid_argument");
  }
  await refused(files.writeMany({ "../x": "", big: Buffer.alloc(30_000_000) }), "path_escapes");
  expect(await sh("cat many/run; ls many")).toBe("2deep\nrun\n");
});

test("a listing comes in stable pages, without the hidden folders", async () => {
  await sh("mkdir -p paged/a paged/a-b paged/node_modules/p && cd paged && touch a/$(seq -s ' a/' 1000 1700) z");
  const first = await files.list("paged");
  expect(first.entries).toHaveLength(500);
  // The cursor outlives the entry that it names.
  await files.remove(first.entries.at(-1).path);
  const second = await files.list("paged", { cursor: first.cursor });
  const numbered = Array.from({ length: 701 }, (_, n) => `paged/a/${1000 + n}`);
  const paths = [...first.entries, ...second.entries].map(({ path }) => path);
  expect(paths).toEqual(["paged/a", ...numbered, "paged/a-b", "paged/z"]);
  expect(second.cursor).toBeNull();
  const { entries } = await files.list("paged", { recursive: false, hidden: true });
  expect(entries.map(({ type }) => type)).toEqual(["folder", "folder", "folder", "file"]);
  expect((await files.list()).entries.filter(({ path }) => path.startsWith(".git/"))).toEqual([]);
});

test("search finds text and patterns, masks secrets, and says when it stops short", async () => {
  await files.writeMany({
    "found/a.txt": `\ufeffone\r\nf(x) Two\r\ntoken=${secret}\r\n`,
    "found/node_modules/b.txt": "f(x)",
    "found/binary": "\0f(x)",
    "found/huge": "f(x)\n".repeat(300_000),
    "found/lots": "again\n".repeat(201),
    "found/runaway": `${"a".repeat(60)}!`,
  });
  const search = (query, options = {}) => files.search(query, { path: "found", ...options });
  expect(await search("f(x)")).toEqual({
    matches: [{ path: "found/a.txt", line: 2, column: 1, text: "f(x) Two" }],
    truncated: null,
    skipped: ["found/huge"],
  });
  expect((await search("^one$|two$", { regex: true, ignoreCase: true })).matches).toHaveLength(2);
  expect((await search("token=")).matches[0].text).toBe("token=[REDACTED]");
  expect((await search(secret.slice(0, 6))).matches).toEqual([]);
  expect(await files.readText("found/a.txt", { mask: true })).toMatchObject({ redacted: true });
  expect(await search("again")).toMatchObject({ truncated: "matches", matches: { length: 200 } });
  await refused(search("(", { regex: true }), "invalid_argument");

  const runaway = search("^(a+)+$", { regex: true });
  const meanwhile = task.exec("sleep 0.5; echo alive").then(({ stdout }) => stdout);
  expect(await Promise.race([runaway, meanwhile])).toBe("alive\n");
  expect(await runaway).toMatchObject({ truncated: "time" });
});

test("move and remove lose nothing unasked", async () => {
  await files.writeMany({ "mv/a": "a", "mv/b": "b" });
  await refused(files.move("mv/a", "mv/b"), "already_exists");
  await refused(files.move("mv/a", "lib", { overwrite: true }), "already_exists");
  await refused(files.move("mv", "mv/inner"), "invalid_argument");
  await files.move("mv/a", "mv/b", { overwrite: true });
  await files.move("lib", "mv/to/lib");
  expect(await sh("test ! -e lib && cat mv/b mv/to/lib/deep/base.txt")).toBe("afrom the base\n");
  await refused(files.remove("mv"), "invalid_argument");
  await refused(files.remove(".", { recursive: true }), "invalid_argument");
  await files.remove("mv", { recursive: true });
  await refused(files.remove("mv"), "not_found");
});

test("watch reports changes, never half an upload, and ends with its signal", async () => {
  await files.write("seen/old", "1");
  const stop = new AbortController();
  const seen = [];
  let isReady = false;
  const loop = (async () => {
    const options = { signal: stop.signal, onReady: () => (isReady = true) };
    for await (const { event, path } of files.watch("seen", options)) seen.push(`${event} ${path}`);
  })();
  const sees = async (...changes) => {
    await eventually(() => changes.every((change) => seen.includes(change)), 10_000);
    return seen.splice(0);
  };
  await eventually(() => isReady);

  async function* cutOff() {
    yield Buffer.alloc(2_000_000);
    throw new Error("cut");
  }
  await expect(files.write("seen/half", cutOff())).rejects.toThrow();
  await files.writeMany({ "seen/old": "2", "seen/new/deep/x": "", "seen/node_modules/p": "" });
  expect((await sees("changed seen/old", "created seen/new/deep/x")).join()).not.toMatch(/half|node_modules/);
  await sh("mv seen/new seen/moved");
  await sees("removed seen/new/deep/x", "created seen/moved/deep/x");
  await sh("echo more >> seen/moved/deep/x");
  await sees("changed seen/moved/deep/x");
  stop.abort();
  await loop;
});

describe("cp", () => {
  const describeTree =
    "find . -printf '%y %m %p %l\\0' | LC_ALL=C sort -z | sha256sum; " +
    "find . -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum";
  const onHost = (cwd, command) => execFileSync("sh", ["-c", command], { cwd, encoding: "utf8" });

  test("a folder goes in and comes out with its bytes, modes, links and odd names", async () => {
    const names = ["é 日本", "new\nline", "'quote\"", "-dash", "deep/er/file"];
    const source = folderWith(Object.fromEntries(names.map((name) => [name, randomBytes(300_000)])));
    writeFileSync(Buffer.from(`${source.root}/bad\xff`, "latin1"), "");
    symlinkSync(Buffer.from("no\xfewhere", "latin1"), source.at("dangling"));
    onHost(
      source.root,
      "ln -s /etc out; ln -s deep folder; mkdir -m 700 empty; chmod 755 ./-dash; chmod 400 deep/er/*",
    );
    const expected = onHost(source.root, describeTree);
    onHost(source.root, "mkfifo pipe");

    expect(await cp(source.root, ":copy")).toMatchObject({ path: "copy", files: 9, skipped: ["pipe"] });
    expect(await sh(`cd copy; ${describeTree}`)).toBe(expected);
    const back = folderWith();
    await cp(`${task.name}:copy`, back.root);
    expect(onHost(back.at("copy"), describeTree)).toBe(expected);
    expect(readdirSync(back.root)).toEqual(["copy"]);
  });

  test("an existing folder is copied into, and merged with", async () => {
    const { root, at } = folderWith({ "in/a": "a", "out/kept": "kept", "out/a": "old" });
    await files.write("rules/b", "b");
    expect((await files.upload(at("in"), "rules")).path).toBe("rules/in");
    await files.upload(`${at("in")}/.`, "rules");
    await refused(files.upload(at("in"), "rules/b"), "already_exists");
    await refused(files.upload(at("in/a"), "absent/"), "not_found");
    await refused(files.upload(at("absent"), "rules"), "not_found");
    await files.download("rules/.", at("out"));
    expect(onHost(root, "cat out/a out/b out/in/a out/kept")).toBe("abakept");
    await refused(files.download("absent", root), "not_found");
    expect((await home.failure(["cp", "a", "b"])).code).toBe("invalid_argument");
  });

  test("a download follows no link that an earlier one left, and brings no .git", async () => {
    const { root, at } = folderWith({ "outside/file": "mine" });
    await sh(`mkdir -p trap/.git && ln -s ${at("outside")} trap/folder && ln -s ${at("outside/file")} trap/file`);
    expect((await files.download("trap", root)).skipped).toEqual([".git"]);
    await sh("cd trap && rm file folder && echo theirs > file && mkdir folder && cp file folder");
    await refused(files.download("trap", root), "already_exists");
    await refused(files.download("trap/file", at("trap/folder")), "invalid_argument");
    await files.download("trap/file", at("trap"));
    expect(onHost(root, "cat outside/file trap/file; ls -A trap")).toBe("minetheirs\nfile\nfolder\n");
  });

  test("a download that is cut off leaves the old file", async () => {
    const { root, at } = folderWith({ big: "old" });
    await sh("truncate -s 2G big");
    const download = files.download("big", at("big")).catch((error) => error);
    await eventually(() => readdirSync(root).some((name) => existsSync(join(root, name, "copy"))));
    await sh("truncate -s 0 big");
    expect(await download).toMatchObject({ code: "source_changed" });
    expect(readdirSync(root)).toEqual(["big"]);
    expect(readFileSync(at("big"), "utf8")).toBe("old");
  });
});

test("reads leave a stopped task stopped, and a write wakes it", async () => {
  await task.stop();
  expect((await files.search("hello", { path: "README.md" })).matches).toHaveLength(1);
  expect((await files.list()).entries).not.toEqual([]);
  expect((await task.status()).state).toBe("stopped");
  await files.writeMany({ woken: "" });
  expect((await task.status()).state).toBe("running");
});

test("a watch throws when its task is stopped, and one on a stopped task sees the write that wakes it", async () => {
  let stopped;
  await refused(files.watch(".", { onReady: () => (stopped = task.stop()) }).next(), "sandbox_unreachable");
  await stopped;
  let written;
  for await (const change of files.watch(".", { onReady: () => (written = files.write("waking", "")) })) {
    expect(change).toEqual({ event: "created", path: "waking", type: "file" });
    break;
  }
  await written;
});

test("a batch can be sent as JSON", async () => {
  const batch = [{ path: "json/a", content: "/wA=", encoding: "base64", mode: "700" }];
  const options = {
    socketPath: join(home.path, "daemon.sock"),
    method: "POST",
    path: `/v1/projects/${task.project}/tasks/${task.name}/files`,
    headers: { "content-type": "application/json" },
  };
  const [response] = await once(request(options).end(JSON.stringify({ files: batch })), "response");
  expect(response.resume().statusCode).toBe(200);
  expect(await sh("stat -c %a json/a; od -An -tx1 json/a")).toBe("700\n ff 00\n");
});
