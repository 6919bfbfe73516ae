import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { anchorsOf, checkout, linksOf, pages } from "./markdown.ts";

const anchors = new Map(pages.map((page) => [page, anchorsOf(page)]));

const targetsOf = (page) =>
  linksOf(page).flatMap((link) => {
    const [path, anchor] = link.split("#");
    return URL.canParse(link) ? [] : { link, file: path ? join(dirname(page), path) : page, anchor };
  });

test("every relative link leads to a file, and to a heading in it", () => {
  const resolves = ({ file, anchor }) =>
    anchor === undefined ? existsSync(join(checkout, file)) : anchors.get(file)?.includes(anchor);
  const broken = pages.flatMap((page) => targetsOf(page).flatMap((it) => (resolves(it) ? [] : `${page}: ${it.link}`)));
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  const linked = targetsOf("README.md").map(({ file }) => file);
  expect(pages.filter((page) => !linked.includes(page))).toEqual(["README.md"]);
});
