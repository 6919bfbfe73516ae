import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parse, stringify } from "smol-toml";
import { expect } from "vitest";
import { readSettings } from "../../src/daemon/settings.ts";
import { eventually } from "../support/home.ts";
import { tlsProxy } from "../support/nginx.ts";
import { profilePath } from "../support/project.ts";

const configPath = ".basefork/config.toml";

/** What a module may use without declaring it. Each needs the first. */
const givens = {
  basefork: 'const basefork = await (await import("basefork")).Basefork.connect();',
  task: 'const task = await basefork.get("fix-login");',
  app: 'const app = await basefork.get("bakery");',
};

async function runModule(desk, { language, text }) {
  const isFree = (name) => new RegExp(`\\b${name}\\.\\w+[.(]`).test(text) && !text.includes(`const ${name} `);
  const free = Object.keys(givens).filter(isFree);
  const names = new Set(free.length > 0 ? ["basefork", ...free] : []);
  const file = `example.m${language}`;
  await desk.write({ [file]: [...[...names].map((name) => givens[name]), text].join("\n") });
  const compiler = language === "ts" ? `--import '${import.meta.resolve("tsx")}'` : "";
  await desk.run(`node --experimental-websocket ${compiler} ~/${file}`);
}

const withoutFigures = (line) =>
  line
    .replace(/\d+(\.\d+)?( ([KMG]iB|B|ms|s|min|h)\b)?/g, "0")
    .replace(/\s+/g, " ")
    .trim();

/** How each kind of block is run on a desk, whose project is `~/shop`. docs/contributing.md describes them. */
export const runners = {
  async sh(desk, { text }) {
    for (const [index, part] of text.split(/^(.*#.*until Ctrl-C.*)$/m).entries()) {
      if (index % 2) await desk.interrupt(part);
      // `set -e` alone overlooks the failure of `a` in `a && b`.
      else if (part.trim()) await desk.run(`trap '(($? == 0)) || exit 1' DEBUG\n${part}`);
    }
  },

  async console(desk, { text }) {
    expect(text).toMatch(/^\$ /);
    for (const entry of text.split(/^\$ /m).slice(1)) {
      const [command, ...shown] = entry.trim().split("\n");
      // What is shown may be a failure, or the outcome of work that is still under way.
      const shows = async () => {
        const printed = (await desk.run(`${command} || true`)).split("\n").map(withoutFigures);
        expect(printed).toEqual(expect.arrayContaining(shown.map(withoutFigures)));
        return true;
      };
      await (shown.length > 0 ? eventually(shows, 60_000) : desk.run(command));
    }
  },

  js: runModule,
  ts: runModule,

  async toml(desk, { text }, { hasTask }) {
    const path = { [`# ${profilePath}`]: `shop/${profilePath}`, [`# ~/${configPath}`]: configPath }[
      text.split("\n")[0]
    ];
    if (!path) throw new Error(`Its first line must be "# ${profilePath}" or "# ~/${configPath}".`);
    const table = parse(text);
    const isWhole = "version" in table || !existsSync(join(desk.home, path));
    const earlier = () => parse(readFileSync(join(desk.home, path), "utf8"));
    await desk.write({ [path]: isWhole ? text : stringify({ ...earlier(), ...table }) });
    if (path === configPath) {
      expect(readSettings(join(desk.home, ".basefork")).warnings).toEqual([]);
      await desk.run("basefork daemon stop");
    } else {
      const { warnings } = JSON.parse(await desk.run("basefork plan --json"));
      // That one is about the grant, which comes after the profile.
      expect(warnings.filter(({ code }) => code !== "secrets_withheld")).toEqual([]);
    }
    if (hasTask) await desk.run("basefork up");
  },

  async ini(desk, { text }) {
    const [, path] = /^# ~\/(\S+\.service)\n/.exec(text);
    await desk.write({ [path]: text.replace("/usr/local/bin/", `${desk.home}/bin/`) });
    // A key that it doesn't know is only a warning.
    expect(await desk.run(`XDG_RUNTIME_DIR=~ systemd-analyze --user --man=no verify ~/${path}`)).toBe("");
  },

  async nginx(desk, { text }) {
    const proxy = await tlsProxy({ site: text, listen: 443, daemonPort: 4099, wrap: desk.wrap });
    desk.cleanUps.push(proxy.close);
    await desk.write({ hosts: "127.0.0.1 localhost basefork.example.com\n" });
    // The desk has mounts of its own.
    await desk.run(`mount --bind ~/hosts /etc/hosts; export NODE_EXTRA_CA_CERTS='${proxy.certificate}'`);
  },
};
