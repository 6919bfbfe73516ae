// across-reboot.mjs before|after
// Works on a native task and a Compose task with the `basefork` on PATH, and leaves them running; or looks at what has
// become of them, and removes them. The last line is what it saw, as JSON. It needs a static BusyBox beside it, and no network.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";

const projects = {
  native: {
    beside: "demo-server.cjs",
    files: {
      ".basefork/sandbox.toml": `version = 1
start = "node demo-server.cjs"
setup = [{ id = "data", command = "mkdir data && echo seeded >data/rows" }]
preview = [{ name = "web", port = 3000 }]`,
      ".gitignore": "data",
    },
    page: "page.txt",
    inData: ["--", "sh", "-c"],
  },
  compose: {
    beside: "busybox",
    files: {
      ".basefork/sandbox.toml": `version = 1
runtime = "docker-compose"
setup = [{ id = "data", container = "web", command = "echo seeded >data/rows" }]
preview = [{ name = "web" }]`,
      Dockerfile: 'FROM scratch\nCOPY busybox /bin/\nRUN ["/bin/busybox", "--install", "-s", "/bin"]',
      ".dockerignore": "site",
      "compose.yaml": `services:
  web:
    build: .
    command: httpd -f -p 3000 -h /site
    ports: ["3000:3000"]
    volumes: ["./site:/site", "data:/data"]
volumes:
  data:`,
    },
    page: "site/index.html",
    inData: ["--service", "web", "--", "sh", "-c"],
  },
};

async function fetchPage(address) {
  const { host, port } = new URL(address);
  const [response] = await once(get({ host: "127.0.0.1", port, headers: { host } }), "response");
  return text(response);
}

function open(name) {
  const cwd = join(homedir(), name);
  const run = async (program, ...args) => {
    const pending = promisify(execFile)(program, args, { cwd });
    pending.child.stdin.end();
    const { stdout } = await pending;
    console.error(`${Math.round(process.uptime())} s: ${name}: ${args.join(" ")}`);
    return stdout;
  };
  const basefork = async (...args) => JSON.parse(await run("basefork", "--json", ...args));
  const inData = (script) => run("basefork", "exec", "work", ...projects[name].inData, script);
  const setPage = (words) =>
    run("basefork", "exec", "work", "--", "sh", "-c", `printf ${words} >${projects[name].page}`);
  const look = async ({ url, portUrl }) => ({
    pages: [await fetchPage(url), await fetchPage(portUrl)],
    rows: await inData("cat data/rows"),
  });
  return { cwd, run, basefork, inData, setPage, look };
}

async function before(name) {
  const { cwd, run, basefork, inData, setPage, look } = open(name);
  const { beside, files, page } = projects[name];
  for (const [path, content] of Object.entries({ ...files, [page]: "original" })) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content);
  }
  copyFileSync(new URL(beside, import.meta.url), join(cwd, beside));
  await run("git", "init", "-q");
  const { previews } = await basefork("up", "work");
  await setPage("saved");
  await inData("echo saved >>data/rows");
  await basefork("checkpoint", "work", "saved");
  await setPage("latest");
  await inData("echo latest >>data/rows");
  const { url, portUrl } = previews[0];
  return {
    addresses: { url, portUrl },
    latest: await look(previews[0]),
    state: (await basefork("status", "work")).state,
  };
}

async function after(name) {
  const { basefork, look } = open(name);
  const { state, previews } = await basefork("status", "work");
  const { url, portUrl } = previews[0];
  // Only the request starts the task.
  const latest = await look(previews[0]);
  await basefork("restore", "work", "saved");
  const saved = await look(previews[0]);
  await basefork("project", "rm", "--force");
  return { addresses: { url, portUrl }, state, latest, saved };
}

const seen = { boot: readFileSync("/proc/sys/kernel/random/boot_id", "utf8"), uid: process.getuid() };
for (const name of Object.keys(projects)) seen[name] = await { before, after }[process.argv[2]](name);
console.log(JSON.stringify(seen));
