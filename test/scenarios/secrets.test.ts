import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { get, processesWith } from "../support/home.ts";
import { output, projectWith, serverOf, sharedHome } from "../support/project.ts";
import { terminalIn } from "../support/tmux.ts";

const shared = sharedHome();
const { home } = shared;
const token = () => `sk_${randomBytes(12).toString("hex")}`;
const allow = '[secrets]\nallow = ["APP_*"]\n';

function projectWithEnv(dotenv, profile = allow, files = {}) {
  const project = projectWith(shared, { ".gitignore": ".env*\n", ...files }, profile);
  project.write({ ".env": dotenv });
  return project;
}

/** The APP_ variables that a command in the task gets. */
const variablesOf = async (task) =>
  Object.fromEntries(
    Object.entries(JSON.parse(await output(task, "node -p 'JSON.stringify(process.env)'", { raw: true }))).filter(
      ([name]) => name.startsWith("APP_"),
    ),
  );

/** Its plain, hex and three base64 forms. */
const encodingsOf = (text) => [
  text,
  Buffer.from(text).toString("hex"),
  ...[0, 1, 2].map((shift) => btoa("x".repeat(shift) + text).slice(4, -4)),
];

async function filesInHomeWith(texts) {
  const grep = ["grep", "-rlFa", "-D", "skip", "-f", "-", home.path];
  const [program, ...args] = process.getuid() === 0 ? grep : ["unshare", "--map-root-user", "--map-auto", ...grep];
  const { stdout, stderr } = await execa(program, args, { input: texts.join("\n"), reject: false });
  return stdout + stderr;
}

test("a granted value arrives byte for byte and is found nowhere else; an ungranted one never arrives", async () => {
  const [core, ungranted] = [token(), token()];
  const value = `${core} 'a' "b" \`c\` $HOME #d\nsecond line é`;
  const leak = `printenv APP_KEY; for p in '' x xx; do printf %s $p"$APP_KEY" | base64 -w0; echo; done`;
  const project = projectWithEnv(
    `OTHER=${ungranted}\n`,
    `start = "sh leak.sh; exec node server.js"
    [[setup]]\nid = "base"\ncommand = "sh leak.sh"\ncache_key = "leak.sh"
    [[task_setup]]\nid = "task"\ncommand = "sh leak.sh; test ! -e fail"
    ${allow}sets = ["staging"]`,
    { "leak.sh": leak, "server.js": serverOf("process.env.APP_KEY") },
  );
  const binary = await project.run(["secrets", "set", "staging", "APP_KEY"], { input: Buffer.from([0x61, 0xff]) });
  expect(binary).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("Give UTF-8 text") });
  const results = [await project.run(["secrets", "set", "staging", "APP_KEY"], { input: value })];
  const run = async (...args) => {
    results.push(await project.run(args));
    return results.at(-1);
  };
  await run("secrets", "grant", "--json");
  const { previews } = JSON.parse((await run("up", "--json")).stdout);
  expect((await get(previews[0].url)).text).toBe(value);
  expect((await run("logs")).stdout).toContain("[REDACTED]");
  expect((await run("exec", "--", "sh", "leak.sh")).stderr).toContain("redacted");
  await run("plan", "--json");
  const task = await shared.basefork.get(undefined, { dir: project.root });
  expect(await output(task, "env; cat /proc/[0-9]*/environ .env 2>&1; true", { raw: true })).not.toContain(ungranted);
  expect(processesWith(core)).toEqual([]);

  project.write({ fail: "" });
  expect(JSON.parse((await run("up", "--json")).stdout).error.message).toContain("[REDACTED]");
  await run("status", "--json");
  const forms = [...encodingsOf(core), ...encodingsOf(ungranted)];
  const printed = results.map(({ stdout, stderr }) => stdout + stderr).join("\n");
  expect(forms.filter((form) => printed.includes(form))).toEqual([]);
  expect(await filesInHomeWith(forms)).toBe("");
});

test("output is masked at every split and before it is cut, while JSON and short values stay readable", async () => {
  const [key, inner] = [token(), token()];
  const project = projectWithEnv(`APP_KEY=${key}\nAPP_JSON={"key":"${inner}","on":true}\nAPP_ONE=1\nAPP_ON=true\n`);
  const { secrets } = await project.json("secrets", "grant");
  expect(secrets.filter(({ masked }) => !masked).map(({ name }) => name)).toEqual(["APP_ON", "APP_ONE"]);
  const task = await project.up();

  const splits = `for n in $(seq ${key.length - 1}); do printf %s "\${APP_KEY:0:n}"; sleep .02; echo "\${APP_KEY:n}"; done`;
  const split = await task.exec(["bash", "-c", splits]);
  expect(split).toMatchObject({ stdout: "[REDACTED]\n".repeat(key.length - 1), redacted: true });
  expect(await output(task, 'yes "$APP_KEY" | head -n 20000')).not.toMatch(new RegExp(`sk_|${key.slice(-6)}`));

  const print =
    "const { APP_JSON: text } = process.env; JSON.stringify({ text, key: JSON.parse(text).key, n: 1, on: true })";
  const printed = JSON.parse(await output(task, ["node", "-p", print]));
  expect(printed).toEqual({ text: "[REDACTED]", key: "[REDACTED]", n: 1, on: true });
});

test("dotenv files are read as people save them, and a linked worktree falls back to the main one's", async () => {
  const project = projectWithEnv('\ufeffexport APP_A=one # it\'s "a"\r\n\tAPP_B="two\r\nlines"  \r\nAPP_C=early\r\n');
  project.write({ ".env.local": "APP_C=late\n" });
  await project.json("secrets", "grant");
  const dir = join(project.root, "../linked");
  project.git("worktree", "add", dir);
  expect(await variablesOf(await project.up("a", { dir }))).toEqual({
    APP_A: "one",
    APP_B: "two\nlines",
    APP_C: "late",
  });
  writeFileSync(join(dir, ".env"), "APP_A=own\n");
  expect(await variablesOf(await project.up("a", { dir }))).toEqual({ APP_A: "own", APP_C: "late" });

  project.write({ ".env": "APP_A=1\nhunter2-hunter2\n" });
  const error = await project.failure("up");
  expect(error).toMatchObject({ code: "invalid_dotenv", message: expect.stringContaining(".env:2") });
  expect(JSON.stringify(error)).not.toContain("hunter2");
});

test("a secrets file of any name stays out of the source, even if Git doesn't ignore it", async () => {
  const project = projectWith(
    shared,
    { "conf/app.json": "{}" },
    '[pool]\nspares = 0\n[secrets]\nallow = ["APP_*"]\nfiles = ["conf/keys.txt"]',
  );
  project.write({ "conf/keys.txt": "APP_A=not-for-the-source\n" });
  await project.json("secrets", "grant");
  expect(await output(await project.up(), "ls conf; echo $APP_A", { raw: true })).toBe("app.json\nnot-for-the-source");
});

test("nothing is granted by default, a new variable withholds itself, and a changed command withholds all", async () => {
  const project = projectWithEnv("APP_A=a\n");
  expect((await project.run(["up"])).stderr).toContain("Withheld APP_A");
  const task = await project.up();
  expect(await variablesOf(task)).toEqual({});
  await project.json("secrets", "grant");
  expect(await variablesOf(task)).toEqual({ APP_A: "a" });

  project.write({ ".env": "APP_A=changed\nAPP_B=b\n" });
  expect(await variablesOf(await project.up())).toEqual({ APP_A: "changed" });

  project.setProfile(`[[task_setup]]\nid = "new"\ncommand = "echo \${APP_A-nothing} > ~/seen"\n${allow}`);
  expect((await project.run(["up"])).stderr).toContain("changed since the grant");
  expect([await variablesOf(task), await output(task, "cat ~/seen")]).toEqual([{}, "nothing"]);
});

test("a database outside the sandbox takes --shared", async () => {
  const url = `postgres://app:${token()}@db.example.org/app`;
  const project = projectWithEnv(`APP_DB=${url}\n`);
  expect((await project.run(["secrets", "grant"])).stderr).toContain("--shared APP_DB");
  const task = await project.up();
  expect(await variablesOf(task)).toEqual({});
  await project.json("secrets", "grant", "--shared", "APP_DB");
  expect(await variablesOf(task)).toEqual({ APP_DB: url });
});

test("values from the SDK reach one task, if the profile allows their names", async () => {
  const value = token();
  const project = projectWithEnv("");
  await expect(project.up("a", { secrets: { OTHER: value } })).rejects.toMatchObject({ code: "secret_not_allowed" });
  const task = await project.up("a", { secrets: { APP_KEY: value } });
  expect(await variablesOf(task)).toEqual({ APP_KEY: value });
  expect(await output(task, "printenv APP_KEY")).toBe("[REDACTED]");
  expect(await variablesOf(await project.up("b"))).toEqual({});
  expect(await filesInHomeWith(encodingsOf(value))).toBe("");
});

test("revoking takes a value from running tasks, and deletes the base and cache in which a step left it", async () => {
  const value = token();
  const command = "echo $APP_KEY | tee ~/left > /var/cache/basefork/left";
  const project = projectWithEnv(`APP_KEY=${value}\n`, `[[setup]]\nid = "a"\ncommand = "${command}"\n${allow}`);
  await project.json("secrets", "grant");
  const task = await project.up();
  expect(await filesInHomeWith([value])).toContain("left");
  await project.json("secrets", "revoke");
  expect(await variablesOf(task)).toEqual({});
  expect(await output(await project.up("later"), "cat ~/left")).toBe("");
  await task.remove({ force: true });
  expect(await filesInHomeWith([value])).toBe("");
});

test("a revocation that can't reach the tasks, since a dotenv file is broken, stops them, even one that is starting", async () => {
  const project = projectWithEnv(
    "APP_A=a\n",
    `[[task_setup]]\nid = "a"\ncommand = "[ ! -e slow ] || sleep 1"\n${allow}`,
  );
  await project.json("secrets", "grant");
  const task = await project.up();
  project.write({ slow: "" });
  let starting;
  await new Promise((begun) => {
    starting = project.up("starting", { onProgress: ({ id }) => id === "step:a" && begun() });
  });
  project.write({ ".env": "APP_A=a\nbroken\n" });
  expect((await project.failure("secrets", "revoke")).message).toMatch(/\.env:2.*were stopped/s);
  for (const each of [task, await starting]) expect((await each.status()).state).toBe("stopped");
  project.write({ ".env": "APP_A=a\n" });
  expect(await variablesOf(await project.up())).toEqual({});
});

test("a long value is delivered and masked, and one too long for a variable is refused by name", async () => {
  const value = randomBytes(75_000).toString("base64url");
  const project = projectWithEnv(`APP_LONG=${value}\n`);
  await project.json("secrets", "grant");
  const task = await project.up();
  expect(await output(task, "printenv APP_LONG | wc -c; printenv APP_LONG")).toBe("100001\n[REDACTED]");

  project.write({ ".env": `APP_LONG=${value}${value}\n` });
  const error = await project.failure("secrets", "grant");
  expect(error).toMatchObject({ code: "too_large", message: expect.stringContaining("APP_LONG") });
  expect(JSON.stringify(error)).not.toContain(value.slice(0, 16));
});

test("up offers the grant on a terminal", async () => {
  const project = projectWithEnv("APP_A=a\n");
  const terminal = await terminalIn(home, project.root);
  const variablesAfter = async (name, key) => {
    await terminal.basefork(`up ${name}; echo ${name} ended $?`);
    await terminal.answer("asks for APP_A", key);
    await terminal.sees(`${name} ended 0`);
    return variablesOf(await shared.basefork.get(name, { dir: project.root }));
  };
  expect(await variablesAfter("declined", "Enter")).toEqual({});
  expect(await variablesAfter("accepted", "y")).toEqual({ APP_A: "a" });
});
