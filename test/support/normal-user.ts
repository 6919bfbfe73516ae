import { chmod, mkdir, mkdtemp, readFile, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { execa } from "execa";
import { asNamespaceRoot } from "./closed-network.ts";
import { copyNode } from "./node-copy.ts";

const isRoot = process.getuid() === 0;
const checkout = resolve(import.meta.dirname, "../..");
const uid = 47_011;

/**
 * A user as Basefork's are: not root, with subordinate ids, a 0700 home, and Node and npm in that home. Under root it
 * exists only in the mount namespaces of its own commands, so the host is unchanged. Otherwise it is the current user,
 * with a new home.
 *
 * @example
 * const user = await normalUser();
 * await user.run(["node", `${user.checkout}/dist/cli.cjs`, "doctor"], { env: { BASEFORK_PORT: "0" } });
 * await user.remove();
 */
export async function normalUser({ firstId = 1_500_000_000 } = {}) {
  const folder = await mkdtemp(join(tmpdir(), "basefork-user-"));
  const home = join(folder, "home");
  await chmod(folder, 0o755);
  await mkdir(home, { mode: 0o700 });
  await copyNode(join(home, ".node"));

  /** Makes a file or folder that the test wrote the user's own. */
  const own = async (path: string) => {
    if (isRoot) await execa("chown", ["-hR", `${uid}:${uid}`, path]);
  };
  await own(home);

  const range = `tester:${firstId}:65536\n`;
  const accounts = {
    passwd: `${await readFile("/etc/passwd", "utf8")}tester:x:${uid}:${uid}::${home}:/bin/bash\n`,
    group: `${await readFile("/etc/group", "utf8")}tester:x:${uid}:\n`,
    subuid: range,
    subgid: range,
  };
  for (const [name, text] of Object.entries(accounts)) await writeFile(join(folder, name), text);
  await mkdir(join(folder, "checkout"));
  const become = [
    "unshare",
    "--mount",
    "bash",
    join(import.meta.dirname, "normal-user.sh"),
    folder,
    checkout,
    `${uid}`,
  ];

  /** The argument list that runs `command` as the user, with a login's environment and `env`. */
  const wrap = (command: string[], { cwd = home, env = {} } = {}) => {
    const variables = {
      HOME: home,
      PATH: `${home}/.node/bin:/usr/local/bin:/usr/bin:/bin`,
      LANG: "C.UTF-8",
      NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS,
      npm_config_registry: process.env.npm_config_registry,
      ...env,
    };
    const assignments = Object.entries(variables).flatMap(([name, value]) => (value ? `${name}=${value}` : []));
    return [...(isRoot ? become : []), "env", "-i", "-C", cwd, ...assignments, ...command];
  };

  return {
    home,
    /** Where the user's commands find this checkout. */
    checkout: isRoot ? join(folder, "checkout") : checkout,
    own,
    wrap,
    /** Runs `command` as the user, in `cwd` or else the home. The other options, and the result, are execa's. */
    run(command: string[], { cwd = home, env = {}, ...options } = {}) {
      const [program, ...args] = wrap(command, { cwd, env });
      return execa(program, args, options);
    },
    /** Deletes the user's files. Stop its daemon and its sandboxes first. */
    remove: () => execa("unshare", [...asNamespaceRoot, "rm", "-rf", folder]),
  };
}
