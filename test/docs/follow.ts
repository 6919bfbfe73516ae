import { expect } from "vitest";
import { openDesk } from "./desk.ts";
import { blocksOf } from "./markdown.ts";
import { placeOf } from "./pages.ts";
import { runners } from "./runners.ts";
import { shop } from "./shop.ts";

/**
 * Runs those blocks of a page that belong to `place`, in order, as a reader would in the project `~/shop`.
 *
 * - `hasTask`: by default the task of the `branch` is up, and is brought up again after each TOML block.
 * - `files` changes the project, where null leaves a file out. `first` and `last` are scripts around the page's blocks.
 * - `edit` changes a block's text, for what only this test knows. `afterEach` is given each block once it has run.
 * - `prints` are texts or patterns that the output must hold. The other options are the desk's.
 */
export async function follow(page, place, options = {}) {
  const { branch = "fix-login", hasTask = true, files = {}, first = "", last = "", prints = [], ...rest } = options;
  const { edit = (text) => text, afterEach, ...machine } = rest;
  const blocks = blocksOf(page).filter((block) => placeOf(block) === place);
  expect(blocks).not.toEqual([]);
  if (machine.online) expect(blocks.map(({ language }) => language)).not.toContain("nginx");

  const desk = await openDesk(machine);
  const project = Object.entries({ ...shop, ...files }).filter(([, text]) => text !== null);
  await desk.write(Object.fromEntries(project.map(([path, text]) => [`shop/${path}`, text])));
  await desk.run(`cd shop; git init -qb ${branch}; git add -A; git commit -qm Start
    ${hasTask ? "basefork up" : ""}
    ${first}`);
  desk.transcript = "";

  for (const block of blocks) {
    await runners[block.language](desk, { ...block, text: edit(block.text) }, { hasTask }).catch((cause) => {
      throw new Error(`This example in ${page} failed:\n${block.text}`, { cause });
    });
    await afterEach?.(block);
  }
  if (last) await desk.run(last);
  for (const expected of prints) expect(desk.transcript).toMatch(expected);
}
