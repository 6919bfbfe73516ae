import * as fs from "node:fs";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { onTestFinished } from "vitest";
import { asNamespaceRoot, closedNetwork } from "../support/closed-network.ts";
import { sdk } from "../support/home.ts";
import { normalUser } from "../support/normal-user.ts";
import { checkout } from "./markdown.ts";

/**
 * A reader's machine, until the test ends: a home folder with Basefork installed, and a shell whose folder and exported
 * variables last from one script to the next. It has a network of its own that leads nowhere, so the default ports are
 * free. An `online` one has the host's instead, to install packages. With `asUser`, the reader isn't root.
 */
export async function openDesk({ online = false, asUser = false, env = {} } = {}) {
  const user = asUser ? await normalUser() : undefined;
  const home = user?.home ?? fs.realpathSync(fs.mkdtempSync(join(tmpdir(), "basefork-desk-")));
  const installed = user?.checkout ?? checkout;
  const network = online ? undefined : await closedNetwork();
  const wrap = network?.wrap ?? ((command) => command);
  const inherited = Object.entries(process.env).filter(([name]) => !/^(BASEFORK|DAYTONA|DOCKER|XDG)_/.test(name));
  const variables = {
    ...Object.fromEntries(inherited),
    HOME: home,
    PATH: `${home}/bin:${user ? `${home}/.node/bin:` : ""}${process.env.PATH}`,
    BROWSER: "true",
    DOCKER_HOST: `unix://${home}/no-engine`,
    KUBECONFIG: `${home}/no-cluster`,
    NODE_ENV: undefined,
    ...(online && { BASEFORK_PORT: "0", npm_config_userconfig: join(homedir(), ".npmrc") }),
    ...env,
  };
  const bash = (script) => {
    const command = ["bash", "-e", "-o", "pipefail", "-c", script];
    const [program, ...args] = wrap(user?.wrap(command, { env: variables }) ?? command);
    return execa(program, args, { env: variables, extendEnv: false, stdin: "ignore", all: true });
  };
  const inSession = (script) => bash(`source ~/.session\n${script}`);

  const desk = {
    home,
    wrap,
    /** What its scripts have printed. */
    transcript: "",
    /** Run before it closes, last first. */
    cleanUps: [],

    /** Writes files under the home folder. */
    async write(files, options = {}) {
      for (const [path, text] of Object.entries(files)) {
        fs.mkdirSync(dirname(join(home, path)), { recursive: true, mode: 0o700 });
        fs.writeFileSync(join(home, path), text, options);
      }
      const tops = new Set(Object.keys(files).map((path) => join(home, path.split("/")[0])));
      await Promise.all([...tops].map((path) => user?.own(path)));
    },

    /** Resolves to the script's output. Every command in it must succeed. */
    async run(script) {
      const { all } = await inSession(`${script}\n{ export -p; printf 'cd %q\\n' "$PWD"; } >~/.session`);
      desk.transcript += `${all}\n`;
      return all;
    },

    /** Runs a command that doesn't end by itself. Once it has printed `ready`, and `meanwhile` is done, presses Ctrl-C. */
    async interrupt(command, { ready = /./, meanwhile = () => {} } = {}) {
      const running = inSession(`exec ${command}`);
      let printed = "";
      const isReady = new Promise((resolve) => {
        running.all.on("data", (bytes) => {
          printed += bytes;
          if (ready.test(printed)) resolve();
        });
      });
      await Promise.race([isReady, running])
        .then(meanwhile)
        .finally(() => running.kill("SIGINT"));
      const result = await running.catch((error) => error);
      const failed = result.exitCode && result.exitCode !== 130;
      if (failed || result.all.includes("Error")) throw new Error(`${command}\n${result.all}`);
      desk.transcript += `${result.all}\n`;
    },
  };

  await desk.write({ "bin/basefork": `#!/bin/sh\nexec node '${installed}/dist/cli.cjs' "$@"\n` }, { mode: 0o755 });
  await desk.write({ ".session": "cd\n", ".gitconfig": "[user]\nname = Ada\nemail = ada@example.com\n" });
  fs.mkdirSync(join(home, "node_modules"));
  fs.symlinkSync(installed, join(home, "node_modules/basefork"));

  onTestFinished(async () => {
    for (const cleanUp of desk.cleanUps.reverse()) await cleanUp();
    const folders = fs.readdirSync(home).map((name) => join(home, name));
    for (const path of folders.filter((folder) => fs.existsSync(join(folder, "state.db")))) {
      using basefork = await sdk.Basefork.connect({ home: path, start: false });
      await basefork.describeDaemon().catch(() => bash(`BASEFORK_HOME='${path}' basefork project ls`));
      for (const task of await basefork.list()) await task.remove({ force: true });
      await basefork.daemon.stop();
    }
    await network?.close();
    await (user?.remove() ?? execa("unshare", [...asNamespaceRoot, "rm", "-rf", home]));
  }, 300_000);
  return desk;
}
