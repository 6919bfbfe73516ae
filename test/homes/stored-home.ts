import { mkdir, mkdtemp, readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { asNamespaceRoot, closedNetwork } from "../support/closed-network.ts";
import { cliPath, sdk } from "../support/home.ts";
import { normalUser } from "../support/normal-user.ts";

/** A home names its repositories by their paths, so an archive is made and opened with a folder of our own mounted here. */
export const site = "/var/local";
export const repository = `${site}/shop`;
export const secret = "sk_stored_0123456789";
/** Usage is kept for 400 days, so that of an archive is dated far ahead. */
export const usageMonth = "2199-01";

/** Root's layers have other owners and other marks than a normal user's. */
export const owners = process.getuid() === 0 ? ["root", "user"] : ["user"];

/**
 * A closed network in which `site` is an empty folder of `owner`'s, with Basefork's home at `name` in it. Where the tests
 * run as a normal user, that user's commands run as the root of a user namespace.
 */
export async function homeSite(owner: string, name: string, account = {}) {
  const top = await mkdtemp(join(tmpdir(), "basefork-stored-"));
  const folder = join(top, "site");
  const user = owner === "user" && process.getuid() === 0 ? await normalUser(account) : undefined;
  await mkdir(folder);
  await user?.own(folder);
  const network = await closedNetwork();
  await network.run(["mount", "--bind", folder, site]);

  const run = (command: string[], { cwd = site, env: more = {}, ...options } = {}) => {
    const env = { BASEFORK_HOME: join(site, name), BASEFORK_PORT: "0", ...more };
    const [program, ...args] = network.wrap(user ? user.wrap(command, { cwd, env }) : command, { cwd });
    return execa(program, args, { env: { ...env, PATH: `${process.env.PATH}:/usr/sbin:/sbin` }, ...options });
  };
  const cli = user ? ["node", `${user.checkout}/dist/cli.cjs`] : [process.execPath, cliPath];
  const json = async (args: string[], options = {}) =>
    JSON.parse((await run([...cli, "--json", ...args], options)).stdout);
  let basefork;

  return {
    /** Where this process finds a path in `site`. */
    at: (path: string) => join(folder, path),
    read: (path: string) => readFile(join(folder, path), "utf8"),
    network,
    run,
    json,
    /** As docs/storage.md backs a home up and restores it. */
    tar(args: string[], options = {}) {
      const namespace = user ? ["unshare", "--map-root-user", "--map-auto"] : [];
      return run([...namespace, "tar", "--xattrs", "--xattrs-include=*", "--numeric-owner", "-S", ...args], options);
    },
    async connect() {
      await json(["ls", "--all"]);
      basefork = await sdk.Basefork.connect({ home: join(folder, name), start: false });
      return basefork;
    },
    /** Stops the tasks and the daemon. */
    async stop() {
      for (const task of (await basefork?.list()) ?? []) await task.stop();
      await basefork?.daemon.stop();
      basefork = undefined;
    },
    async [Symbol.asyncDispose]() {
      await this.stop();
      await network.close();
      await execa("unshare", [...asNamespaceRoot, "rm", "-rf", top]);
      await user?.remove();
    },
  };
}
