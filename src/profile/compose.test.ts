import { expect, test } from "vitest";
import { profileOf, sourceOf } from "../../test/support/profile-project.ts";
import { defaultLimits } from "../api/limits.ts";
import { detectedProfileText } from "./load.ts";

const database =
  "  db:\n    image: postgres:17\n    ports: [5432:5432]\n    volumes: [./init.sql:/docker-entrypoint-initdb.d/a.sql]\n";
const mail = "  mail:\n    image: mailpit\n    ports: [1025:1025, 8025:8025]\n";
const stack = {
  "compose.yaml": `services:\n${mail}  api:\n    build: api\n    ports: [8080:80]\n    depends_on: [db, mail]\n${database}`,
  "api/Dockerfile": "FROM node:22",
  "init.sql": "",
};
const withCompose = (text) => profileOf(stack, `version = 1\nruntime = "docker-compose"\n${text}`);

test("a project whose containers run its code is detected as Compose alone, and init writes the same profile", async () => {
  const { detected, profile, compose } = await profileOf(stack);
  expect(detected).toMatchObject({ runtime: "docker-compose", ports: [8025, 8080] });
  expect(compose.previewCandidates).toContainEqual({ service: "api", port: 8080, file: "compose.yaml", line: 7 });
  expect(profile.previews.map(({ service }) => service)).toEqual(["api", "mail"]);
  expect(profile.compose.images).toEqual(["mailpit", "node:22", "postgres:17"]);
  expect(profile.prepare).toMatchObject([
    { action: "pull" },
    { action: "build", inputs: ["api/Dockerfile"] },
    { action: "seed", needs: ["db"], inputs: ["init.sql"] },
  ]);
  const written = await detectedProfileText(await sourceOf(stack), defaultLimits);
  expect((await profileOf(stack, written)).profile).toEqual(profile);
});

test("a test runner's port gets no preview", async () => {
  const { profile } = await profileOf({
    "compose.yaml": "services:\n  api: { build: ., ports: [8000] }\n  playwright: { build: ., ports: [9323] }",
    Dockerfile: "FROM scratch",
  });
  expect(profile.previews.map(({ service }) => service)).toEqual(["api"]);
});

test("with only databases in Compose, the app is detected as a native service that waits for them", async () => {
  const { profile } = await profileOf({
    "compose.yaml": `services:\n${database}${mail}`,
    "package.json": { scripts: { dev: "vite" }, dependencies: { vite: "8", pg: "8" } },
  });
  expect(profile.services).toMatchObject([
    { name: "db", command: "" },
    { name: "app", needs: ["db"] },
    { name: "mail" },
  ]);
  expect(profile.previews).toMatchObject([{ name: "web", service: "app" }]);
});

test("a preview finds the project's own service, a step waits as its container would, and the override is left out", async () => {
  const { profile } = await withCompose(`compose_files = ["compose.yaml", ".tde/compose.sandbox.yaml"]
[[setup]]
id = "seed"
command = "x"
container = "api"
[[preview]]
name = "web"`);
  expect(profile.compose.files).toEqual(["compose.yaml"]);
  expect(profile.previews).toEqual([{ name: "web", service: "api" }]);
  expect(profile.setup).toMatchObject([{ container: "api", needs: ["db", "mail"] }]);
});

test.each([
  ['[services]\nrequired = ["bd"]', '4: services.required "bd" names no service'],
  ['compose_files = ["absent.yaml"]', '3: compose_files "absent.yaml" names no file'],
  ['compose_files = ["../compose.yaml"]', "3: compose_files leaves the project"],
  ['[[setup]]\nid = "a"\ncommand = "x"\ncontainer = "b"', '6: setup.container "b" names no Compose service'],
  ['[[service]]\nname = "db"\npreset = "postgres"', '4: service.name makes a service "db", and Compose has one'],
])("refuses %j", async (text, message) => {
  await expect(withCompose(text)).rejects.toThrow(`sandbox.toml:${message}`);
});

test("a service's source includes its configs, bind volumes, further contexts, and the build of a sibling's image", async () => {
  const text = `services:
  api:
    image: own
    build: { context: api, additional_contexts: [lib=./lib] }
    configs: [settings]
    volumes: [pages:/pages]
    depends_on: [db]
  job: { image: own }
${database}configs: { settings: { file: ./api.conf } }
volumes: { pages: { driver_opts: { o: bind, device: "\${PWD}/pages" } } }`;
  const { profile } = await profileOf(
    {
      ...stack,
      "compose.yaml": text,
      "api/Dockerfile": "# syntax=docker/dockerfile:1\nFROM node:22\nCOPY --from=lib . .",
    },
    'version = 1\nruntime = "docker-compose"\nservices = { required = ["api"] }',
  );
  const builtFrom = ["api", "api/Dockerfile", "lib"];
  expect(profile.services.slice(1).map(({ compose }) => compose)).toMatchObject([
    { mounts: ["pages", "api.conf"], builtFrom },
    { builtFrom },
  ]);
  expect(profile.compose.images).toEqual(["docker/dockerfile:1", "node:22", "postgres:17"]);
  expect(profile.prepare.at(-1)).toMatchObject({ action: "seed", needs: ["db"] });
});
