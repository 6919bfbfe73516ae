import { cpSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { execa } from "execa";
import { expect, test } from "vitest";
import { version } from "../../src/api/version.ts";
import { migrations } from "../../src/store/migrations.ts";
import { useHome } from "../support/demo-project.ts";
import { cliPath, get } from "../support/home.ts";
import { folderWith } from "../support/source-repository.ts";

const { home, project } = useHome({ config: "[spares]\nmost = 0" });
const checkout = join(cliPath, "../..");

/** The CLI of a copy of the build that takes itself for an earlier version. */
function olderCli() {
  const { at } = folderWith();
  cpSync(join(checkout, "dist"), at("dist"), { recursive: true });
  for (const name of ["node_modules", "package.json", "templates"]) symlinkSync(join(checkout, name), at(name));
  for (const name of readdirSync(at("dist")).filter((file) => /\.c?js$/.test(file))) {
    const file = at(`dist/${name}`);
    writeFileSync(file, readFileSync(file, "utf8").replaceAll(`"${version}"`, '"0.0.1"'));
  }
  return async (args, cwd?) =>
    JSON.parse((await execa(process.execPath, [at("dist/cli.cjs"), "--json", ...args], { cwd, env: home.env })).stdout);
}

test("a newer client replaces an older daemon, and its tasks keep running; an older client replaces none", async () => {
  const older = olderCli();
  const cwd = project("shop");
  const [{ url }] = (await older(["up"], cwd)).previews;
  const server = (await get(`${url}/pid`)).text;
  const first = await home.daemonPid();

  expect(await home.json(["status"], { cwd })).toMatchObject({ state: "running" });
  const second = await home.daemonPid();
  expect(second).not.toBe(first);
  expect((await get(`${url}/pid`)).text).toBe(server);
  await older(["status"], cwd);
  expect(await home.daemonPid()).toBe(second);
});

test("a home from a newer version is refused, and its store is untouched", async () => {
  await home.json(["ls"]);
  await home.json(["daemon", "stop"]);
  const file = join(home.path, "state.db");
  const setFormat = (format) => {
    const database = new DatabaseSync(file);
    // Whoever closes the store last moves its log into the file, so the bytes hold still only once the log is empty.
    database.exec(`PRAGMA user_version = ${format}; PRAGMA wal_checkpoint(TRUNCATE)`);
    database.close();
  };
  setFormat(migrations.length + 1);
  const before = readFileSync(file);
  expect(await home.failure(["ls"])).toMatchObject({ code: "newer_home" });
  expect(readFileSync(file).equals(before)).toBe(true);
  expect(statSync(`${file}-wal`, { throwIfNoEntry: false })?.size ?? 0).toBe(0);
  setFormat(migrations.length);
});
