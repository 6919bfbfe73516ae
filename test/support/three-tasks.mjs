// three-tasks.mjs CLI [limits]
// Runs three tasks of one project through the CLI, and prints as JSON what each can see. It needs only Node and Git,
// and must run in a network with no route out. With `limits`, one task also runs into its limits, and a second line
// has what it was told.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const withLimits = process.argv[3] === "limits";
const resources = withLimits ? 'resources = { cpus = 1.5, memory = "200MiB", processes = 120 }' : "";
const cwd = join(homedir(), "shop");
const hostFile = join(homedir(), "private.txt");
const env = { ...process.env, BASEFORK_HOME: join(homedir(), ".basefork"), BASEFORK_PORT: "0", HOST_ONLY: "hunter22" };
async function run(program, ...args) {
  const pending = promisify(execFile)(program, args, { cwd, env });
  pending.child.stdin.end();
  const { stdout } = await pending;
  console.error(`${Math.round(process.uptime())} s: ${args.slice(1, 4).join(" ")}`);
  return stdout;
}
const basefork = async (...args) => JSON.parse(await run(process.execPath, process.argv[2], "--json", ...args));

mkdirSync(join(cwd, ".basefork"), { recursive: true });
writeFileSync(hostFile, "private");
copyFileSync(new URL("demo-server.cjs", import.meta.url), join(cwd, "server.cjs"));
writeFileSync(join(cwd, "page.txt"), "hello");
writeFileSync(
  join(cwd, ".basefork/sandbox.toml"),
  `version = 1\nstart = "node server.cjs"\n${resources}\n[[preview]]\nname = "web"\nport = 3000\n`,
);
writeFileSync(
  join(cwd, "look.cjs"),
  `const fs = require("fs"), [hostFile, ...addresses] = process.argv.slice(2);
  const ofProcesses = (file) => fs.readdirSync("/proc").filter(Number).map((pid) => {
    try { return fs.readFileSync("/proc/" + pid + "/" + file, "utf8"); } catch { return ""; }
  }).join("\\n");
  const answers = (address) => new Promise((done) => {
    const [host, port] = address.split(":");
    require("net").connect({ host, port, timeout: 60000 }, () => done([address])).on("error", () => done([])).on("timeout", () => done([]));
  });
  Promise.all(addresses.map(answers)).then((reached) => {
    console.log(JSON.stringify({
      files: ["/workspace", "/tmp"].flatMap((folder) => fs.readdirSync(folder)).filter((name) => name.startsWith("mark-")),
      ownPorts: ofProcesses("cmdline").match(/(?<=server.cjs\\0)500\\d/g),
      reached: reached.flat(),
      hostProcesses: /three-tasks|daemon\\.js/.test(ofProcesses("cmdline")),
      hostHome: fs.existsSync(hostFile),
      hostEnvironment: ofProcesses("environ").includes("hunter22"),
    }));
    process.exit();
  });`,
);
await run("git", "init", "-q");

const onHost = createServer((_, response) => response.end()).listen(5999, "127.0.0.1");
await once(onHost, "listening");
const names = ["a", "b", "c"];
const each = (work) => Promise.all(names.map(work));
const exec = (name, ...command) => run(process.execPath, process.argv[2], "exec", name, "--", ...command);
try {
  const tasks = await each((name) => basefork("up", name));
  const mark = `printf $0 >page.txt; touch mark-$0 /tmp/mark-$0; node server.cjs $1 0.0.0.0 >/tmp/log 2>&1 &
    until grep -qs listening /tmp/log; do sleep 0.1; done`;
  await each((name, index) => exec(name, "sh", "-c", mark, name, `500${index}`));
  const seen = await each(async (name, index) => {
    const { portUrl } = tasks[index].previews[0];
    // 10.0.2.2 is slirp4netns's name for the host's loopback.
    const ports = [5000, 5001, 5002, 5999, new URL(portUrl).port];
    const addresses = [...ports.map((port) => `127.0.0.1:${port}`), "10.0.2.2:5999"];
    const view = JSON.parse(await exec(name, "node", "look.cjs", hostFile, ...addresses));
    return { page: await (await fetch(portUrl.replace("localhost", "127.0.0.1"))).text(), ...view };
  });
  console.log(JSON.stringify(seen));
  if (withLimits) {
    const greed = "cat /sys/fs/cgroup/cpu.max; head -c 300M /dev/zero | tail; for i in $(seq 130); do sleep 60 & done";
    const { stdout, stderr } = await exec("a", "sh", "-c", greed).catch((failure) => failure);
    const neighbour = await fetch(tasks[1].previews[0].portUrl.replace("localhost", "127.0.0.1"));
    console.log(JSON.stringify({ cpu: stdout, told: stderr, neighbour: await neighbour.text() }));
  }
} finally {
  onHost.close();
  await Promise.all((await basefork("ls")).map(({ name }) => basefork("rm", "--force", name)));
  await basefork("daemon", "stop");
}
