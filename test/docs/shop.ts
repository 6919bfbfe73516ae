import { profilePath, serverOf } from "../support/project.ts";

const scripts = {
  dev: "node server.js",
  test: "grep '<h1>' public/index.html && echo Tests passed",
  build: "mkdir -p dist && cp -r public/. dist",
  "db:migrate": "mkdir -p data && cp db/schema.sql data && echo Migrated",
  "db:seed": "mkdir -p data && cp db/seed.sql data && echo Seeded",
};

/** The project of the docs' examples. It has no dependencies, so it installs with no network. */
export const shop = {
  ".gitignore": "node_modules\n.env\ndata\ndist\n",
  ".env": "SESSION_KEY=a-session-key-4711\nSTRIPE_KEY=a-stripe-key-4711\n",
  "package.json": JSON.stringify({ name: "shop", scripts }, null, 2),
  "package-lock.json": JSON.stringify({ name: "shop", lockfileVersion: 3, packages: { "": { name: "shop" } } }),
  "server.js": `${serverOf('require("node:fs").readFileSync("public/index.html")')}console.log("The shop is open");\n`,
  "api.js": serverOf('"The API answers"'),
  "public/index.html": "<h1>Shop</h1>\n",
  "db/schema.sql": "CREATE TABLE products (name text);\n",
  "db/seed.sql": "INSERT INTO products VALUES ('anvil');\n",
  [profilePath]: `version = 1
start = "node server.js"
preview = [{ name = "web", port = 3000 }]
pool = { spares = 0 }
`,
};
