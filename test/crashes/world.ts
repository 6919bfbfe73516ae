import { execFileSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { EnclosedHome } from "../support/enclosed-home.ts";
import { repositoryAt } from "../support/git-folder.ts";
import { perform } from "./client.mjs";

/** The server reads the source once, so its page shows whether it was restarted. */
const server = `const page = require("node:fs").readFileSync("source-1");
require("node:http").createServer((_, response) => response.end(page)).listen(3000);`;

const profile = (spares) => `version = 1
toolchain = "node"
start = "exec node server.cjs"
[[setup]]
id = "build"
command = "cp lock ~/built"
cache_key = "lock"
[[preview]]
name = "web"
port = 3000
[pool]
spares = ${spares}`;

/**
 * A tiny project, a home on a small disk of its own, and the model of what they must hold. A task's model is its
 * `state`, its `checkpoints`, and three texts as `files`: `source` comes from the host, `work` is written to its workspace,
 * and `data` lies outside that. No text is used twice.
 */
export class World {
  tasks = {};
  source = "first";
  #count = 0;

  constructor(folder, random) {
    this.folder = folder;
    this.random = random;
    this.disk = join(folder, "disk");
    mkdirSync(this.disk);
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=96m", "tmpfs", this.disk]);
    this.home = new EnclosedHome(join(this.disk, "home"));
    this.project = repositoryAt(join(folder, "app"), {
      ".basefork/sandbox.toml": profile(0),
      "server.cjs": server,
      lock: "first",
      ...pair("source", this.source),
    });
    this.dir = this.project.root;
  }

  pick(items) {
    return items[Math.floor(this.random() * items.length)];
  }

  unique(stem) {
    return `${stem}-${++this.#count}`;
  }

  editSource() {
    this.source = this.unique("source");
    this.project.write(pair("source", this.source));
  }

  editLock() {
    this.project.write({ lock: this.unique("lock") });
  }

  askForSpares(count) {
    this.project.write({ ".basefork/sandbox.toml": profile(count) });
  }

  /** The files of a task that was just forked from its base. */
  get freshFiles() {
    return { source: this.source, work: "", data: "" };
  }

  perform(call) {
    return perform(this.home.basefork, { dir: this.dir, ...call });
  }
}

/** Two files that must always change together. */
export const pair = (stem, text) => ({ [`${stem}-1`]: text, [`nested/${stem}-2`]: text });
