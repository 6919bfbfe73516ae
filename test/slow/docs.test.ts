import { afterAll, beforeAll, describe, test } from "vitest";
import { follow } from "../docs/follow.ts";
import { checkout } from "../docs/markdown.ts";
import { shop } from "../docs/shop.ts";
import { buildShopImages } from "../support/compose-shop.ts";
import { useDaytona } from "../support/daytona/double.ts";
import { DockerEngine, standInImages } from "../support/docker-engine.ts";
import { profilePath } from "../support/project.ts";

const here = "test/slow/docs.test.ts";
const followHere = (page, options) => follow(page, here, { hasTask: false, ...options });
const long = { timeout: 1_800_000 };
/** On a loaded machine, Next.js takes more than the default minute over its first page. */
const bePatient = `mkdir -m 700 ~/.basefork; echo 'limits.readiness = "10m"' >~/.basefork/config.toml`;

const setups = {
  "docs/contributing.md": { hasTask: false },
  "docs/dashboard.md": { prints: ["/ui/"] },
  "docs/local-provider.md": { asUser: true, last: "test ! -e ~/.basefork" },
  "docs/spares.md": { files: { [profilePath]: shop[profilePath].replace(/^pool.*/m, "") } },
  "docs/storage.md": { first: "basefork checkpoint" },
};

test.for(Object.keys(setups))("the examples in %s work", (page) => follow(page, here, setups[page]));

test("the README's first command takes a clone to a running app", long, () =>
  followHere("README.md", {
    online: true,
    first: `${bePatient}; git clone -q '${checkout}' ~/basefork; cd ~/basefork`,
    last: `curl -sS "$(basefork status hello --json | node -p 'JSON.parse(fs.readFileSync(0)).previews[0].portUrl')"`,
    prints: ["This host can run sandboxes.", "web--hello", "Your app is being built"],
  }),
);

test("the examples in the app builder's guide work", long, () =>
  followHere("docs/apps.md", {
    online: true,
    first: bePatient,
    last: "unzip -p bakery.zip app/page.jsx; cat sites/bakery/index.html",
    prints: ["200 true", "bakery paused", "[ 'bakery' ]", "clsx@", "return <h1>Fresh bread", "<!DOCTYPE html>"],
  }),
);

describe("with Daytona's double", () => {
  const double = useDaytona();

  test("the examples in its page work", long, () =>
    followHere("docs/daytona.md", { online: true, env: double.setup.env, prints: ["fix-login is running"] }),
  );
});

describe("with a Docker engine", () => {
  let engine;
  beforeAll(async () => {
    engine = await DockerEngine.start();
    await Promise.all([engine.buildStandIn(), buildShopImages(engine)]);
    for (const tag of ["20", "22-slim"]) await engine.api.getImage(standInImages.node).tag({ repo: "node", tag });
  });
  afterAll(() => engine?.close());

  test.for(["docs/providers.md", "docs/docker.md"])("the examples in %s work", long, (page) =>
    followHere(page, { env: { DOCKER_HOST: engine.address }, prints: ["started one on", "fix-login is running"] }),
  );

  const files = {
    [profilePath]: null,
    "seed/products.sql": "CREATE TABLE products (name text);\nINSERT INTO products VALUES ('anvil');\n",
    "migrations/first.sql": "",
    "compose.yaml": `services:
  db:
    image: images.test/postgres:1
    environment: { POSTGRES_PASSWORD: postgres }
    volumes: [./seed:/seed]
  api:
    image: images.test/node:1
    working_dir: /app
    command: node server.js
    ports: ["3000:3000"]
`,
    "compose.dev.yaml": "services: { api: { volumes: [.:/app] } }\n",
  };

  test("the examples in docs/compose.md work", long, () =>
    followHere("docs/compose.md", {
      online: true,
      env: { DOCKER_HOST: engine.address },
      files,
      prints: ["The shop is open", "anvil"],
    }),
  );
});
