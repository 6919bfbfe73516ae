import * as fs from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { demoFiles } from "../support/demo-project.ts";
import { eventually } from "../support/home.ts";
import { pageOf, refusal, siteProfile, stateOf, statesSeen } from "../support/lifecycle.ts";
import { output, profilePath, sharedHome } from "../support/project.ts";
import { folderWith } from "../support/source-repository.ts";

const shared = sharedHome();
const { home } = shared;
const checkout = join(import.meta.dirname, "../..");

const starter = () =>
  folderWith({
    ...demoFiles,
    "package.json": JSON.stringify({ scripts: { build: "mkdir -p dist && cp -a public/. dist" } }),
    "public/index.html": "first",
    [profilePath]: `version = 1\n${siteProfile('[[setup]]\nid = "stamp"\ncommand = "date +%N >/tmp/stamp"')}`,
  });

async function newApp(name, options = {}) {
  await shared.basefork.templates.add("site", starter().root);
  return shared.basefork.create({ name, template: "site", ...options });
}

test("a template is a copy, its apps share a base, and they outlive its replacement and removal", async () => {
  const { basefork } = shared;
  const folder = starter();
  await home.json(["template", "add", "shop", "."], { cwd: folder.root });
  folder.write({ "page.txt": "second" });
  expect(await home.json(["template", "ls"])).toEqual([
    { name: "nextjs", builtIn: true },
    { name: "shop", builtIn: false },
  ]);
  const [one, two] = await Promise.all(["one", "two"].map((name) => basefork.create({ name, template: "shop" })));
  expect(await output(one, "cat /tmp/stamp")).toBe(await output(two, "cat /tmp/stamp"));

  await basefork.templates.add("shop", folder.root);
  const later = await basefork.create({ name: "later", template: "shop", start: false });
  await expect(basefork.templates.remove("shop")).rejects.toMatchObject({
    code: "in_use",
    message: expect.stringContaining("later"),
  });
  await later.start();
  expect([await pageOf(later), await pageOf(await basefork.create({ name: "one" }))]).toEqual(["second", "hello"]);
  expect(await pageOf(await two.reset())).toBe("second");

  await one.stop();
  await home.json(["template", "rm", "shop"]);
  expect(await pageOf(await one.start())).toBe("hello");
  expect(await one.fork("copy")).toMatchObject({ project: "copy", state: "running" });
  expect([await refusal(one.reset()), await stateOf(one)]).toEqual(["unknown_template", "running"]);
  expect(await refusal(basefork.create({ name: "new", template: "shop" }))).toBe("unknown_template");
  expect(fs.readdirSync(join(home.path, "templates"))).toEqual([]);
});

test("a bad template is refused, and leaves the one that it would replace", async () => {
  const { templates } = shared.basefork;
  const folder = starter();
  await templates.add("kept", folder.root);
  folder.write({ [profilePath]: "version = 2" });
  const attempts = [
    templates.add("kept", folder.root),
    templates.add("kept", folder.at("missing")),
    templates.add("kept", folder.at("page.txt")),
    templates.add("../up", folder.root),
    templates.add("nextjs", folder.root),
    templates.remove("nextjs"),
  ];
  expect(await Promise.all(attempts.map(refusal))).toEqual([
    "invalid_profile",
    "not_found",
    "not_found",
    ...Array(3).fill("invalid_argument"),
  ]);
  expect(await pageOf(await shared.basefork.create({ name: "app", template: "kept" }))).toBe("hello");
  expect(await refusal(shared.basefork.create({ name: "app", template: "nextjs" }))).toBe("already_exists");
});

test("an unstarted app has labels and nothing else, until its first use", async () => {
  const { basefork } = shared;
  const ada = await newApp("ada", { start: false, labels: { owner: "ada", plan: "free" } });
  const states = statesSeen(ada);
  const bob = await home.json(["new", "bob", "--template", "site", "--no-start", "--label", "owner=bob"]);
  expect(bob).toMatchObject({ state: "none", previews: [], labels: { owner: "bob" } });
  await basefork.create({ name: "ada", start: false, labels: { plan: "paid" } });
  const paid = { labels: { owner: "ada", plan: "paid" } };
  expect(await basefork.list(paid)).toMatchObject([{ name: "ada", state: "none" }]);
  expect(await home.json(["project", "ls", "--label", "owner=bob"])).toMatchObject([{ name: "bob", template: "site" }]);
  for (const call of [ada.checkpoint(), ada.fork("copy"), ada.pause()]) expect(await refusal(call)).toBe("not_running");
  await home.json(["rm", "bob"]);

  await Promise.all([ada.files.write("page.txt", "written"), ada.exec("true")]);
  expect(await pageOf(await ada.status())).toBe("written");
  await ada.fork("copy");
  expect((await basefork.projects.list(paid)).map(({ name }) => name)).toEqual(["ada", "copy"]);
  await ada.remove({ force: true });
  await eventually(() => states.includes("removed"));
  expect(states.join(" ")).toMatch(/^(none )?creating running removed$/);
});

test("an export is exact, and lets rm go ahead only once it has arrived", async () => {
  const app = await newApp("app");
  const { root, at } = folderWith();
  const png = Buffer.concat([Buffer.from("\x89PNG\r\n\x1a\n", "latin1"), Buffer.from([...Array(256).keys()])]);
  await app.files.writeMany({ "public/lógo.png": png, "node_modules/a/index.js": "" });
  await output(app, "echo true >run.sh; chmod 755 run.sh; ln -s /etc/passwd link; rm public/index.html");
  await app.stop();

  for await (const _ of app.exportStream()) break;
  expect(await refusal(app.export(root))).toBe("invalid_argument");
  const limited = ["-c", 'ulimit -f 0; exec "$@"', "sh", process.execPath, join(checkout, "dist/cli.cjs")];
  const cut = await execa("sh", [...limited, "export", "app", "app.zip"], { cwd: root, env: home.env, reject: false });
  expect([cut.failed, fs.existsSync(at("app.zip"))]).toEqual([true, false]);
  expect(await refusal(app.remove())).toBe("unpulled_changes");

  await home.json(["export", "app", "app.zip"], { cwd: root });
  expect(await stateOf(app)).toBe("stopped");
  await execa("unzip", ["-q", "app.zip", "-d", "out"], { cwd: root, env: { LC_ALL: "C.UTF-8" } });
  expect(fs.readdirSync(at("out")).sort().join(" ")).toBe(
    ".basefork link package.json page.txt public run.sh server.cjs",
  );
  expect(fs.readdirSync(at("out/public"))).toEqual(["lógo.png"]);
  expect(fs.readFileSync(at("out/public/lógo.png"))).toEqual(png);
  expect(["run.sh", "page.txt"].map((name) => fs.statSync(at(`out/${name}`)).mode & 0o777)).toEqual([0o755, 0o644]);
  expect(fs.readlinkSync(at("out/link"))).toBe("/etc/passwd");
  await app.remove();
});

test("publish leaves nothing in the workspace, and replaces only what it wrote", async () => {
  const app = await newApp("app", { start: false });
  const folder = folderWith({ "notes/mine.txt": "mine" });
  const { at } = folder;
  const tree = () => fs.readdirSync(at("site"), { recursive: true }).sort().join(" ");
  expect(await app.publish(at("site"))).toEqual({ path: at("site"), files: 1 });
  await output(app, "mkdir public/old; mv public/index.html public/old; ln -s /etc/passwd public/link");
  const { stderr } = await home.run(["publish", "app", at("site")]);
  expect([tree(), stderr]).toEqual([".basefork-site old old/index.html", expect.stringContaining("left out: link")]);

  folder.write({ "site/CNAME": "example.org", "site/.git/HEAD": "ref" });
  await output(app, "rm -r public/*; printf second >public/index.html");
  const workspace = () => output(app, "find . -path ./.git -prune -o -print | sort");
  const before = await workspace();
  await app.publish(at("site"));
  expect([tree(), await workspace()]).toEqual([".basefork-site .git .git/HEAD CNAME index.html", before]);

  await expect(app.publish(at("site"), { command: "echo no bundler; exit 3" })).rejects.toMatchObject({
    code: "build_failed",
    message: expect.stringContaining("no bundler"),
  });
  const clash = { command: "mkdir www; touch www/CNAME", folder: "www" };
  expect(await refusal(app.publish(at("site"), clash))).toBe("already_exists");
  expect(await refusal(app.publish(at("notes")))).toBe("already_exists");
  const texts = ["site/index.html", "site/CNAME", "notes/mine.txt"].map((path) => fs.readFileSync(at(path), "utf8"));
  expect([texts, fs.readdirSync(folder.root)]).toEqual([
    ["second", "example.org", "mine"],
    ["notes", "site"],
  ]);
});

test("publish makes a static export of a next.config.ts, and keeps its settings", async () => {
  const app = await newApp("app");
  const { at } = folderWith();
  // In place of Next.js's compiler, which also resolves an import that has no extension.
  const compile = `for file in *.ts; do sed 's/config";/config.js";/' $file >\${file%ts}js; done`;
  const build = `${compile}; mkdir out && node build.js`;
  await app.files.writeMany({
    "package.json": JSON.stringify({ type: "module", dependencies: { next: "*" }, scripts: { build } }),
    "next.config.ts": 'export default { basePath: "/shop" };',
    "build.js": `import { writeFileSync } from "node:fs";
      import config from "./next.config.js";
      writeFileSync("out/config.json", JSON.stringify(await config()));`,
  });
  await app.publish(at("site"));
  const config = JSON.parse(fs.readFileSync(at("site/config.json"), "utf8"));
  expect(config).toMatchObject({ basePath: "/shop", output: "export" });
});

test("export and publish refuse a file that holds a secret", async () => {
  const app = await newApp("app", { secrets: { API_KEY: "sk-0123456789abcdef" } });
  const { root, at } = folderWith();
  await output(app, 'echo "key: $API_KEY" >public/config.js');
  const refused = { code: "secret_in_file", message: expect.stringMatching(/config\.js holds the value of API_KEY/) };
  await expect(app.export(at("app.zip"))).rejects.toMatchObject(refused);
  await expect(app.publish(at("site"))).rejects.toMatchObject(refused);
  expect(fs.readdirSync(root)).toEqual([]);
});

test("a TypeScript program compiles with only @types/node, and its `await using` loses no work", async () => {
  await shared.basefork.templates.add("site", starter().root);
  const compilerOptions = { strict: true, target: "es2022", module: "nodenext", types: ["node"], skipLibCheck: false };
  const { root, at } = folderWith({
    "tsconfig.json": JSON.stringify({ compilerOptions, files: ["main.mts"] }),
    "main.mts": `import { Basefork, type Task, type TaskState } from "basefork";
      using basefork = await Basefork.connect();
      for (const name of ["scratch", "worked"]) {
        await using app: Task = await basefork.create({ name, template: "site" });
        const state: TaskState = app.state;
        // @ts-expect-error
        const wrong: number = (await app.exec("true")).stdout;
        if (name === "worked") await app.files.write("page.txt", state);
      }`,
  });
  for (const name of ["package.json", "dist"])
    fs.cpSync(join(checkout, name), at(`node_modules/basefork/${name}`), { recursive: true });
  fs.mkdirSync(at("node_modules/@types"));
  fs.symlinkSync(join(checkout, "node_modules/@types/node"), at("node_modules/@types/node"));
  const declarations = fs.readFileSync(at("node_modules/basefork/dist/index.d.ts"), "utf8");
  expect(declarations.match(/^import .*"(?!node:).*";$/gm)).toBeNull();
  await execa(join(checkout, "node_modules/.bin/tsc"), { cwd: root });
  await execa(process.execPath, ["main.mjs"], { cwd: root, env: home.env });
  const left = await shared.basefork.list();
  expect(left).toMatchObject([{ name: "worked", state: "stopped" }]);
  expect(await left[0].files.read("page.txt")).toBe("running");
});
