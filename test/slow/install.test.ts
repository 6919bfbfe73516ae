import { cpSync, existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { demoFiles, demoProfile } from "../support/demo-project.ts";
import { get } from "../support/home.ts";
import { normalUser } from "../support/normal-user.ts";

const checkout = join(import.meta.dirname, "../..");
const timeout = 1_200_000;
const commit =
  "git init -q -b main && git add -A && git -c user.name=Test -c user.email=test@example.org commit -qm Start";

let user;
let tarball;
const at = (...path) => join(user.home, ...path);

/** A folder of the user's with these files. */
async function folder(name, files, mode = 0o644) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(at(name, path)), { recursive: true });
    writeFileSync(at(name, path), text, { mode });
  }
  await user.own(at(name));
  return at(name);
}

beforeAll(async () => {
  user = await normalUser();
  const compilers = ["cc", "c++", "gcc", "g++", "make", "python", "python3"];
  await folder("no-compiler", Object.fromEntries(compilers.map((name) => [name, "#!/bin/sh\nexit 127\n"])), 0o755);
  // The checkout as it stands, with nothing installed or built.
  const { stdout } = await execa("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], {
    cwd: checkout,
  });
  for (const path of stdout.split("\0")) {
    if (path && existsSync(join(checkout, path))) cpSync(join(checkout, path), at("source", path));
  }
  await user.own(at("source"));
  await user.run(["sh", "-c", commit], { cwd: at("source") });
  const packed = await user.run(["npm", "pack", "--pack-destination", user.home], { cwd: at("source") });
  tarball = at(packed.stdout.split("\n").at(-1));
}, timeout);
afterAll(() => user.remove());

test("the tarball holds the product and its libraries' licences, and needs no other package", async () => {
  const paths = (await execa("tar", ["-tf", tarball])).stdout.replaceAll(/^package\//gm, "").split("\n");
  const tops = new Set(paths.map((path) => path.split("/")[0]));
  expect([...tops].sort()).toEqual(["README.md", "deploy", "dist", "package.json", "schema", "templates"]);
  expect(paths.filter((path) => /\.(map|log|tgz)$|\.test\.|node_modules|(?<!\.d)\.ts$/.test(path))).toEqual([]);
  expect(statSync(tarball).size).toBeLessThan(12e6);
  const text = async (path) => (await execa("tar", ["-xOf", tarball, `package/${path}`])).stdout;
  expect(JSON.parse(await text("package.json")).dependencies).toBeUndefined();
  const notices = await text("dist/licenses");
  for (const name of ["hono", "commander", "@photostructure/sqlite", "Christopher Jeffrey"])
    expect(notices).toContain(name);
  expect(await text("dist/dashboard/licenses.md")).toContain("SIL OPEN FONT LICENSE");
});

describe.each(["20.20", "22", "24"])("on Node %s", (version) => {
  beforeAll(async () => {
    await execa("micromamba", [
      "create",
      "-qy",
      "-c",
      "conda-forge",
      "--always-copy",
      "-p",
      at(version),
      `nodejs=${version}`,
    ]);
    await user.own(at(version));
  }, timeout);

  test.each([
    ["tarball", "locally"],
    ["tarball", "globally"],
    ["Git URL", "locally"],
    ["Git URL", "globally"],
  ])("the main job runs from a %s, installed %s", { timeout }, async (origin, place) => {
    const name = `${origin} ${place} ${version}`.replaceAll(" ", "-");
    const top = await folder(name, { "package.json": "{}" });
    const cwd = await folder(`${name}/shop`, { ...demoFiles, ".basefork/sandbox.toml": demoProfile });
    const bin = join(top, place === "globally" ? "bin" : "node_modules/.bin");
    const env = {
      PATH: `${bin}:${at("no-compiler")}:${at(version, "bin")}:/usr/bin:/bin`,
      BASEFORK_HOME: join(top, "home"),
      BASEFORK_PORT: "0",
    };
    const source = origin === "tarball" ? tarball : `git+file://${at("source")}`;
    const flags = place === "globally" ? ["--global", "--prefix", top] : [];
    await user.run(["npm", "install", "--prefer-offline", ...flags, source], { cwd: top, env });

    let said = "";
    const run = async (command, options = {}) => {
      const { stdout, stderr } = await user.run(command, { cwd, env, stdin: "ignore", ...options });
      said += stderr;
      return stdout;
    };
    const json = async (...args) => JSON.parse(await run(["basefork", "--json", ...args]));
    onTestFinished(async () => {
      for (const { name } of await json("project", "ls")) await json("project", "rm", "--force", name);
      await json("daemon", "stop");
    }, timeout);

    await run(["sh", "-c", commit]);
    const [preview] = (await json("up")).previews;
    expect(await get(preview.url)).toMatchObject({ status: 200, text: "hello" });
    expect(await run(["basefork", "exec", "--", "node", "--version"])).toMatch(`v${version}.`);
    const onTerminal = ["script", "-qec", "basefork shell -- tty", "/dev/null"];
    expect(await run(onTerminal, { stdin: "pipe" })).toMatch(/^\/dev\/pts\/\d+\s*$/m);

    const { url } = await json("daemon", "status");
    const assets = (await get(`${url}/ui/`)).text.match(/\/ui\/assets\/[^"]+\.(js|css)/g);
    expect(assets.length).toBeGreaterThan(1);
    for (const asset of assets) expect((await get(url + asset)).headers["content-type"]).toMatch(/javascript|css/);

    const [command, ...args] = user.wrap(["basefork", "mcp"], { cwd, env });
    const transport = new StdioClientTransport({ command, args, stderr: "pipe" });
    transport.stderr.on("data", (chunk) => (said += chunk));
    const client = new Client({ name: "test", version: "1.0.0" });
    await client.connect(transport);
    const call = { name: "run_command", arguments: { task: "main", command: "cat page.txt" } };
    const { content } = await client.callTool(call).finally(() => client.close());
    expect(content[0].text).toContain("stdout:\nhello");

    if (place === "locally") {
      const list = ".Basefork.connect().then((it) => it.list()).then(([task]) => console.log(task.name))";
      expect(await run(["node", "-e", `require("basefork")${list}`])).toBe("main");
      expect(await run(["node", "--input-type=module", "-e", `(await import("basefork"))${list}`])).toBe("main");
    } else if (origin === "tarball" && version === "24") {
      expect((await get((await json("new", "hello")).previews[0].url)).text).toContain("/_next/");
    }
    expect(said + readFileSync(join(env.BASEFORK_HOME, "daemon.log"), "utf8")).not.toMatch(/warning|\(node:\d+\)/i);
  });
});
