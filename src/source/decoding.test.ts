import { expect, test } from "vitest";
import { profileOf, sourceOf } from "../../test/support/profile-project.ts";
import { folderWith } from "../../test/support/source-repository.ts";
import { readSettings } from "../daemon/settings.ts";

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
const latin1 = (text) => Buffer.from(text, "latin1");
const profile = ".basefork/sandbox.toml";

const node = {
  "package.json": '{\n  "scripts": { "dev": "vite" },\n  "devDependencies": { "vite": "8" }\n}\n',
  "pnpm-lock.yaml": "lockfileVersion: '6.0'\n",
  ".nvmrc": "22.3.0\n",
  ".env.example": 'TITLE="Café menu"\n',
};
const python = {
  "requirements.txt": "flask==3.0.0\n",
  "app.py": "from flask import Flask\napp = Flask(__name__)\n",
  ".tool-versions": "python 3.12.1\n",
};
const compose = {
  [profile]: 'version = 1\nruntime = "docker-compose"\n[env]\nTITLE = "Café menu"\n',
  "compose.yaml": 'services:\n  web:\n    image: nginx\n    ports:\n      - "${PORT}:80"\n',
  ".env": "PORT=8080\n",
};

test.each([
  ["a BOM and CR", (text) => `\ufeff${text.replaceAll("\n", "\r")}`],
  ["UTF-16 and CRLF, as PowerShell writes", (text) => utf16(text.replaceAll("\n", "\r\n"))],
  ["big-endian UTF-16 and no final newline", (text) => utf16(text.trimEnd()).swap16()],
])("files saved with %s give what the clean ones give", async (_, save) => {
  const expected = [
    [node, { detected: { stack: "vite" }, profile: { env: { TITLE: "Café menu" }, tools: [{ version: "22.3.0" }] } }],
    [python, { detected: { stack: "flask", toolchain: "python@3.12.1" } }],
    [compose, { detected: { ports: [8080] }, profile: { env: { TITLE: "Café menu" } } }],
  ];
  for (const [files, some] of expected) {
    const loaded = await profileOf(Object.fromEntries(Object.entries(files).map(([path, it]) => [path, save(it)])));
    expect(loaded).toMatchObject(some);
    expect(loaded).toEqual(await profileOf(files));
  }
  const home = folderWith({ "config.toml": save('[limits]\nhidden_names = ["café"]\n') });
  expect(readSettings(home.root).limits.hiddenNames).toEqual(["café"]);
  const source = await sourceOf({ ".npmrc": save("_authToken=npm_0123456789\n") });
  expect([...source.paths]).toEqual([]);
});

test.each([
  [profile, latin1('version = 1\nenv.TITLE = "Café"'), 2, "UTF-8"],
  [profile, Buffer.from("version = 1", "utf16le"), 1, "UTF-8"],
  [profile, "version = 1\nstart = “npm start”", 2, "curly quotes"],
  [profile, "version =\u00a01", 1, "no-break"],
  [profile, "```toml\nversion = 1\n```", 1, "Markdown"],
  ["compose.yaml", latin1("services:\n  a:\n    command: café"), 3, "UTF-8"],
  ["compose.yaml", Buffer.from("services: {}", "utf16le"), 1, "UTF-8"],
  ["compose.yaml", "services:\n  a:\n    image: “nginx”", 3, "curly quotes"],
  ["compose.yaml", "services:\n\u00a0\u00a0a:\n\u00a0\u00a0\u00a0\u00a0image: nginx", 2, "no-break"],
  ["compose.yaml", "services:\n  a:\n    image:\u00a0nginx", 3, "no-break"],
  ["compose.yaml", "```yaml\nservices: {}\n```", 1, "Markdown"],
  ["package.json", "{\n  “name”: “app”\n}", 2, "curly quotes"],
])("a stray character in %s is named, with its line (%#)", async (path, content, line, cause) => {
  await expect(profileOf({ [path]: content })).rejects.toMatchObject({
    message: expect.stringContaining(`${path}:${line}`),
    hint: expect.stringContaining(cause),
  });
});

test("a comment in another encoding is no fault, and an example's garbled value is left out by name", async () => {
  expect((await profileOf({}, latin1('# Café\nversion = 1\nenv.A = "b"'))).profile.env).toEqual({ A: "b" });
  const { document, warnings } = await profileOf({ ".env.example": latin1("A=b\nTITLE=Café") });
  expect(document.env).toEqual({ A: "b" });
  expect(warnings).toMatchObject([{ message: expect.stringMatching(/^TITLE .*UTF-8/) }]);
});
