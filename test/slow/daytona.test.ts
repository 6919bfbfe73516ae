import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { describeAppBuilder, describeKilledDaemon } from "../providers/stories.ts";
import { useDaytona } from "../support/daytona/double.ts";
import { get, Home } from "../support/home.ts";
import { output, projectWith } from "../support/project.ts";

const double = useDaytona();

beforeAll(() => {
  double.cloud.online = true;
});

describeKilledDaemon(() => double.setup);
describeAppBuilder(() => double.setup);

test("the nextjs template is on node:20, with a public link to port 3000", { timeout: 900_000 }, async () => {
  const home = new Home(double.setup);
  onTestFinished(() => home.close(), 300_000);
  const task = await (await home.client()).create({ name: "shop" });
  const [{ publicUrl }] = (await task.status()).previews;
  expect((await get(publicUrl)).text).toContain("Your app is being built");
  expect(await output(task, "node --version")).toMatch(/^v20\./);
  expect(double.requests).toContainEqual(expect.stringContaining("/ports/3000/signed-preview-url"));
});

test("once the host withdraws its consent, a restore or a restart is refused before the task is touched", async () => {
  const consent = 'accept_unenforced_egress = ["daytona"]\n';
  const home = new Home({ ...double.setup, config: consent + double.setup.config });
  onTestFinished(() => home.close(), 300_000);
  const profile = 'toolchain = "node"\npool.spares = 0\nnetwork.egress = ["example.com"]\n';
  const task = await projectWith({ home, basefork: await home.client() }, {}, profile).up();
  await task.checkpoint("saved");

  const settings = join(home.path, "config.toml");
  writeFileSync(settings, readFileSync(settings, "utf8").replace(consent, ""));
  await home.json(["daemon", "stop"]);
  await home.client();
  for (const change of [() => task.restore("saved"), () => task.restart(), () => task.fork("other")])
    await expect(change()).rejects.toMatchObject({ code: "unsupported" });
  expect((await task.status()).state).toBe("running");
});
