import { existsSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { cases } from "../../../test/support/seed.ts";
import { folderWith } from "../../../test/support/source-repository.ts";

/** A workspace with links of every kind, and the resolver of an agent that has it as its own. */
async function workspace() {
  const { root, at } = folderWith({ "src/deep/file": "" });
  mkdirSync(`${root}-2`);
  const links = {
    in: "src/deep",
    absolute: at("src"),
    out: "../app-2",
    chain: "out",
    dangling: "../new",
    loop: "loop",
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, at(name));
  vi.resetModules();
  vi.doMock("../../protocol/layout.ts", () => ({ layout: { workspace: root } }));
  const { locate } = await import("./paths.ts");
  return { root, resolveInside: (path) => join(root, locate(path).inside) };
}

test("a path that exists resolves as the kernel resolves it, or is refused if that is outside", async () => {
  const { root, resolveInside } = await workspace();
  const part = fc.constantFrom("..", ".", "", "src", "deep", "in", "absolute", "out", "chain", "app", "app-2");
  const property = fc.property(fc.array(part, { maxLength: 5 }), (parts) => {
    const path = [".", ...parts].join("/");
    fc.pre(existsSync(`${root}/${path}`));
    const real = realpathSync.native(`${root}/${path}`);
    if (`${real}/`.startsWith(`${root}/`)) expect(resolveInside(path)).toBe(real);
    else expect(() => resolveInside(path)).toThrow(`Path escapes the project: ${path}`);
  });
  fc.assert(property, { numRuns: cases(500) });
});

test("a path that doesn't exist yet is judged by where it would be made", async () => {
  const { root, resolveInside } = await workspace();
  expect(resolveInside("in/new/file")).toBe(`${root}/src/deep/new/file`);
  expect(resolveInside(`${root}/new`)).toBe(`${root}/new`);
  for (const path of ["dangling", "new/../out/file", "../app-2/file", `${root}-2`]) {
    expect(() => resolveInside(path), path).toThrow("Path escapes the project");
  }
  expect(() => resolveInside("loop")).toThrow("a loop of links");
});
