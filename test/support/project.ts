import { afterAll, afterEach, beforeAll } from "vitest";
import { Home } from "./home.ts";
import { repositoryWith } from "./source-repository.ts";

export const profilePath = ".basefork/sandbox.toml";

/** A Node server that answers with the value of `expression`. */
export const serverOf = (expression) =>
  `require("node:http").createServer((_, response) => response.end(${expression})).listen(process.env.PORT ?? 3000);\n`;

/** One home for all of a file's tests. Each test's tasks are removed after it. */
export function sharedHome(options = {}) {
  const home = new Home(options);
  const shared = { home, basefork: undefined };
  beforeAll(async () => {
    shared.basefork = await home.client();
  });
  afterEach(async () => {
    for (const task of await shared.basefork.list()) await task.remove({ force: true });
  });
  afterAll(() => home.close());
  return shared;
}

/** A repository with these files committed, and `profile`, less its version line, as its profile. Objects become JSON. */
export function projectWith({ home, basefork, onTestFinished }, files, profile?) {
  const isContent = (it) => typeof it === "string" || Buffer.isBuffer(it);
  const texts = Object.entries(files).map(([path, it]) => [path, isContent(it) ? it : JSON.stringify(it)]);
  if (profile !== undefined) texts.push([profilePath, `version = 1\n${profile}`]);
  const repository = repositoryWith(Object.fromEntries(texts), onTestFinished);
  const cwd = repository.root;
  return {
    ...repository,
    setProfile: (text) => repository.write({ [profilePath]: `version = 1\n${text}` }),
    run: (args, options = {}) => home.run(args, { cwd, ...options }),
    json: (...args) => home.json(args, { cwd }),
    failure: (...args) => home.failure(args, { cwd }),
    up: (name?, options = {}) => basefork.up({ dir: cwd, name, ...options }),
    plan: () => basefork.plan({ dir: cwd }),
    provision: (options = {}) => basefork.provision({ dir: cwd, ...options }),
  };
}

/** What a shell command that must succeed prints in a task. */
export async function output(task, command, options = {}) {
  const { exitCode, stdout, stderr } = await task.exec(command, options);
  if (exitCode !== 0) throw new Error(`${command} exited with ${exitCode}:\n${stdout}${stderr}`);
  return stdout.trim();
}

/** Each step's state, by its id. */
export const statesOf = ({ steps }) => Object.fromEntries(steps.map(({ id, state }) => [id, state]));
