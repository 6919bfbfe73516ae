import { expect, test } from "vitest";
import { profileOf, sourceOf } from "../../../test/support/profile-project.ts";
import { defaultLimits } from "../../api/limits.ts";
import { readFolder } from "../../source/folder.ts";
import { detectedProfileText, loadProfile } from "../load.ts";

/** Detects a profile, and checks that the file which `init` would write gives the same one. */
async function detect(files) {
  const loaded = await profileOf(files);
  const written = await profileOf(files, await detectedProfileText(await sourceOf(files), defaultLimits));
  expect(written.profile).toEqual(loaded.profile);
  expect(written.detected).toEqual(loaded.detected);
  expect(written.warnings.filter(({ code }) => code === "unknown_key")).toEqual([]);
  return loaded;
}

const dev = (script, fields = {}) => ({ "package.json": { scripts: { dev: script }, ...fields } });
const scripts = (scripts, fields = {}) => ({ "package.json": { scripts, ...fields } });
const vite = (config) => ({ ...dev("vite"), "vite.config.js": config });
const goServer = 'package main\nfunc main() { http.ListenAndServe(":8080", nil) }';
const crate = (name, dependencies = "") => `[package]\nname = "${name}"\n[dependencies]\n${dependencies}`;
const goLauncher = "package main\nfunc main() { site.Run() }";
const workspace = (scripts = {}) => ({
  "package.json": { workspaces: ["apps/*"], scripts },
  "apps/web/package.json": { scripts: { dev: "vite" } },
  "apps/ui/package.json": { scripts: { dev: "tsc --watch" } },
});

test("the Next.js template", async () => {
  const source = await readFolder(new URL("../../../templates/nextjs", import.meta.url).pathname, defaultLimits);
  expect(await loadProfile(source, defaultLimits)).toMatchObject({
    file: null,
    warnings: [],
    detected: { stack: "nextjs", runtime: "native", toolchain: "node", packageManager: "npm", ports: [3000] },
    profile: {
      prepare: [],
      setup: [{ id: "deps", command: expect.stringContaining("--no-package-lock"), inputs: ["package.json"] }],
      services: [{ name: "app", command: "npm run dev", refresh: "eventually" }],
      previews: [{ name: "web", service: "app", port: 3000 }],
      env: { NEXT_TELEMETRY_DISABLED: "1" },
    },
  });
});

test.each([
  ["nextjs", "npm run dev", 4000, "eventually", dev("next dev --turbopack -p 4000")],
  ["nextjs", "npm run dev", 4001, "eventually", { ...dev("next"), ".env.example": "PORT=4001" }],
  ["nextjs", "npm run dev", undefined, "eventually", dev("next dev -p $APP_PORT")],
  ["nextjs", "npm run dev", undefined, "restart", dev("node server.js", { dependencies: { next: "15" } })],
  [
    "vite",
    "npm run dev",
    5173,
    "eventually",
    vite('import react from "@vitejs/plugin-react"; export default { base: "/x/" }'),
  ],
  ["vite", "npm run dev", 3000, "eventually", vite("export default { server: {\n open: true,\n port: 3000,\n } }")],
  ["vite", "npm run dev", undefined, "eventually", vite("export default { server: {\n // port: 3000,\n } }")],
  ["vite", "npm run dev", undefined, "eventually", vite("export default { preview: { port: 3000 } }")],
  ["vite", "npm run dev", undefined, "eventually", vite('export { default } from "./shared.js"')],
  ["vite", "npm run dev", 5173, "restart", dev("vite & node api.js", { devDependencies: { vite: "8" } })],
  [
    "node",
    "npm run dev",
    4000,
    "restart",
    scripts({ dev: "concurrently npm:web npm:api", web: "vite --port 4000", api: "node ." }),
  ],
  ["node", "pnpm run dev", undefined, "restart", scripts({ dev: "pnpm web --port 4000 & node .", web: "vite" })],
  ["node", "npm run dev", undefined, "restart", dev("node . & cd web && vite")],
  [
    "node",
    "npm run dev",
    5173,
    "restart",
    { ...workspace({ dev: "turbo dev" }), "apps/api/package.json": { scripts: { dev: "node ." } } },
  ],
  ["vite", "npm run dev", undefined, "eventually", workspace({ dev: "turbo run dev" })],
  ["vite", "npm run dev", 5173, "eventually", workspace(), "apps/web"],
  ["node", "npm run start", undefined, "restart", { "package.json": { scripts: { dev: "tsc -w", start: "node ." } } }],
  [
    "node",
    "node 'my app.js'",
    undefined,
    "restart",
    { "package.json": { main: "./my app.js" }, "my app.js": "app.listen(1)" },
  ],
  ["node", "node server.js", undefined, "restart", { "server.js": "" }],
  ["node", "bun index.ts", undefined, "restart", { "package.json": {}, "bun.lock": "", "index.ts": "Bun.serve({})" }],
  [
    "node",
    "npm run dev",
    undefined,
    "restart",
    { ...dev('concurrently vite "go run ."'), "go.mod": "", "main.go": goServer },
  ],
  [
    "django",
    "python3 manage.py runserver --noreload 8000",
    8000,
    "restart",
    { "manage.py": "import django", "requirements.txt": "django" },
  ],
  [
    "fastapi",
    "python3 -m uvicorn app.main:api --port 8000",
    8000,
    "restart",
    { "uv.lock": "", "app/main.py": "api = FastAPI()" },
  ],
  [
    "flask",
    "python3 -m flask --app app.py run --port 5000",
    5000,
    "restart",
    { "back end/requirements.txt": "flask", "back end/app.py": "app = Flask(__name__)" },
    "back end",
  ],
  ["python", "python3 app.py", undefined, "restart", { "app.py": "import os\nfrom bottle import route, run" }],
  [
    "streamlit",
    expect.stringContaining("streamlit run app.py"),
    8501,
    "restart",
    { "app.py": "import streamlit as st" },
  ],
  ["python", "python3 app.py", undefined, "restart", { "app.py": "from web import go", "web.py": "s.serve_forever()" }],
  ["python", "python3 ui.py", undefined, "restart", { "bottle.py": "s.serve_forever()", "ui.py": "bottle.run()" }],
  ["python", "python3 main.py", undefined, "restart", { "main.py": "server.serve_forever()" }],
  ["go", "go run .", undefined, "restart", { "go.mod": "module a", "main.go": goServer }],
  [
    "go",
    "go run ./cmd/site",
    undefined,
    "restart",
    { "go.mod": "", "cmd/site/main.go": goServer, "cmd/tool/main.go": "package main" },
  ],
  ["rust", "cargo run", undefined, "restart", { "Cargo.toml": crate("a"), "src/main.rs": "TcpListener::bind" }],
  [
    "rust",
    "cargo run -p api",
    undefined,
    "restart",
    {
      "Cargo.toml": '[workspace]\nmembers = ["crates/*"]',
      "crates/api/Cargo.toml": crate("api", 'axum = "0.8"'),
      "crates/api/src/main.rs": "",
    },
  ],
  ["node", "npm run serve", undefined, "restart", scripts({ serve: "cross-env A=1 vue-cli-service serve" })],
  ["node", "npm run dev", undefined, "restart", dev("cross-env A=1 webpack serve --config dev.js")],
  ["node", "npm run dev", undefined, "restart", dev('tsup --watch --onSuccess "node dist/a.js"')],
  ["node", "npm run dev", undefined, "restart", dev("tsc -w & nodemon dist")],
  ["node", "npm run dev", undefined, "restart", dev("rollup -cw", { devDependencies: { "rollup-plugin-serve": "3" } })],
  ["node", "npm run build && npm run start", undefined, "restart", scripts({ build: "tsc", start: "node dist/a.js" })],
  [
    "node",
    "npm run start",
    undefined,
    "restart",
    { ...scripts({ build: "tsc", start: "node dist/a.js" }), "dist/a.js": "" },
  ],
  [
    "node",
    "npm run start",
    undefined,
    "restart",
    scripts({ build: "tsc", prestart: "npm run build", start: "node dist" }),
  ],
  [
    "django",
    "python3 manage.py runserver --noreload 8000",
    8000,
    "restart",
    { ...dev("rollup -c -w"), "manage.py": "import django" },
  ],
  [
    "python",
    "python3 -m site_a",
    undefined,
    "restart",
    { "site_a/__main__.py": "", "site_a/__init__.py": "server.serve_forever()" },
  ],
  ["go", "go run .", undefined, "restart", { "go.mod": "", "doc.go": "package main", "hello.go": goServer }],
  [
    "go",
    "go run ./cmd/a",
    undefined,
    "restart",
    { "go.mod": "", "cmd/a/main.go": goLauncher, "site/http/run.go": "srv.ListenAndServe()" },
  ],
  [
    "rust",
    "cargo run",
    undefined,
    "restart",
    { "Cargo.toml": crate("a"), "src/main.rs": "", "src/server.rs": "TcpListener::bind" },
  ],
])("%s runs %s (%#)", async (stack, command, port, refresh, files, cwd = ".") => {
  const { detected, profile } = await detect(files);
  expect(detected.stack).toBe(stack);
  expect(profile.services).toMatchObject([{ name: "app", command, cwd, refresh }]);
  expect(profile.previews).toEqual([{ name: "web", service: "app", port }]);
});

test.each([
  ["unknown", { "README.md": "", "examples/a/package.json": "{ broken" }],
  ["node", { "package.json": { main: "index.js" }, "index.js": "export default 1" }],
  ["python", { "pyproject.toml": '[project]\nname = "a"', "main.py": "print(1)" }],
  ["go", { "go.mod": "", "main.go": "package main" }],
  ["rust", { "Cargo.toml": crate("a"), "src/lib.rs": "" }],
  ["node", scripts({ dev: "rimraf dist && npm run build -- -w", build: "NODE_ENV=x bunchee" })],
  [
    "node",
    { ...scripts({ dev: "turbo dev" }, { workspaces: ["*"] }), "ui/package.json": { scripts: { dev: "tsc -w" } } },
  ],
  ["node", { ...scripts({}, { workspaces: ["test"] }), "test/package.json": { scripts: { dev: "next dev" } } }],
  [
    "go",
    { "go.mod": "require github.com/spf13/cobra v1", "main.go": goLauncher, "cmd/serve.go": "srv.ListenAndServe()" },
  ],
  [
    "go",
    {
      "go.mod": "",
      "main.go": goLauncher,
      "site/server_test.go": "srv.ListenAndServe()",
      "gen.go": `//go:build ignore\n${goServer}`,
    },
  ],
  ["rust", { "Cargo.toml": crate("a"), "src/main.rs": "", "src/http.rs": "#[cfg(test)]\nTcpListener::bind" }],
])("%s with no server has nothing to run (%#)", async (stack, files) => {
  expect(await detect(files)).toMatchObject({
    detected: { stack, ports: [] },
    profile: { services: [], previews: [] },
  });
});

test("several apps are listed, unless a profile chooses", async () => {
  const files = { ...workspace(), "apps/api/package.json": { scripts: { start: "node ." } } };
  await expect(profileOf(files)).rejects.toMatchObject({
    code: "several_apps",
    message: expect.stringContaining("apps/api (node): npm run start\n  apps/web (vite): npm run dev"),
  });
  await expect(
    profileOf({ "web/package.json": { scripts: { dev: "vite" } }, "api/go.mod": "", "api/main.go": goServer }),
  ).rejects.toThrow("2 apps");
  expect((await profileOf(files, "version = 1")).detected.toolchain).toBe("node");
});

test.each([
  [{ "package.json": '{\n"a": 1,\n}' }, "package.json:3 is malformed"],
  [{ "package.json": "[]" }, "package.json is malformed"],
  [{ "pyproject.toml": "\n[project" }, "pyproject.toml:2 is malformed"],
  [{ "package.json": {}, "pnpm-workspace.yaml": "packages: [" }, "pnpm-workspace.yaml is malformed"],
])("a malformed manifest is named (%#)", async (files, message) => {
  await expect(profileOf(files)).rejects.toMatchObject({
    code: "invalid_profile",
    message: expect.stringContaining(message),
  });
});

test.each([
  [["postgres", "redis"], dev("x", { dependencies: { pg: "8", ioredis: "5" } })],
  [
    ["postgres"],
    { ...dev("x", { dependencies: { pg: "8", prisma: "6" } }), "prisma/schema.prisma": 'provider = "postgresql"' },
  ],
  [
    [],
    {
      ...dev("x", { dependencies: { prisma: "6", "@upstash/redis": "1" } }),
      "prisma/schema.prisma": 'provider = "sqlite"',
    },
  ],
  [["postgres"], { "requirements.txt": "psycopg2-binary==2.9\n# redis\n" }],
  [
    ["redis"],
    { "go.mod": "require (\n github.com/redis/go-redis/v9 v9.0.0\n github.com/lib/pq v1.0.0 // indirect\n)" },
  ],
  [["postgres"], { "Cargo.toml": crate("a", 'sqlx = { version = "0.8", features = ["postgres"] }') }],
])("database clients propose %j (%#)", async (presets, files) => {
  const { document, warnings } = await detect(files);
  expect((document.service ?? []).flatMap(({ preset }) => preset ?? [])).toEqual(presets);
  expect(warnings.map(({ code }) => code)).toEqual(presets.map(() => "preset_proposed"));
});

test(".env.example gives plain defaults only", async () => {
  const example = [
    "\uFEFFTITLE='It is \"ours\" \\ $ #1'",
    "export AUTH_URL=http://localhost:3000 # local",
    "EMPTY=",
    "STRIPE_KEY=sk_test",
    "JWT_SECRET=abc",
    "REGION=<region>",
    "MAIL=smtp://me:pw@mail",
    "API=${AUTH_URL}/api",
    "NODE_ENV=production",
    "REDIS_URL=redis://cache",
    "HOME_PAGE=${preview.nowhere.url}",
  ];
  const { profile, warnings } = await detect({
    ...dev("vite", { dependencies: { redis: "5", vite: "8" } }),
    ".env.example": example.join("\r\n"),
  });
  expect(profile.env).toEqual({
    TITLE: 'It is "ours" \\ $ #1',
    AUTH_URL: "http://localhost:3000",
    REDIS_URL: "redis://127.0.0.1:6379",
    BROWSER: "none",
  });
  expect(warnings.at(-1).message).toContain("for EMPTY, STRIPE_KEY, JWT_SECRET, REGION, MAIL, API, HOME_PAGE, so");
});

test("an install is keyed unless its scripts may read anything", async () => {
  const others = { lint: "pnpm dlx sherif@latest", make: "prisma generate", premake: "tsc" };
  const withScript = (postinstall) =>
    detect({ ...scripts({ postinstall, ...others }), "db/schema.prisma": "", "a.js": "" });
  expect((await withScript("husky && prisma generate")).profile.setup[0].inputs).toEqual([
    "db/schema.prisma",
    "package.json",
  ]);
  expect((await withScript("npm run lint")).warnings).toEqual([]);
  for (const script of ["husky && tsc", "npm run make", "npm run lint --workspaces"]) {
    expect(await withScript(script)).toMatchObject({
      profile: { setup: [{ inputs: null }] },
      warnings: [{ code: "install_reads_source" }],
    });
  }
});

test("a Compose file and a second lockfile are reported", async () => {
  const { warnings } = await detect({
    "package.json": {},
    "yarn.lock": "",
    "package-lock.json": "",
    "compose.yaml": "",
  });
  expect(warnings.map(({ code }) => code)).toEqual(["unused_lockfile", "compose_not_run"]);
});

test("a language that detection doesn't know is reported", async () => {
  const { warnings } = await detect({ ...dev("vite"), "composer.json": "{}" });
  expect(warnings).toEqual([{ code: "unknown_stack", message: expect.stringMatching(/composer.json.*PHP/) }]);
});

test("Django is migrated again when its migrations, settings or requirements change", async () => {
  const files = {
    "web/manage.py": "import django",
    "web/requirements.txt": "django",
    "web/shop/migrations/0001_initial.py": "",
    "web/site/settings.py": '# "HOST": "db.example.test"\n"HOST": "127.0.0.1",\nALLOWED_HOSTS = ["a.test"]',
  };
  expect((await detect({ ...files, "web/shop/views.py": "" })).profile.taskSetup).toMatchObject([
    { command: "cd web && python3 manage.py migrate --noinput", inputs: Object.keys(files) },
  ]);
});

test.each([
  ["site/settings.py", '"HOST": os.getenv("DB", "db.example.test"),'],
  ["site/settings/base.py", 'config(default="postgres://me:pw@203.0.113.7/shop")'],
  [".env.example", "DB_HOST=db.example.test"],
])("a database outside the task is never migrated (%s)", async (path, text) => {
  expect(await detect({ "manage.py": "import django", [path]: text })).toMatchObject({
    profile: { taskSetup: [] },
    warnings: [{ code: "not_migrated" }],
  });
});

test("a dev script beats a Compose file that only packages the app", async () => {
  const withApp = (app, files = dev("astro dev")) =>
    detect({ ...files, Dockerfile: "FROM scratch", "compose.yaml": `services:\n  site: ${app}` });
  expect(await withApp("{ build: ., ports: [8080] }")).toMatchObject({
    profile: { services: [{ command: "npm run dev" }] },
    detected: { runtime: "native" },
    warnings: [{ code: "compose_not_run" }],
  });
  for (const loaded of [
    await withApp("{ build: ., volumes: ['.:/app'] }"),
    await withApp("{ build: . }\n  db: { image: postgres }"),
    await withApp("{ build: . }", scripts({ start: "node ." })),
  ]) {
    expect(loaded.detected.runtime).toBe("docker-compose");
  }
});

test("the workspace's libraries that an app can't import unbuilt are built before each start", async () => {
  const library = (name, fields) => ({
    [`apps/${name}/package.json`]: { name, scripts: { build: "tsc" }, ...fields },
    [`apps/${name}/src/index.ts`]: "",
  });
  const appWith = async (rootScripts) => {
    const { profile } = await detect({
      ...workspace(rootScripts),
      "apps/web/package.json": {
        name: "web",
        scripts: { dev: "vite" },
        dependencies: { ui: "*", raw: "*", live: "*" },
      },
      ...library("ui", { exports: { ".": { import: "./dist/a.js" }, "./*": "./*" }, dependencies: { core: "*" } }),
      ...library("core", { main: "lib", devDependencies: { ui: "*" } }),
      ...library("raw", {
        exports: { ".": { types: "./dist/a.d.ts", default: "./src/index.ts" }, "./*": "./src/*.ts" },
      }),
      ...library("live", { exports: { development: "./src/index.ts", default: "./dist/a.js" } }),
      ...library("unused", { main: "dist/a.js" }),
    });
    return profile.services[0];
  };
  expect(await appWith({})).toMatchObject({
    command: "(cd ../core && npm run build) && (cd ../ui && npm run build) && npm run dev",
    refresh: "restart",
  });
  expect((await appWith({ dev: "npm run dev -w web" })).command).toBe(
    "(cd apps/core && npm run build) && (cd apps/ui && npm run build) && npm run dev",
  );
  expect((await appWith({ dev: "turbo dev" })).command).toBe("npm run dev");
});

test("a page with no manifest is served as it is, unless a generator makes the site", async () => {
  expect((await detect({ "index.html": "" })).profile).toMatchObject({
    tools: [{ name: "python" }],
    services: [{ command: expect.stringContaining("http.server") }],
    previews: [{ port: 8000 }],
  });
  for (const file of ["_config.yml", "Gemfile"]) {
    expect((await detect({ "index.html": "", [file]: "" })).profile.services).toEqual([]);
  }
});
