import { existsSync, mkdirSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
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

test("whatever the links are, a file that is accepted is where the kernel would write it, and is inside", async () => {
  const { root, resolveInside } = await workspace();
  const part = fc.constantFrom("..", ".", "src", "deep", "one", "two", "new", "app", "app-2");
  const path = fc.array(part, { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
  const target = fc.tuple(fc.constantFrom("", "", `${root}/`), path).map((parts) => parts.join(""));
  const links = ["one", "two", "src/one", "src/two", "../app-2/one"].map((name) => join(root, name));
  const property = fc.property(fc.tuple(...links.map(() => target)), path, (targets, path) => {
    for (const [index, link] of links.entries()) {
      rmSync(link, { force: true });
      symlinkSync(targets[index], link);
    }
    let found;
    try {
      found = resolveInside(path);
    } catch (error) {
      expect(["path_escapes", "invalid_argument"]).toContain(error.code);
      return;
    }
    expect(`${found}/`.startsWith(`${root}/`)).toBe(true);
    const isNew = !existsSync(found) && existsSync(dirname(found));
    if (isNew) writeFileSync(found, "", { flag: "wx" });
    if (existsSync(found)) expect(realpathSync.native(found)).toBe(found);
    // The kernel gives up at a missing folder before a `..`, where a file call goes on.
    if (existsSync(`${root}/${path}`)) expect(realpathSync.native(`${root}/${path}`)).toBe(found);
    if (isNew) rmSync(found);
  });
  fc.assert(property, { numRuns: cases(300) });
});
