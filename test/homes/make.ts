// Stores a home of the current format, for root and for a normal user. It needs root, and replaces no archive.
//   npm run build && node --import tsx test/homes/make.ts
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir, hostname, tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import { DatabaseSync } from "@photostructure/sqlite";
import { execa } from "execa";
import { migrations } from "../../src/store/migrations.ts";
import { homeSite, repository, secret, site, usageMonth } from "./stored-home.ts";

const profile = `version = 1
toolchain = "node"
start = "node server.cjs"
[[setup]]
id = "build"
command = "head -c 12 /dev/urandom | base64 > built.txt"
cache_key = "server.cjs"
[[preview]]
name = "web"
port = 3000
`;
const server = `require("node:http").createServer((_, it) => it.end(require("node:fs").readFileSync("page.txt"))).listen(3000);\n`;

const files = {
  "home/config.toml": "[spares]\nmost = 0\n\n[limits]\noutput_characters = 1234\n",
  "shop/.basefork/sandbox.toml": `${profile}[secrets]\nallow = ["API_KEY"]\nsets = ["staging"]\n`,
  "shop/.gitignore": "built.txt\n",
  "shop/server.cjs": server,
  "shop/page.txt": "as committed",
  "shop/old.txt": "to be deleted",
  "shop/run.sh": "echo ran\n",
  "shop/lib/a.txt": "in a folder to be replaced",
  "shop/notes/b.txt": "in a folder to be renamed",
  "starter/.basefork/sandbox.toml": profile,
  "starter/server.cjs": server,
  "starter/page.txt": "from the template",
};

/** What the daemon writes again, from the machine that it finds itself on. */
const leftOut = ["daemon.log", "state.db.reserve", "local/share", "local/toolchains"]
  .concat(["config.json", "fstab", "holder.sh", "rules.nft"].map((name) => `local/sandboxes/*/${name}`))
  .map((path) => `--exclude=home/${path}`);

async function change(task, command) {
  const { exitCode, stderr } = await task.exec(command);
  if (exitCode !== 0) throw new Error(stderr);
}

async function fill(place) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(place.at(path)), { recursive: true });
    writeFileSync(place.at(path), text);
  }
  await execa("chown", ["-R", `--reference=${place.at(".")}`, place.at(".")]);
  // Sandboxes get copies of these, which would be most of the archive.
  for (const name of ["mime.types", "protocols", "services"])
    await place.network.run(["mount", "--bind", "/dev/null", `/etc/${name}`], { reject: false });
  const commit = `git init --template= -b main && git config user.name Ada && git config user.email ada@example.org &&
    git add -A && git commit -m Start`;
  await place.run(["sh", "-c", commit], { cwd: repository });

  const basefork = await place.connect();
  await basefork.secrets.set("staging", { API_KEY: secret });
  await basefork.secrets.grant({ dir: repository });
  const task = await basefork.up({ dir: repository, name: "fix", labels: { team: "web" } });
  await change(task, "printf 'at the checkpoint' > page.txt");
  await task.checkpoint("good");
  writeFileSync(place.at("built.txt"), (await task.exec("cat built.txt")).stdout.trim());
  await change(
    task,
    `set -e; printf edited > page.txt; rm old.txt; ln -s page.txt link; chmod 750 run.sh
     rm -r lib; mkdir lib; printf new > lib/c.txt; mv notes docs; printf kept > ~/outside`,
  );
  await change(await task.fork("idea"), "printf forked > page.txt");

  await basefork.templates.add("starter", `${site}/starter`);
  await change(await basefork.create({ name: "notes", template: "starter" }), "printf 'my app' > page.txt");
  writeFileSync(
    place.at("token"),
    (await basefork.tokens.create({ name: "ci", project: "notes", expiresInMs: null })).token,
  );
  await place.stop();
  await execa("chown", [`--reference=${place.at(".")}`, place.at("token"), place.at("built.txt")]);

  const database = new DatabaseSync(place.at("home/state.db"));
  database.exec(
    `UPDATE usageAccounts SET month = '${usageMonth}'; UPDATE usageDays SET day = '${usageMonth}-01'; VACUUM`,
  );
  database.close();
}

const registry = new URL((await execa("npm", ["config", "get", "registry"])).stdout).hostname;
const ofThisMachine = [
  registry,
  `${tmpdir()}/basefork`,
  `${homedir()}/.`,
  resolve(import.meta.dirname, "../.."),
  `@${hostname()}`,
];

for (const owner of ["root", "user"]) {
  // The user who opens it has other subordinate ids, as on another machine.
  await using place = await homeSite(owner, "home", { firstId: 1_400_000_000 });
  await fill(place);
  const { stdout } = await place.tar(["-c", ...leftOut, "home", "shop", "token", "built.txt"], {
    encoding: "buffer",
    stripFinalNewline: false,
  });
  const archive = Buffer.from(stdout);
  const found = ofThisMachine.filter((text) => archive.includes(text));
  if (found.length > 0) throw new Error(`The archive would hold ${found.join(", ")}.`);
  const file = join(import.meta.dirname, `format-${migrations.length}-${owner}.tar.gz`);
  writeFileSync(file, gzipSync(archive, { level: 9 }), { flag: "wx" });
}
