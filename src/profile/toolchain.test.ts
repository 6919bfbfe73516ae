import { expect, test } from "vitest";
import { profileOf } from "../../test/support/profile-project.ts";

const node = (files, fields = {}) => ({ "package.json": fields, ...files });
const python = (requires) => ({ "pyproject.toml": `[project]\nrequires-python = "${requires}"` });

test.each([
  ["node", node({})],
  ["node@20.11.0", node({ ".nvmrc": "\uFEFF# ours\r\nv20.11.0 \r\n" }, { engines: { node: "18" } })],
  ["node@20", node({ ".nvmrc": "lts/Iron" })],
  ["node@24 || 26", node({ ".nvmrc": "lts/*" })],
  ["node", node({ ".nvmrc": "stable" })],
  ["node@22", node({ ".node-version": "22\n" })],
  ["node@22.1.0", node({ ".tool-versions": "ruby 3.3.0\r\nnodejs\t22.1.0 20.0.0\r\n" })],
  ["node@22", node({ "mise.toml": '[tools]\nnode = [{ version = "22" }, "20"]' })],
  ["node@>=18 <23", node({}, { engines: { node: ">=18 <23" } })],
  ["python@3.12", { ...python(">=3.9"), ".python-version": "3.12\n" }],
  ["python@>=3.9 <4", python(">= 3.9, != 3.9.1, <4")],
  ["python@^3.11", python("~=3.11")],
  ["python@~3.11.2", python("~=3.11.2")],
  ["python@3.12.*", python("==3.12.*")],
  ["go@>=1.22", { "go.mod": "module a\n\ngo 1.22\n" }],
  ["go@>=1.24.1", { "go.mod": "module a\ngo 1.22\ntoolchain go1.24.1\n" }],
  ["rust@1.85", { "Cargo.toml": "", "rust-toolchain.toml": '[toolchain]\nchannel = "1.85"' }],
  ["rust", { "Cargo.toml": "", "rust-toolchain": "stable\n" }],
  ["rust@>=1.80", { "Cargo.toml": '[package]\nname = "a"\nrust-version = "1.80"' }],
  ["node, go", node({ "go.mod": "module a" })],
])("%s is read from the project (%#)", async (toolchain, files) => {
  expect((await profileOf(files)).detected.toolchain).toBe(toolchain);
});

test("a version that names no release is refused, unless the profile gives one", async () => {
  const files = node({ ".nvmrc": "my-alias" });
  await expect(profileOf(files)).rejects.toThrow('.nvmrc asks for node "my-alias"');
  expect((await profileOf(files, 'version = 1\ntoolchain = "node@22"')).profile.tools).toEqual([
    { name: "node", version: "22" },
  ]);
});

const berry = (version) => ({ "yarn.lock": `# generated\n\n__metadata:\n  version: ${version}\n` });

test.each([
  ["pnpm@9.1.0", "pnpm install --no-lockfile", node({}, { packageManager: "pnpm@9.1.0+sha512.abc" })],
  [
    "pnpm@10",
    "pnpm install --frozen-lockfile",
    node({ "pnpm-lock.yaml": `lockfileVersion: '9.0'\n${"#".repeat(2e6)}` }),
  ],
  [
    "pnpm@8",
    "pnpm install --frozen-lockfile",
    node({ "pnpm-lock.yaml": "lockfileVersion: '6.0'" }, { engines: { pnpm: ">=8" } }),
  ],
  ["pnpm@7", "pnpm install --frozen-lockfile", node({ "pnpm-lock.yaml": "lockfileVersion: 5.4" })],
  ["pnpm@8", "pnpm install --no-lockfile", node({ "pnpm-workspace.yaml": "", ".nvmrc": "16" })],
  ["'pnpm@^9.2'", "pnpm install --frozen-lockfile", node({ "pnpm-lock.yaml": "" }, { engines: { pnpm: "^9.2" } })],
  ["yarn@1", "yarn install --frozen-lockfile", node({ "yarn.lock": "# yarn lockfile v1" })],
  ["@yarnpkg/cli-dist@3", "yarn install --immutable", node(berry(6))],
  ["@yarnpkg/cli-dist@4", "yarn install --immutable", node(berry(8), { engines: { yarn: ">=1" } })],
  ["@yarnpkg/cli-dist@4.5.0", "yarn install --no-immutable", node({}, { packageManager: "yarn@4.5.0" })],
  ["bun@1", "bun install --frozen-lockfile", node({ "bun.lock": "" })],
  ["bun@1.2.0", "bun install --no-save", node({ "bunfig.toml": "", ".bun-version": "1.2.0" })],
])("%s is installed, for %s", async (manager, install, files) => {
  const { profile } = await profileOf(files);
  expect(profile.prepare.map(({ command }) => command.split(" &&")[0])).toEqual([`npm install --global ${manager}`]);
  expect(profile.setup[0].command).toBe(install);
  expect((await profileOf(files, 'version = 1\ntoolchain = "node"')).profile.prepare).toEqual(profile.prepare);
});

test.each([
  ["11.2.0", undefined, ">=22.13"],
  ["11.2.0", ">=18", ">=22.13"],
  ["11.2.0", "24", "24"],
  ["10.2.0", ">=18", ">=18"],
])("pnpm %s, with Node %s in engines, gets Node %s", async (pnpm, range, version) => {
  const { profile } = await profileOf(node({}, { packageManager: `pnpm@${pnpm}`, engines: { node: range } }));
  expect(profile.tools).toEqual([{ name: "node", version }]);
});

test("a package manager in toolchain wins, and brings Node", async () => {
  const files = node({ ".nvmrc": "22" }, { packageManager: "pnpm@10.0.0" });
  expect((await profileOf(files, 'version = 1\ntoolchain = "pnpm@9"')).profile).toMatchObject({
    tools: [{ name: "node", version: "22" }],
    prepare: [{ id: "@install-pnpm", command: expect.stringMatching(/^npm install --global pnpm@9 /), inputs: [] }],
  });
});

test("a profile with no toolchain gets those of the folders that it uses", async () => {
  const files = { "web/package.json": {}, "web/.nvmrc": "22", "api/uv.lock": "", "cli/go.mod": "" };
  const text =
    'version = 1\nsetup = [{ id = "a", command = "x", cache_key = "api/uv.lock" }]\nservice = [{ name = "a", command = "x", cwd = "web" }]';
  expect((await profileOf(files, text)).profile.tools).toEqual([
    { name: "node", version: "22" },
    { name: "python", version: "*" },
    { name: "uv", version: "*" },
  ]);
});
