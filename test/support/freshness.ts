import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { launchBrowser } from "./browser.ts";
import { get } from "./home.ts";
import { output, projectWith, sharedHome } from "./project.ts";
import { next14, next16, viteReact } from "./sample-apps.ts";
import { readySpares, upFrom } from "./spares.ts";

/** Each edit is claimed once, unless CLAIMS asks for that many claims of each framework with random edits. */
const claims = process.env.CLAIMS && Number(process.env.CLAIMS);

const profile = `[[setup]]
id = "deps"
command = "npm install --no-package-lock --no-audit --no-fund"
cache_key = "package.json"
[[task_setup]]
id = "migrate"
command = "cat migrations/* > ~/schema"
cache_key = "migrations/*"
[[service]]
name = "app"
command = "npm run dev"
reloads = true
[[preview]]
name = "web"
[env]
NEXT_TELEMETRY_DISABLED = "1"
`;
const common = { ".gitignore": "node_modules\n.next\n", "migrations/1": "schema-one" };

const constant = (text) => `export default "${text}";\n`;
const page = (text) => `export default function Page() { return <p>${text}</p>; }\n`;
const homePage = (text) => `import part from "../lib/part";
import moved from "../lib/moved";
export default function Page() { return <p>${text} {part} {moved} {process.env.FROM_CONFIG}</p>; }\n`;

/** An edit gives the files to write (null deletes one), and for each path what its answer must hold, or its status. */
const next = (files) => ({
  files: {
    ...files,
    "next.config.mjs": 'import value from "./value.mjs";\nexport default { env: { FROM_CONFIG: value } };\n',
    "value.mjs": constant("old-value"),
    "lib/part.js": constant("old-part"),
    "lib/moved.js": constant("old-moved"),
    "app/page.jsx": homePage("old-home"),
    "app/doomed/page.jsx": page("doomed"),
    "app/before/page.jsx": page("renamed"),
    "app/schema/route.js":
      'import fs from "node:fs";\nexport const GET = () => new Response(fs.readFileSync("/home/user/schema"));\n',
  },
  edits: {
    changed: (text) => [{ "app/page.jsx": homePage(`home-${text}`) }, { "/": `home-${text}` }],
    imported: (text) => [{ "lib/part.js": constant(`part-${text}`) }, { "/": `part-${text}` }],
    added: (text) => [{ [`app/${text}/page.jsx`]: page(`new-${text}`) }, { [`/${text}`]: `new-${text}` }],
    deleted: () => [{ "app/doomed/page.jsx": null }, { "/doomed": 404 }],
    renamed: () => [
      { "app/before/page.jsx": null, "app/after/page.jsx": page("renamed") },
      { "/after": "renamed", "/before": 404 },
    ],
    resolved: (text) => [
      { "lib/moved.js": null, "lib/moved.jsx": constant(`moved-${text}`) },
      { "/": `moved-${text}` },
    ],
    configured: (text) => [{ "value.mjs": constant(`value-${text}`) }, { "/": `value-${text}` }],
    migrated: (text) => [{ "migrations/2": text }, { "/schema": `schema-one${text}` }],
  },
});

const viteConfig = `import react from "@vitejs/plugin-react";
import value from "./value.js";
export default { plugins: [react(), { name: "title", transformIndexHtml: (html) => html + value }] };\n`;
const app = (text) => `import { useState } from "react";
import part from "./part";
import moved from "./moved";
const pages = import.meta.glob("./pages/*.js", { eager: true });
export default function App() {
  const [count, setCount] = useState(0);
  return <button onClick={() => setCount(count + 1)}>${text} {count} {part} {moved} {Object.keys(pages).length}</button>;
}\n`;

const vite = {
  files: {
    ...viteReact,
    "vite.config.js": viteConfig,
    "value.js": constant("old-value"),
    "src/App.jsx": app("old-home"),
    "src/part.js": constant("old-part"),
    "src/moved.js": constant("old-moved"),
    "src/pages/doomed.js": constant("doomed"),
    "src/pages/before.js": constant("renamed"),
  },
  edits: {
    changed: (text) => [{ "src/App.jsx": app(`home-${text}`) }, { "/src/App.jsx": `home-${text}` }],
    imported: (text) => [{ "src/part.js": constant(`part-${text}`) }, { "/src/part.js": `part-${text}` }],
    added: (text) => [{ [`src/pages/${text}.js`]: constant(text) }, { "/src/App.jsx": `/src/pages/${text}.js` }],
    deleted: () => [
      { "src/pages/doomed.js": null },
      { "/src/App.jsx": /^(?!.*doomed)/s, "/src/pages/doomed.js": /^(?!.*"doomed")/s },
    ],
    renamed: () => [
      { "src/pages/before.js": null, "src/pages/after.js": constant("renamed") },
      { "/src/App.jsx": /^(?!.*before\.js).*after\.js/s },
    ],
    resolved: (text) => [
      { "src/moved.js": null, "src/moved.jsx": constant(text) },
      { "/src/App.jsx": "/src/moved.jsx" },
    ],
    configured: (text) => [{ "value.js": constant(`value-${text}`) }, { "/": `value-${text}` }],
    migrated: (text) => [{ "migrations/2": text }, {}],
  },
};

/** Makes the edits, and returns a check that asks for all their paths at once, so that each request is a first one. */
function edit(project, framework, kinds, text) {
  const made = kinds.map((kind) => framework.edits[kind](text));
  for (const [path, content] of made.flatMap(([files]) => Object.entries(files))) {
    if (content === null) rmSync(project.at(path), { force: true });
    else project.write({ [path]: content });
  }
  return (task) =>
    Promise.all(
      made.flatMap(([, answers]) =>
        Object.entries(answers).map(async ([path, wanted]) => {
          const { status, text: body } = await get(task.previews[0].url + path);
          if (typeof wanted === "number") expect(status, `${kinds}: ${path}`).toBe(wanted);
          else expect(body, `${kinds}: ${path}`).toMatch(wanted);
        }),
      ),
    );
}

function rounds(framework, usual) {
  if (!claims) return usual;
  const kinds = fc.uniqueArray(fc.constantFrom(...Object.keys(framework.edits)), { minLength: 1, maxLength: 2 });
  // A migration makes the task fork cold, and so is no claim.
  return fc.sample(
    fc.tuple(
      kinds.filter((some) => !some.includes("migrated")),
      kinds,
    ),
    claims,
  );
}

/** Each round is the edits for a claim, and those for a sync after it. */
const cases = [
  [
    "Next.js 14",
    next(next14),
    [
      [
        ["changed", "imported", "renamed"],
        ["added", "deleted"],
      ],
    ],
  ],
  ["Next.js 16", next(next16), [[["changed"], ["added", "deleted"]]]],
  [
    "Vite",
    vite,
    [
      [["changed"], ["added", "deleted"]],
      [["renamed"], ["imported", "migrated"]],
      [["resolved"], ["configured"]],
    ],
  ],
];

export function describeFreshness(...frameworks: string[]) {
  const shared = sharedHome();
  test.each(cases.filter(([name]) => frameworks.includes(name)))(
    "the first response after a claim or a sync is fresh: %s",
    { timeout: (claims || 10) * 60_000 },
    async (title, framework, usual) => {
      const project = projectWith(shared, { ...common, ...framework.files }, profile);
      const { project: name } = await project.provision();
      for (const [round, [atClaim, atSync]] of rounds(framework, usual).entries()) {
        await readySpares(shared.basefork, name);
        const afterClaim = edit(project, framework, atClaim, `claim${round}`);
        const { task, claimed, started } = await upFrom(project, `round-${round}`);
        await afterClaim(task);
        expect(claimed).toBe(true);
        const mustRestart = atClaim.some((kind) => kind === "resolved" || kind === "configured");
        expect(started, `${atClaim}`).toEqual(mustRestart ? ["app"] : []);

        const afterSync = edit(project, framework, atSync, `sync${round}`);
        await (atSync.includes("migrated") ? project.up(task.name) : task.sync());
        await afterSync(task);

        if (round === 0) {
          const [files, answers] = framework.edits.added("written");
          await task.files.writeMany(files);
          for (const [path, wanted] of Object.entries(answers)) expect((await task.fetch(path)).text).toMatch(wanted);
        }

        const traces = [await task.files.list(), await task.diff(), await task.logs()];
        expect(JSON.stringify(traces)).not.toContain("basefork-probe");
        expect(
          await output(task, "find . -name '*basefork-probe*' -not -path './.next/*' -not -path './node_modules/*'"),
        ).toBe("");
        await task.remove({ force: true });
        project.git("checkout", ".");
        project.git("clean", "-fd");
      }
      if (!claims) {
        await readySpares(shared.basefork, name);
        const task = await project.up("open");
        await expectHotReload(task, project, framework);
        if (title === "Next.js 14") await expectHarmlessRemoval(task, project, framework);
      }
      await shared.basefork.projects.remove(name, { force: true });
    },
  );
}

/** Next.js fails a request that meets a manifest being rewritten, and its page then reloads. See docs/sync.md. */
const manifestRace = /Unexpected end of JSON input\s+at JSON.parse.*\s+at loadManifest|Manifest file is empty/;

/** A sync changes an open page without reloading it. Only a try that met the manifest race is made again. */
async function expectHotReload(task, project, framework, shown = "old-home", triesLeft = 2) {
  const wholeLog = () => task.logs({ tail: "all" });
  const logged = (await wholeLog()).length;
  const browser = await launchBrowser();
  try {
    const tab = await browser.newPage();
    const heard = [];
    tab.on("load", () => heard.push("load")).on("console", (message) => heard.push(message.text()));
    tab.on("pageerror", ({ message }) => heard.push(message));
    tab.on("websocket", (socket) =>
      socket.on("framereceived", ({ payload }) => heard.push(`${payload}`.slice(0, 300))),
    );
    const connected = new Promise((done) => tab.on("websocket", (socket) => socket.once("framereceived", done)));
    await Promise.all([tab.goto(task.previews[0].url), connected]);
    await tab.getByText(shown).waitFor();
    await tab.evaluate("window.sameDocument = true");
    for (const text of ["first", "second"]) {
      edit(project, framework, ["changed"], text);
      await task.sync();
      await tab.getByText(`home-${text}`).waitFor();
      // The command removes the sentinel.
      await output(task, "sleep 1");
    }
    // A watched change isn't waited for, so the sync after it, with nothing to send, has to.
    let check;
    for await (const { files } of task.watch()) {
      if (files.length === 0) check = edit(project, framework, ["changed"], "watched");
      else break;
    }
    await task.sync();
    await check(task);
    const [kept, log] = [await tab.evaluate("window.sameDocument"), (await wholeLog()).slice(logged)];
    if (kept || triesLeft === 0 || !manifestRace.test(log)) return expect(kept, [...heard, log].join("\n")).toBe(true);
  } finally {
    await browser.close();
  }
  await expectHotReload(task, project, framework, "home-watched", triesLeft - 1);
}

/** A sentinel that is removed while webpack compiles leaves the server working, and no types for `tsc` to fail on. */
async function expectHarmlessRemoval(task, project, framework) {
  for (const delayMs of [30, 60, 90]) {
    edit(project, framework, ["changed"], `removal${delayMs}`);
    await task.sync();
    await task.files.write("lib/part.js", constant(`part-${delayMs}`));
    await sleep(delayMs);
    await output(task, "sleep 1");
  }
  expect((await task.fetch("/")).text).toContain("part-90");
  expect(await output(task, "find .next/types -type f -path '*basefork-probe*'")).toBe("");
  // A build starts by emptying the folder.
  expect(await output(task, "rm -r .next/types && echo emptied")).toBe("emptied");
}
