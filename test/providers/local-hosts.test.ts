import { mkdtemp, rmdir } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { closedNetwork } from "../support/closed-network.ts";
import { normalUser } from "../support/normal-user.ts";
import { processesWith, useBundles } from "./local-fixtures.ts";

const bundles = useBundles();
let user;

beforeAll(async () => {
  user = await normalUser();
});
afterAll(() => user.remove());

test("the contract and the isolation hold for a normal user whose Node is in a closed home", {
  timeout: 900_000,
}, async () => {
  const vitest = ["node", "node_modules/vitest/vitest.mjs", "run", "--configLoader=runner", "--no-cache"];
  const suites = ["local", "local-layers", "local-isolation"].map((name) => `test/providers/${name}.test.ts`);
  const { all, exitCode } = await user.run([...vitest, ...suites], {
    cwd: user.checkout,
    env: { NO_COLOR: "1" },
    all: true,
    reject: false,
  });
  expect(exitCode, all).toBe(0);
  expect(all).toContain("Test Files  3 passed");
});

test("a checkpoint on a full disk fails as such, and leaves the sandbox running and its files whole", async () => {
  const network = await closedNetwork();
  const prepare = 'mount -t tmpfs -o size=48m tmpfs /usr/src; exec "$@"';
  const driver = [process.execPath, bundles.driver, "/usr/src/home", "overfill"];
  const { stdout } = await network.run(["sh", "-ec", prepare, "sh", ...driver]).finally(network.close);
  expect(JSON.parse(stdout)).toEqual({
    codes: ["disk_full", "disk_full"],
    layersLeft: 0,
    earlier: "kept",
    later: "kept",
  });
});

test("npm's settings and a home under /usr stay out of sight, whatever the umask", async () => {
  const network = await closedNetwork();
  const prepare = `mount -t tmpfs -o mode=755 tmpfs /usr/local/etc; mount -t tmpfs -o mode=755 tmpfs /usr/src
    echo _authToken=hunter22 >/usr/local/etc/npmrc; mkdir /usr/src/home; touch /usr/src/home/private /usr/src/public
    umask 077; exec "$@"`;
  const look = "setpriv --reuid 1000 find /usr/src /etc/passwd -type f -readable; cat /usr/local/etc/npmrc";
  const driver = [process.execPath, bundles.driver, "/usr/src/home", "run", look];
  const { stdout } = await network.run(["sh", "-ec", prepare, "sh", ...driver]).finally(network.close);
  expect(JSON.parse(stdout)).toEqual(["/usr/src/public\n/etc/passwd"]);
});

/** Runs the driver where `prepare` has spoiled the host, and checks that `doctor` and a start tell the same. */
async function unfitHost(prepare: string, wrap = (command) => command) {
  const network = await closedNetwork();
  const scratch = await mkdtemp(join(tmpdir(), "basefork-unfit-"));
  const home = join(scratch, "home");
  try {
    await network.run(["sh", "-ec", `mount -t tmpfs -o mode=777 tmpfs "$0"; cd "$0"; ${prepare}`, scratch]);
    const drive = async (...args) =>
      JSON.parse((await network.run(wrap([process.execPath, bundles.driver, home, ...args]))).stdout);
    const diagnosis = await drive("diagnose");
    const failure = diagnosis.checks.find(({ ok }) => !ok);
    expect(diagnosis.ok).toBe(false);
    expect(await drive("run", "true")).toEqual({
      code: "isolation_unavailable",
      message: expect.stringContaining(failure.detail),
      hint: failure.fix,
    });
    expect(processesWith(home)).toEqual([]);
    return { ...failure, install: diagnosis.install };
  } finally {
    await network.close();
    await rmdir(scratch);
  }
}

test("a missing program is named, with the commands that install it", async () => {
  const hide = 'touch empty; for program in slirp4netns nft; do mount --bind empty "$(command -v $program)"; done';
  const { detail, install } = await unfitHost(hide);
  expect(detail).toBe("slirp4netns is not installed");
  expect(install.packages).toEqual(["slirp4netns", "nftables"]);
  expect(install.commands.at(-1).join(" ")).toBe("apt-get install -y --no-install-recommends slirp4netns nftables");
});

test("a missing /dev/net/tun is named", async () => {
  expect(await unfitHost("mount -t tmpfs tmpfs /dev/net")).toMatchObject({
    fix: expect.stringContaining("modprobe tun"),
  });
});

test("a /dev/net/tun that is closed to the user is named", async () => {
  // No mode closes a file to root, but a read-only mount does.
  const close = "mkdir net; touch net/tun; mount --bind -o ro net /dev/net";
  expect(await unfitHost(close)).toMatchObject({
    detail: "/dev/net/tun is closed to this user",
    fix: "Run: sudo chmod 666 /dev/net/tun",
  });
});

test("a home on overlayfs is named", async () => {
  const overlay = "mkdir a b c home; mount -t overlay -o lowerdir=a,upperdir=b,workdir=c overlay home";
  expect((await unfitHost(overlay)).fix).toContain("BASEFORK_HOME");
});

test("blocked user namespaces are named", async () => {
  // The limit is set in a user namespace, and holds only there. A normal user's closed network already has one.
  const limited = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"';
  const own = process.getuid() === 0 ? ["unshare", "--map-root-user", "--map-auto"] : [];
  const wrap = (command) => user.wrap([...own, "sh", "-c", limited, "sh", ...command]);
  expect((await unfitHost("", wrap)).fix).toContain("user.max_user_namespaces=65536");
});

test("a user without subordinate ids is told how to get them", async () => {
  const empty = 'mount --bind /dev/null /etc/subuid && exec unshare --map-user=1 --map-group=1 "$@"';
  const wrap = (command) => ["unshare", "--mount", "sh", "-c", empty, "sh", ...command];
  expect((await unfitHost("", wrap)).fix).toMatch(/usermod --add-subuids \d+-\d+ --add-subgids/);
});
