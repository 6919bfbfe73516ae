import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { closedNetwork } from "../support/closed-network.ts";
import { demoFiles, demoProfile } from "../support/demo-project.ts";
import { cliPath, eventually } from "../support/home.ts";
import { tlsProxy } from "../support/nginx.ts";
import { normalUser } from "../support/normal-user.ts";

// The closed network plays the server. Its only link leads to a second namespace, the laptop, whose checkout is on a
// filesystem that the server can't see. Nor can the laptop see the server's home.
const server = "198.51.100.2";
const desk = realpathSync(mkdtempSync(join(tmpdir(), "basefork-desk-")));
const topology = (pid) => `set -e
ip link add out type veth peer name in netns ${pid}
ip address add ${server}/30 dev out
ip link set out up
nsenter --target=${pid} --net sh -c 'ip link set lo up; ip address add 198.51.100.1/30 dev in; ip link set in up'`;

let network;
let user;
let laptop;
let laptopPid;
let proxy;
let env;

async function onServer(...args) {
  const command = user.wrap(["node", `${user.checkout}/dist/cli.cjs`, "--json", ...args]);
  return JSON.parse((await network.run(command, { stdin: "ignore" })).stdout);
}

/** Runs a shell script on the laptop, in the clone `shop`. */
function start(script, options = {}) {
  const prelude = `basefork() { '${process.execPath}' '${cliPath}' "$@"; }; set -e; cd ${desk}/shop`;
  const enter = ["nsenter", `--target=${laptopPid}`, "--net", "--mount", "bash", "-c", `${prelude}\n${script}`];
  return network.run(enter, {
    ...("input" in options ? {} : { stdin: "ignore" }),
    ...options,
    env: { ...env, ...options.env },
  });
}
const sh = async (script, options = {}) => (await start(script, options)).stdout;
const json = async (script, options = {}) => JSON.parse(await sh(`${script} --json`, { reject: false, ...options }));

beforeAll(async () => {
  [network, user] = await Promise.all([closedNetwork(), normalUser()]);
  const settings = `listen = "0.0.0.0"\nport = 4099\npublic_url = "https://basefork.example.com"\n[spares]\nmost = 0\n`;
  await user.run(["sh", "-c", "mkdir -m 700 .basefork; cat > .basefork/config.toml"], { input: settings });
  const own = `set -e; mount -t tmpfs tmpfs ${desk}; mount -t tmpfs tmpfs ${user.home}; mkdir ${desk}/shop
    echo ${server} basefork.example.com > ${desk}/hosts; mount --bind ${desk}/hosts /etc/hosts; echo $$; exec cat`;
  laptop = network.run(["unshare", "--net", "--mount", "sh", "-c", own]);
  laptopPid = Number(String((await Promise.race([once(laptop.stdout, "data"), laptop]))[0]));
  await network.run(["sh", "-c", topology(laptopPid)]);
  proxy = await tlsProxy({ listen: 443, daemonPort: 4099, wrap: network.wrap });
  const { token } = await onServer("token", "create", "--label", "owner=ada");
  env = {
    BASEFORK_URL: "https://basefork.example.com",
    BASEFORK_TOKEN: token,
    BASEFORK_HOME: `${desk}/home`,
    NODE_EXTRA_CA_CERTS: proxy.certificate,
    ...Object.fromEntries(
      ["AUTHOR", "COMMITTER"].flatMap((who) => [
        [`GIT_${who}_NAME`, "Ada"],
        [`GIT_${who}_EMAIL`, "a@b.c"],
      ]),
    ),
  };
  await sh(
    `git init -q -b main; git remote add origin git@example.com:ada/shop.git; mkdir .basefork huge
     echo "$profile" > .basefork/sandbox.toml; echo "$server" > server.cjs; printf hello > page.txt; echo old > old.txt
     echo .basefork > .gitignore; echo excluded-bytes > huge/data; ln -s /etc/passwd link; printf x > $'caf\\xe9'; chmod 755 server.cjs
     git add -A; git commit -qm First; echo TOKEN=withheld-bytes | tee keys.txt > .env`,
    {
      env: {
        profile: demoProfile.replace("\n", '\nexclude = ["huge/**"]\nsecrets.files = [".env", "keys.txt"]\n'),
        server: demoFiles["server.cjs"],
      },
    },
  );
});

afterAll(async () => {
  for (const { name } of await onServer("project", "ls")) await onServer("project", "rm", "--force", "--project", name);
  expect(readdirSync(join(user.home, ".basefork/uploads"))).toEqual([]);
  await onServer("daemon", "stop");
  laptop.stdin.end();
  await Promise.all([laptop, proxy.close()]);
  await Promise.all([network.close(), user.remove()]);
  rmSync(desk, { recursive: true });
});

test("up sends the checkout exactly, less what is excluded or withheld", async () => {
  const task = await json("basefork up");
  expect(task).toMatchObject({ name: "main", project: "shop", state: "running", labels: { owner: "ada" } });
  expect(task.previews[0].healthy).toBe(true);
  expect(await sh("basefork up 2>&1")).toContain('secrets.files: "keys.txt".');
  const look = "sh -c 'readlink link; stat -c %a server.cjs; cat caf*; echo; ls -d .env huge 2>/dev/null || true'";
  expect(await sh(`basefork exec -- ${look}`)).toBe("/etc/passwd\n755\nx");
  expect([readdirSync(desk), await sh(`ls ${desk}`)]).toEqual([[], "hosts\nshop"]);
  const uploads = join(user.home, ".basefork/uploads");
  const stored = readdirSync(uploads).flatMap((it) =>
    readdirSync(join(uploads, it)).map((name) => join(uploads, it, name)),
  );
  const everything = stored.map((path) => readFileSync(path, "latin1")).join("");
  expect(["hello", "excluded-bytes", "withheld-bytes"].map((text) => everything.includes(text))).toEqual([
    true,
    false,
    false,
  ]);
});

test("exec syncs first, and streams both ways through the proxy", async () => {
  expect(await sh("printf edited > page.txt; basefork exec -- cat page.txt")).toBe("edited");
  const input = randomBytes(3 << 20).toString("hex");
  const { stdout, exitCode } = await start("basefork exec -- sh -c 'echo first; cat; exit 3'", {
    input,
    reject: false,
  });
  expect([exitCode, stdout === `first\n${input}`]).toEqual([3, true]);
  expect((await json("rm old.txt; echo new > new.txt; basefork sync")).files).toEqual([
    { path: "new.txt", change: "added" },
    { path: "old.txt", change: "deleted" },
  ]);
});

test("pull commits on the client's own commit, a merge of it syncs, and --worktree writes the files", async () => {
  await sh("basefork exec -- sh -c 'printf \"from the task\" > page.txt'; echo later > new.txt");
  expect((await json("basefork diff")).patch).toMatch(/^-edited\n.*^\+from the task/ms);
  expect((await json("basefork rm")).error.code).toBe("unpulled_changes");
  expect(await json("basefork pull")).toMatchObject({ branch: "basefork/main", files: [{ path: "page.txt" }] });
  expect(
    (await sh("git log --format=%s basefork/main; git show basefork/main:{page.txt,new.txt,huge/data}")).split("\n"),
  ).toEqual([
    "Changes from task main",
    "Uncommitted changes that task main started from",
    "First",
    "from the tasknew",
    "excluded-bytes",
  ]);
  expect(await sh("git reset -q --hard basefork/main; printf merged > page.txt; basefork exec -- cat page.txt")).toBe(
    "merged",
  );

  await sh("basefork exec -- sh -c 'mkdir made; echo there > made/file; rm new.txt'; basefork pull --worktree");
  expect(await sh("cat made/file; test ! -e new.txt")).toBe("there");
  await sh("basefork exec -- sh -c 'echo theirs > made/file'; echo ours > made/file");
  for (const command of ["sync", "pull --worktree"])
    expect((await json(`basefork ${command}`)).error.code).toBe("conflict");
  await sh("basefork sync --force");
});

test("--watch follows edits, and forward carries TCP", async () => {
  const inBackground = (args) => start(`exec '${process.execPath}' '${cliPath}' ${args}`, { reject: false });
  const [watch, forward] = [inBackground("sync --watch"), inBackground("forward 3000:8000")];
  try {
    await Promise.all([watch, forward].map((running) => once(running.stderr, "data")));
    await sh("printf watched > page.txt");
    const request = "exec 3<>/dev/tcp/127.0.0.1/8000; printf 'GET / HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3";
    await eventually(async () => (await sh(request)).endsWith("watched"));
  } finally {
    for (const running of [watch, forward]) running.kill();
    await Promise.all([watch, forward]);
  }
});

test("another clone shares the project, and another owner's doesn't", async () => {
  await sh(
    "git add -A; git commit -qm Second; git clone -q . ../copy; git -C ../copy remote set-url origin https://example.com/ada/shop",
  );
  const inCopy = "cd ../copy; cp -r ../shop/.basefork .;";
  // This one goes straight to the daemon's own address.
  const direct = { env: { BASEFORK_URL: `http://${server}:4099` } };
  expect((await json(`${inCopy} basefork up`, direct)).error.code).toBe("source_mismatch");
  await sh("cd ../copy; git add -f .basefork; git commit -qm Profile; git tag v1; printf uncommitted > page.txt");
  expect(await json("cd ../copy; basefork up review --ref v1", direct)).toMatchObject({ project: "shop", ref: "v1" });
  expect(await sh("basefork exec review -- cat page.txt")).toBe("watched");

  const bob = { env: { BASEFORK_TOKEN: (await onServer("token", "create", "--label", "owner=bob")).token } };
  expect(await json("basefork ls", bob)).toEqual([]);
  expect(await json("basefork plan", bob)).toMatchObject({ project: "shop-2", base: { state: "none" } });
  await json("basefork provision", bob);
});

test("previews are private, and a client that is set up wrongly is told how", async () => {
  const { url, expiresAt } = await json("basefork open main");
  const { host, search } = new URL(url);
  const status = (query) =>
    sh(
      `exec 3<>/dev/tcp/${server}/4099; printf 'GET /${query} HTTP/1.0\\r\\nHost: ${host}\\r\\n\\r\\n' >&3; head -1 <&3 | cut -c10-12`,
    );
  expect([await status(""), await status(search), expiresAt]).toEqual(["401", "200", expect.any(String)]);

  const errorWith = async (wrong) => (await json("basefork ls", { env: wrong })).error;
  expect((await errorWith({ BASEFORK_TOKEN: "bf_wrong" })).code).toBe("unauthorized");
  expect((await errorWith({ BASEFORK_URL: "basefork.example.com" })).code).toBe("invalid_settings");
  expect(await errorWith({ NODE_EXTRA_CA_CERTS: "" })).toMatchObject({
    code: "daemon_unreachable",
    message: expect.stringContaining("certificate"),
  });
});
