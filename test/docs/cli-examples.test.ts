import { expect, test } from "vitest";
import { cliCommands } from "../../scripts/docs/cli.ts";
import { eventually } from "../support/home.ts";
import { profilePath, serverOf } from "../support/project.ts";
import { openDesk } from "./desk.ts";
import { shop } from "./shop.ts";
import { standInForNextjs } from "./small-template.ts";

const profile = `version = 1
service = [
  { name = "api", command = "node server.js", env = { ROLE = "the-api" } },
  { name = "db", command = "node db.js", port = 5432 },
]
preview = [{ name = "web", service = "api", port = 3000 }, { name = "admin", service = "db" }]
secrets = { allow = ["STRIPE_KEY", "DATABASE_URL"] }
pool = { spares = 0 }
`;

const files = {
  ...Object.fromEntries(Object.entries(shop).map(([path, text]) => [`shop/${path}`, text])),
  "shop/db.js": `${serverOf('"The database answers"').replace("3000", "5432")}console.log("db started");\n`,
  "shop/.env": "STRIPE_KEY=a-stripe-key-4711\nDATABASE_URL=postgres://ada:a-password-4711@db.example.com/shop\n",
  "shop/fixtures/user.json": "{}",
  "shop/test/.keep": "",
  "shop/seed.sh": "npm run db:seed\n",
  "shop/key.pem": "a key\n",
  "starters/landing/package.json": shop["package.json"],
  profile,
};

const initialize = JSON.stringify({
  jsonrpc: "2.0",
  id: 1,
  method: "initialize",
  params: { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } },
});
const opened = (pattern) => `timeout 30 sh -c 'until grep -qs "${pattern}" ~/opened; do sleep .05; done'; rm ~/opened`;
const page = (task) => `curl -fsS http://web--${task}--shop.localhost:4099`;
/** Replaces the page in one step, sees it served, and waits behind the sync that sent it. */
const edited = (folder, task, text) => `echo '${text}' >~/edit; mv ~/edit ~/${folder}/public/index.html
  ${page(task)} | grep '${text}'; basefork sync ${task}`;
const restarted = (task) => ({
  before: `basefork logs ${task} db >~/earlier`,
  after: `timeout 30 sh -c 'while basefork logs ${task} db | cmp -s - ~/earlier; do :; done'`,
  prints: isUp(task),
});
const isUp = (task) => new RegExp(`web--${task}--`);

/**
 * Every example in the help, in an order that makes sense, run in `~/shop`. `prints` must match its output, followed by
 * that of `after`. `before` prepares for it. It reads `input` from a pipe, or `typed` from a terminal. With `meanwhile`, it
 * runs until it has printed that and the script passes, and then gets Ctrl-C.
 */
const story = {
  "basefork daemon run": { meanwhile: "basefork daemon status | grep 'is running'", prints: /4099/ },
  "basefork doctor": { prints: /This host can run sandboxes/ },
  "basefork init": { after: `grep 'npm run dev' ${profilePath}; cp ~/profile ${profilePath}`, prints: /Wrote/ },
  "basefork init --agents": { after: "cat .mcp.json", prints: /"mcp"/ },
  "basefork plan": { prints: /not provisioned yet/ },
  "basefork provision": { prints: /The base of shop is (ready|sleeping)/ },
  "basefork provision --resume": { prints: /The base of shop is (ready|sleeping)/ },
  "basefork plan --json": { prints: /"state": "(ready|sleeping)"/ },

  "basefork up": { before: "git add -A; git commit -qm Profile", after: page("main"), prints: /<h1>Shop/ },
  "basefork up fix-login -C ../fix-login": { before: "git worktree add -q ../fix-login", prints: isUp("fix-login") },
  "basefork up review --ref origin/fix": {
    before: "git update-ref refs/remotes/origin/fix HEAD; echo Local >public/index.html",
    after: `${page("review")}; basefork rm review`,
    prints: /<h1>Shop/,
  },
  "basefork sync": { after: page("main"), prints: /Synced public\/index.html.*Local/s },
  "basefork up --watch": { meanwhile: edited("shop", "main", "<h1>Shop</h1>"), prints: /Watching/ },
  "basefork sync fix-login --watch": {
    meanwhile: edited("fix-login", "fix-login", "<h1>Login</h1>"),
    prints: /Watching/,
  },
  "basefork ls": { prints: /^fix-login +shop +running/m },
  "basefork status": { prints: isUp("main") },
  "basefork status fix-login --json": { prints: /"name": "fix-login".*"spares": \[/s },
  "basefork open": { after: opened("web--main"), prints: isUp("main") },
  "BROWSER=firefox basefork open fix-login admin": {
    after: opened("firefox http://admin--fix-login"),
    prints: /admin/,
  },
  "basefork ui": { after: opened("/ui/#code="), prints: /signs one browser in/ },
  "basefork ui fix-login": { after: opened("/tasks/fix-login#code="), prints: /signs one browser in/ },
  "basefork ui --project shop --no-open": { prints: /\/ui\/projects\/shop#code=/ },
  "basefork logs": { prints: /The shop is open/ },
  "basefork logs fix-login db -f": { meanwhile: "true", prints: /db started/ },
  "basefork forward 5432": { meanwhile: "curl -fsS 127.0.0.1:5432 | grep database", prints: /127.0.0.1:5432/ },
  "basefork forward fix-login 5432:15432": { meanwhile: "curl -fsS 127.0.0.1:15432 | grep database", prints: /15432/ },

  "basefork exec -- npm test": { prints: /^Tests passed/m },
  "basefork exec fix-login --timeout 30s -- sh -c 'ls | wc -l'": { prints: /^\s*[1-9]\d*$/ },
  "basefork shell": { typed: "pwd; exit", prints: /\/workspace\r/ },
  "basefork shell fix-login api": { typed: "echo $ROLE; exit", prints: /the-api/ },
  "basefork shell -- node": { typed: "console.log(4700 + 11), process.exit()", prints: /4711/ },
  "basefork shell < seed.sh": { prints: /^Seeded/m },
  "basefork cp fixtures :test": { after: "basefork exec -- ls test/fixtures", prints: /user.json/ },
  "basefork cp fix-login:coverage/. ./coverage": {
    before: "basefork exec fix-login -- sh -c 'mkdir coverage; echo Covered >coverage/all.txt'",
    after: "cat coverage/all.txt; rm -r coverage",
    prints: /Covered/,
  },
  "basefork diff": { prints: /^\+\+\+ b\/test\/fixtures\/user.json/m },
  "basefork diff fix-login | git apply --stat": { prints: /coverage\/all.txt +\| +1 \+/ },
  "basefork pull && git merge basefork/main": { after: "ls test/fixtures", prints: /^user.json/m },
  "basefork pull fix-login --worktree": { after: "cat ../fix-login/coverage/all.txt", prints: /Covered/ },

  "basefork checkpoint": { prints: /Saved checkpoint checkpoint-1/ },
  "basefork checkpoint fix-login before-migration": {
    after: "basefork exec fix-login -- sh -c 'mkdir data; touch data/migrated'",
    prints: /Saved checkpoint before-migration/,
  },
  "basefork checkpoints fix-login": { prints: /^before-migration/m },
  "basefork fork fix-login other-idea": { after: "basefork exec other-idea -- ls data", prints: /migrated/ },
  "basefork fork fix-login retry --from before-migration": {
    after: "basefork exec retry -- test ! -e data",
    prints: isUp("retry"),
  },
  "basefork restore fix-login before-migration": { after: "basefork exec fix-login -- mkdir data", prints: /running/ },
  "basefork reset fix-login": { after: "basefork exec fix-login -- test ! -e data", prints: /running/ },
  "basefork pause fix-login": { prints: /paused/ },
  "basefork stop fix-login": { prints: /stopped/ },
  "basefork start fix-login": { after: page("fix-login"), prints: /Login/ },
  "basefork restart fix-login db": restarted("fix-login"),
  "basefork restart": restarted("main"),
  "basefork rm fix-login": { after: "basefork rm -f retry; basefork rm -f other-idea", prints: /Removed fix-login/ },

  "basefork secrets grant": { prints: /STRIPE_KEY +\.env +granted/ },
  "basefork secrets ls": { prints: /DATABASE_URL +\.env +withheld/ },
  "basefork secrets grant --shared DATABASE_URL": { prints: /DATABASE_URL +\.env +granted/ },
  "basefork secrets revoke STRIPE_KEY": { prints: /^(?=.*DATABASE_URL +\.env +granted).*STRIPE_KEY +\.env +withheld/s },
  "basefork secrets revoke": { prints: /DATABASE_URL +\.env +withheld/ },
  "basefork secrets set staging STRIPE_KEY": { input: "a-staging-key", prints: /staging +STRIPE_KEY/ },
  "basefork secrets set staging TLS_KEY < key.pem": { prints: /TLS_KEY/ },
  "basefork secrets ls --sets": { prints: /staging +STRIPE_KEY, TLS_KEY/ },

  "basefork token create ci --project shop --expires 90d": { prints: /covers project shop, and expires/ },
  "basefork token ls": { prints: /ci +project shop/ },
  'basefork token revoke "$TOKEN_ID"': {
    before: "export TOKEN_ID=$(basefork token ls | cut -d' ' -f1)",
    after: "basefork token ls",
    prints: /No tokens/,
  },
  "basefork token create ada --label owner=ada": { prints: /covers owner=ada/ },
  "basefork mcp": { input: initialize, prints: /"serverInfo"/ },
  "basefork mcp --http --project shop": {
    meanwhile: `curl -fsS 127.0.0.1:4098/mcp -H "Authorization: Bearer $(basefork token create)" -d '${initialize}' \
      -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' | grep serverInfo`,
    prints: /4098/,
  },

  "basefork template add landing ../starters/landing": { prints: /Added template landing/ },
  "basefork template ls": { prints: /^landing/m },
  "basefork template rm landing": { after: "basefork template ls", prints: /Removed.*\nnextjs +built in$/ },
  "basefork new hello": { after: "curl -fsS web--hello--hello.localhost:4099", prints: /<h1>Shop/ },
  "basefork new blog --no-start --label owner=ada": { prints: /none/ },
  "basefork ls --all --json": { prints: /^(?=.*"name": "blog").*"name": "main"/s },
  "basefork project ls --label owner=ada": { prints: /^PROJECT.*\nblog +1 +template nextjs$/ },
  "basefork export hello hello.zip": { after: "unzip -l hello.zip", prints: /public\/index.html/ },
  "basefork publish hello ./site": { after: "cat site/index.html", prints: /<h1>Shop/ },
  "basefork spares": {
    before: "timeout 60 sh -c 'until basefork spares | grep -q next; do :; done'",
    prints: /nextjs/,
  },
  "basefork usage --by label": { prints: /^Total +\d/m },
  "basefork usage --month 2027-01 --label owner=ada --csv >ada.csv": { after: "cat ada.csv", prints: /^day,/ },
  "basefork df": { prints: /task +shop\/main/ },
  "basefork project archive hello": { after: "basefork status hello", prints: /stopped/ },
  "basefork rm hello --force": { prints: /Removed hello/ },
  "basefork project rm blog": { prints: /Removed blog/ },
  "basefork gc --dry-run": { prints: /Would free|Nothing to delete/ },
  "basefork gc --orphans": { prints: /Freed|Nothing to delete/ },

  "source <(basefork completion bash)    # in ~/.bashrc": { after: "complete -p basefork", prints: /-F \w+ basefork/ },
  "source <(basefork completion zsh)     # in ~/.zshrc, after compinit": {
    zsh: true,
    after: "echo $_comps[basefork]",
    prints: /^_basefork/,
  },
  "basefork completion fish > ~/.config/fish/completions/basefork.fish": {
    before: "mkdir -p ~/.config/fish/completions",
    after: "fish -c 'complete -C \"basefork prov\"'",
    prints: /^provision/,
  },
  "basefork daemon status --json": { prints: /"url": "http:\/\/127.0.0.1:4099"/ },
  "basefork daemon stop": { after: "basefork daemon status", prints: /not running/ },
};

/** It downloads Compose, so it needs a network. */
const online = { "basefork doctor --fix": { prints: /✔ Docker Compose/ } };

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

async function tell(desk, example, { before = "", after = "", input, typed, zsh, meanwhile, prints }) {
  if (before) await desk.run(before);
  let script = `{ ${example}\n} ${input ? `<<<${quoted(input)}` : ""} || exit\n${after}`;
  if (typed) script = `script -qec ${quoted(example)} /dev/null <<<${quoted(typed)}`;
  if (zsh) script = `zsh -efc ${quoted(`autoload compinit; compinit -u\n${script}`)}`;
  const passes = () => desk.run(meanwhile).then(() => true);
  desk.transcript = "";
  if (meanwhile) await desk.interrupt(example, { ready: prints, meanwhile: () => eventually(passes) });
  else await desk.run(script);
  expect.soft(desk.transcript.trim(), example).toMatch(prints);
}

test("every example in the help is in a story", async () => {
  const examples = (await cliCommands()).flatMap((command) => command.examples);
  expect(Object.keys({ ...story, ...online }).sort()).toEqual(examples.sort());
});

test("the help's examples work", { timeout: 600_000 }, async () => {
  const desk = await openDesk({ env: { BROWSER: "browser" } });
  await desk.write(files);
  const browser = '#!/bin/sh\necho "$(basename "$0") $1" >>~/opened\n';
  await desk.write({ "bin/browser": browser, "bin/firefox": browser }, { mode: 0o755 });
  await standInForNextjs(desk);
  await desk.run(`cd shop; rm ${profilePath}; git init -qb main; git add -A; git commit -qm Start`);
  for (const [example, step] of Object.entries(story)) await tell(desk, example, step);
});

test("and so do those that download", async () => {
  const desk = await openDesk({ online: true });
  for (const [example, step] of Object.entries(online)) await tell(desk, example, step);
});
