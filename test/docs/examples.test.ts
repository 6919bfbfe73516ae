import { readFileSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { follow } from "./follow.ts";
import { blocksOf, checkout, pages } from "./markdown.ts";
import { elsewhere, exemptBlocks, exemptScripts, generated, here, placeOf, scriptsOf, setups } from "./pages.ts";
import { runners } from "./runners.ts";

const read = (path) => readFileSync(join(checkout, path), "utf8");
const blocks = pages.filter((page) => !generated.includes(page)).flatMap(blocksOf);
const at = (place) => blocks.filter((block) => placeOf(block) === place);
const followed = [...new Set(at(here).map(({ page }) => page))];

test("every block is of a kind that can be run, and the test that is said to run it follows its page", () => {
  expect(blocks.filter(({ language }) => !Object.hasOwn(runners, language))).toEqual([]);
  expect(elsewhere.filter(({ page, place }) => !read(place).includes(`"${page}"`))).toEqual([]);
  expect(elsewhere.filter(({ page, place }) => !at(place).some((block) => block.page === page))).toEqual([]);
  expect(followed).toEqual(expect.arrayContaining(Object.keys(setups)));
});

test("a block with an exempt script holds nothing else, and every script that a page names exists", () => {
  const allowed = ["ci", ...Object.keys(exemptScripts)];
  expect(at("exempt script").filter((block) => !scriptsOf(block).every((script) => allowed.includes(script)))).toEqual(
    [],
  );
  const named = pages.flatMap((page) => read(page).match(/(?<=npm run )(test|bench)[\w:-]*/g) ?? []);
  const { scripts } = JSON.parse(read("package.json"));
  expect([...Object.keys(exemptScripts), ...named].filter((name) => !scripts[name])).toEqual([]);
});

test("an exempt block uses only options and verbs that its programs have", async () => {
  expect(at("exempt block")).toHaveLength(exemptBlocks.length);
  for (const line of at("exempt block").flatMap(({ text }) => text.split("\n"))) {
    const [program, ...words] = line.split(" ");
    const { stdout } = await execa(program, ["--help"], { env: { PATH: `${process.env.PATH}:/usr/sbin` } });
    expect(stdout.split(/[\s,=]+/)).toEqual(expect.arrayContaining(words.filter((word) => word.includes("-"))));
  }
});

test.for(followed)("the examples in %s work", (page) => follow(page, here, setups[page]));
