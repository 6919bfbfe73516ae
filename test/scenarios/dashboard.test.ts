import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, test } from "vitest";
import { storeFile } from "../../src/daemon/home.ts";
import { Store } from "../../src/store/store.ts";
import { templateAccount } from "../../src/usage/accounts.ts";
import { Ledger } from "../../src/usage/ledger.ts";
import { launchBrowser } from "../support/browser.ts";
import { expectAccessible, openPage, openTab, press, see, submit } from "../support/dashboard.ts";
import { demoFiles, demoProfile, useHome } from "../support/demo-project.ts";
import { eventually, get, processesWith, sdk } from "../support/home.ts";
import { clearOfMonthEnd } from "../support/month.ts";

const { home, project } = useHome({ config: "[previews]\nprivate = true\n" });
const profile = `${demoProfile}[pool]\nspares = 0\n`;
const markup = "<img src=x onerror=reportFault(1)>";
const longAgo = Date.now() - 100 * 86_400_000;

let browser;
let admin;
let origin;
beforeAll(async () => {
  await clearOfMonthEnd();
  const store = new Store(join(home.path, storeFile));
  const ledger = new Ledger(store);
  ledger.record({
    account: templateAccount("bases", "old"),
    from: longAgo,
    to: longAgo,
    amounts: { provisionSeconds: 5400 },
  });
  ledger.save();

  [browser, admin] = await Promise.all([launchBrowser(), home.client()]);
  origin = (await admin.describeDaemon()).url;
  await admin.templates.add("demo", project("template", { profile }));
});
afterAll(() => browser?.close());

const preview = (page) => page.frameLocator("iframe").first();
const header = (page) => page.locator(".page-head");

test("provision, kill the daemon, Resume, activate, preview, terminal, restore, download, statement", async () => {
  // The second step lasts until the test ends its `sleep`.
  const gate = `sleep 602.${process.pid}`;
  const steps = `[[setup]]\nid = "deps"\ncommand = "echo deps installed"\n[[setup]]\nid = "seed"\ncommand = "echo seeding; ${gate} || true"\n`;
  const sleepers = () => processesWith(gate).filter((pid) => readFileSync(`/proc/${pid}/comm`, "utf8") === "sleep\n");
  const cwd = project("shop", { profile: profile + steps });
  const page = await openPage(browser, (await home.json(["ui"], { cwd })).url);
  const base = page.getByRole("region", { name: "Base" });
  await see(base, "not provisioned");
  expect(await admin.projects.list()).toEqual([]);
  await press(base, "Provision");
  await see(base.getByRole("log"), "seeding");

  await page.reload();
  await see(page.getByRole("complementary", { name: "Activity" }), "provision shop");
  await see(base.getByRole("log"), "seeding");
  const [operation] = await admin.operations.list();
  expect(operation).toMatchObject({ title: "provision shop", project: "shop", task: null });
  const heard = [];
  const following = admin.operations
    .follow(operation.id, { onProgress: ({ text }) => heard.push(text) })
    .catch((error) => error);
  await eventually(() => heard.includes("seeding\n"));

  await home.killDaemon();
  expect((await following).code).toBe("daemon_unreachable");
  await see(page, "The daemon is not answering");
  await home.json(["ls"]);
  await see(base, "interrupted");
  await page.getByText("The daemon is not answering").waitFor({ state: "detached" });
  await base.getByRole("button", { name: /^deps .*cached/ }).click();
  await see(base.getByRole("log"), "deps installed");
  await expectAccessible(page);
  await eventually(() => sleepers().length === 0);
  await press(base, "Resume");
  process.kill(await eventually(() => sleepers()[0]));
  await see(base, "sleeping");
  expect(await admin.stepLogs({ project: "shop" })).toMatchObject({
    deps: "deps installed\n",
    seed: expect.stringMatching(/^seeding/),
  });

  await press(page, "Activate a task");
  await expectAccessible(page);
  await submit(page, "Activate", { Name: "fix/login" });
  await see(preview(page), "hello");
  await header(page)
    .getByText(/^Memory \d/)
    .waitFor();
  await expectAccessible(page);
  const [tab] = await Promise.all([page.context().waitForEvent("page"), press(page, "Open app", "link")]);
  await see(tab, "hello");
  await tab.close();

  await openTab(page, "Checkpoints");
  await press(page, "Take a checkpoint");
  await submit(page, "Save", { Name: "good" });
  await page.getByRole("button", { name: "Restore good" }).waitFor();
  await expectAccessible(page);

  await openTab(page, "Terminal");
  await see(page, "/workspace$");
  await page.keyboard.type("echo $((6*7)) >page.txt; echo wrote-$?\n");
  await see(page, "wrote-0");
  await page.keyboard.press("Control+m");
  expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe("Where the shell runs");
  await expectAccessible(page);
  await openTab(page, "Diff");
  await see(page.getByRole("textbox", { name: "Diff" }), "+42");
  await expectAccessible(page);

  await openTab(page, "Checkpoints");
  await press(page, "Restore good");
  await submit(page, "Restore");
  await see(page, "before-restore-1");
  await eventually(async () => (await admin.operations.list()).length === 0);
  await openTab(page, "Preview");
  await see(preview(page), "hello");
  const [zip] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  expect((await execa("unzip", ["-p", await zip.path(), "page.txt"])).stdout).toBe("hello");

  await openTab(page, "Checkpoints");
  await press(page, "Fork before-restore-1");
  await submit(page, "Fork", { "Name of the new task": "other" });
  await see(preview(page), "42");
  await press(page, "Side by side", "link");
  await see(page.frameLocator("iframe[title$='fix/login']"), "hello");
  await see(page.frameLocator("iframe[title$=other]"), "42");
  await expectAccessible(page);

  await press(page, "Usage", "link");
  const { totals } = await admin.usage();
  expect(totals.activations).toBeGreaterThan(1);
  await page.getByRole("button", { name: `Activations ${totals.activations}` }).click();
  await page
    .getByRole("img", { name: /^Activations on each day/ })
    .locator("canvas")
    .waitFor();
  await press(page, "Task");
  await page.getByRole("rowheader", { name: "fix/login shop" }).waitFor();
  await expectAccessible(page);
  const [csv] = await Promise.all([page.waitForEvent("download"), press(page, "CSV")]);
  expect(readFileSync(await csv.path(), "utf8")).toContain("fix/login");

  const otherMonths = page.getByRole("button", { name: /^Go to / });
  expect(await otherMonths.count()).toBe(1);
  await otherMonths.click();
  await page.getByRole("button", { name: "Provisioning 1.5 h" }).waitFor();
  expect(page.url()).toContain(`month=${new Date(longAgo).toISOString().slice(0, 7)}`);
  expect(await otherMonths.count()).toBe(1);
});

test("what a sandbox says stays text, its page is kept apart, and a download doesn't count as saving", async () => {
  const name = `${markup} 100%`;
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7" onload="reportFault(2)"/>';
  const files = { ...demoFiles, [`${markup}.txt`]: `text ${markup}`, "logo.svg": svg };
  const task = await admin.up({ dir: project("markup", { profile, files }), name, labels: { note: markup } });
  const page = await openPage(browser, (await admin.dashboardLink({ project: "markup", task: name })).url);
  await page.getByRole("heading", { name }).waitFor();
  await see(header(page), `note=${markup}`);

  await see(preview(page), "hello");
  const attempts = await page.frames()[1].evaluate(async (api) => {
    const tries = [() => parent.localStorage.length, () => (top.location = "/"), () => fetch(`${api}/v1/tasks`)];
    return (await Promise.allSettled(tries.map(async (attempt) => attempt()))).map(({ status }) => status);
  }, origin);
  expect(attempts).toEqual(["rejected", "rejected", "rejected"]);

  await openTab(page, "Code");
  await press(page, `${markup}.txt`, "treeitem");
  await see(page, `text ${markup}`);
  await expectAccessible(page);
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await eventually(() =>
    page.getByRole("img", { name: "logo.svg" }).evaluate(({ naturalWidth }) => naturalWidth === 7),
  );

  await task.files.write("server.cjs", `console.log("\\x1b[31mdying\\x1b[0m ${markup}"); process.exit(1)`);
  await task.stop();
  await expect(task.start()).rejects.toMatchObject({ code: "service_exited" });
  await openTab(page, "Preview");
  await see(page.getByRole("alert"), `dying ${markup}`);
  await expectAccessible(page);
  await press(page, "See the logs", "link");
  await see(page.getByRole("textbox", { name: "Log" }), `dying ${markup}`);
  await expectAccessible(page);

  await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  await press(page, "More actions");
  await press(page, "Delete task…", "menuitem");
  await submit(page, "Delete");
  await see(page.getByRole("dialog"), "server.cjs");
  await page.getByLabel("Delete it anyway").check();
  await submit(page, "Delete");
  await see(page.getByRole("region", { name: "markup" }), "No tasks yet");
  await expectAccessible(page);
});

test("a scoped token's dashboard shows only its own, keeps no lasting token, and goes with the token", async () => {
  await admin.create({ name: "bobs-app", template: "demo", labels: { owner: "bob" }, start: false });
  const { id, token } = await admin.tokens.create({ labels: { owner: "ada" } });
  const { url } = await home.json(["ui"], { env: { BASEFORK_URL: origin, BASEFORK_TOKEN: token } });
  const page = await openPage(browser, url);
  await see(page, "No projects yet");
  await see(page, "Limited to owner=ada");
  expect(page.url()).toBe(`${origin}/ui/`);

  await press(page, "Sign out");
  await page.goto(url);
  await see(page, "This sign-in link has been used");
  await expectAccessible(page);
  await page.getByLabel("Token").fill(token);
  await press(page, "Sign in");
  await press(page, "New app");
  await page.getByLabel("Template").selectOption("demo");
  await submit(page, "Create", { Name: "bobs-app" });
  await see(page.getByRole("dialog"), "another owner's");
  await submit(page, "Create", { Name: "adas-app" });
  await see(preview(page), "hello");
  await see(header(page), "owner=ada");

  const { cookies, origins } = await page.context().storageState();
  expect(cookies.filter(({ domain }) => !domain.endsWith(".localhost"))).toEqual([]);
  expect(JSON.stringify(origins)).not.toContain(token);
  await admin.tokens.revoke(id);
  await page.getByRole("heading", { name: "Sign in to Basefork" }).waitFor();
});

test("the dashboard answers only at its own address, and its tokens neither outlast nor multiply", async () => {
  const { status, headers } = await get(`${origin}/ui/projects/any`);
  expect(status).toBe(200);
  expect(headers["content-security-policy"]).toMatch(/default-src 'none'; script-src 'self';.*frame-ancestors 'none'/);
  expect((await get(`${origin}/ui/`, { headers: { host: "example.org" } })).status).toBe(403);
  for (const path of ["..%2f..%2fdaemon.js", "gone.js"])
    expect((await get(`${origin}/ui/assets/${path}`)).status).toBe(404);

  const parent = await admin.tokens.create({ labels: { owner: "eve" }, expiresInMs: 3_600_000 });
  const clientOf = ({ token }) => sdk.Basefork.connect({ url: origin, token });
  const code = new URL((await (await clientOf(parent)).dashboardLink()).url).hash.replace("#code=", "");
  const authorization = `Bearer ${code}`;
  const redeem = (more = {}) => get(`${origin}/ui/session`, { method: "POST", headers: { authorization, ...more } });
  expect((await get(`${origin}/v1/tasks`, { headers: { authorization } })).status).toBe(401);
  expect((await redeem({ origin: "http://web--a--shop.localhost" })).status).toBe(403);
  const session = JSON.parse((await redeem()).text);
  expect(session).toMatchObject({ labels: { owner: "eve" }, expiresAt: parent.expiresAt });
  expect((await redeem()).status).toBe(401);
  await expect((await clientOf(session)).dashboardLink()).rejects.toMatchObject({ code: "forbidden" });
});
