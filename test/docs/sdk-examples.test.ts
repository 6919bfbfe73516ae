import { expect, test } from "vitest";
import { openDesk } from "./desk.ts";
import { blocksOf } from "./markdown.ts";
import { shop } from "./shop.ts";
import { standInForNextjs } from "./small-template.ts";

/**
 * What the reference's examples must do, each under a text that only it holds, in the order in which they run. `before`
 * and `after` are code in the example's own block, and `prints` must match what that block writes.
 */
const story = {
  "Basefork.connect()": { prints: /^http:\/\/web--fix-login--shop/ },
  "basefork.create(": { after: "console.log(app.state, app.labels)", prints: /web--bakery.*running.*ada/s },
  "basefork.events(": {
    before: "acting = meanwhile(async () => (await task.pause()).start(), 'running')",
    prints: /fix-login paused.*fix-login running/s,
  },
  'task.exec("npm test", {': { after: "console.log(exitCode, stdout)", prints: /^0 .*\nTests passed/s },
  "task.stream(": { after: 'console.log(await task.files.read("dist/index.html"))', prints: /mkdir -p dist.*Shop/s },
  "task.terminal(": { prints: /server\.js/ },
  "task.fetch(": { after: "console.log(status, text)", prints: /^200 <h1>Shop/ },
  "task.forward(": {
    before: `await task.exec("PORT=5432 node api.js >/dev/null 2>&1 & until curl -s localhost:5432; do sleep .1; done");
      const migrate = async (url) => console.log(await (await fetch(url.replace("postgres", "http"))).text());`,
    prints: /The API answers/,
  },
  "files.writeMany(": {
    before: 'const [page, logo] = ["<h1>Hello</h1>", Buffer.of(137, 80)]',
    after: 'console.log(await task.files.readBytes("public/logo.png"))',
    prints: /<Buffer 89 50>/,
  },
  "files.edit(": { after: 'console.log(await task.files.read("app/page.jsx"))', prints: /^<h1>Shop<\/h1>/ },
  "files.list(": { after: "console.log(entries[0].path, cursor)", prints: /^app\/page.jsx null/ },
  "files.search(": { after: "console.log(matches.map((it) => it.path))", prints: /^\[ 'app\/page.jsx' \]/ },
  "files.watch(": {
    before: 'acting = meanwhile(() => task.files.write("app/layout.jsx", ""), "layout")',
    prints: /(created|changed) app\/layout.jsx/,
  },
  "task.checkpoint(": {
    after: 'console.log(exitCode, (await task.exec("ls half-migrated")).stderr)',
    prints: /^1 .*No such file/,
  },
  "task.pull(": { after: "console.log(branch, files)", prints: /^basefork\/fix-login.*app\/page.jsx/s },
  "task.fork(": { prints: /^0$/m },
  "tokens.create(": {
    after: `using ada = await Basefork.connect({ url: "http://127.0.0.1:4099", token });
      console.log((await ada.list()).map((it) => it.name))`,
    prints: /^\[ 'bakery' \]/,
  },
  "instanceof BaseforkError": { prints: /^unknown_task Its tasks: fix-login\./ },
};

// The page is held to the TSDoc by references.test.ts.
const examples = blocksOf("docs/sdk.md").map(({ text }) => text);
const exampleWith = (text) => examples.filter((example) => example.includes(text));

test("every example in the TSDoc is in the story", () => {
  expect(Object.keys(story).flatMap(exampleWith).sort()).toEqual([...examples].sort());
  expect(Object.keys(story)).toHaveLength(examples.length);
});

const program = (blocks) => `
import { Basefork, BaseforkError } from "basefork";
const basefork = await Basefork.connect();
let task, signal, meanwhile, acting;
async function begin() {
  await acting;
  task = await basefork.get("fix-login").catch(() => undefined);
  const ending = new AbortController();
  signal = ending.signal;
  // Acts until the example has logged the word, then ends its loop.
  meanwhile = async (act, word) => {
    const { log } = console;
    console.log = (...parts) => (log(...parts), parts.join().includes(word) && ending.abort());
    while (!ending.signal.aborted) await new Promise((resolve) => setTimeout(resolve, 50)).then(act);
    console.log = log;
  };
  console.log("\\n=====");
}
${blocks.map((block) => `await begin();\n{\n${block}\n}`).join("\n")}
`;

test("the TSDoc's examples work", async () => {
  const desk = await openDesk();
  const { scripts } = JSON.parse(shop["package.json"]);
  const manifest = JSON.stringify({ scripts: { ...scripts, migrate: "touch half-migrated; false" } });
  const files = Object.entries({ ...shop, "package.json": manifest });
  await desk.write(Object.fromEntries(files.map(([path, text]) => [`shop/${path}`, text])));
  const steps = Object.entries(story);
  const blocks = steps.map(([text, { before = "", after = "" }]) => `${before};\n${exampleWith(text)[0]}\n${after}`);
  await desk.write({ "examples.mts": program(blocks) });
  await standInForNextjs(desk);
  await desk.run("cd shop; git init -qb main; git add -A; git commit -qm Start");

  const [, ...outputs] = (await desk.run(`node --import '${import.meta.resolve("tsx")}' ~/examples.mts`)).split(
    "=====\n",
  );
  for (const [index, [text, { prints }]] of steps.entries()) expect.soft(outputs[index], text).toMatch(prints);
});
