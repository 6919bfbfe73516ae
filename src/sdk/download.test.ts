import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cases } from "../../test/support/seed.ts";
import { folderWith } from "../../test/support/source-repository.ts";
import { receiveCopy } from "./download.ts";
import { saveSite } from "./saving.ts";

async function* stream(entries) {
  for (const { content = "", ...header } of entries) {
    const payload = Buffer.from(content);
    yield { kind: "message", payload: Buffer.from(JSON.stringify({ size: payload.length, ...header })) };
    if (payload.length > 0) yield { kind: "data", payload };
  }
}

const top = { path: "", mode: "755", folder: true };

test("whatever paths and links a stream holds, nothing lands outside the destination", async () => {
  const { root, at } = folderWith({ "outside/a": "mine" });
  mkdirSync(at("into"));
  // U+012E would become a dot if it were cut down to a byte.
  const name = fc.oneof(
    { arbitrary: fc.constant("a"), weight: 5 },
    fc.constantFrom("outside", "..", ".", "", "\u012e\u012e"),
  );
  const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
  const kind = fc.constantFrom(
    { mode: "755", folder: true },
    { mode: "644", content: "theirs" },
    { mode: "link", content: at("outside") },
    { mode: "link", content: at("outside/a") },
  );
  const entries = fc.array(
    fc.tuple(path, kind).map(([path, kind]) => ({ path, ...kind })),
    { maxLength: 3 },
  );
  // The destination is kept between runs, so each meets the links that the others left.
  await fc.assert(
    fc.asyncProperty(entries, async (entries) => {
      await receiveCopy(stream([top, ...entries]), at("into"), "").catch((error) =>
        expect(["invalid_argument", "already_exists"]).toContain(error.code),
      );
      expect(readdirSync(root).sort()).toEqual(["into", "outside"]);
      expect(readdirSync(at("outside"))).toEqual(["a"]);
      expect(readFileSync(at("outside/a"), "utf8")).toBe("mine");
    }),
    { numRuns: cases(200) },
  );
});

test("whatever paths a site has, nothing lands outside its folder", async () => {
  const { root, at } = folderWith({ "outside/a": "mine" });
  const name = fc.constantFrom("a", "b", "outside", "..", "..", ".", "", ".git");
  const path = fc.array(name, { minLength: 1, maxLength: 4 }).map((names) => names.join("/"));
  await fc.assert(
    fc.asyncProperty(fc.array(path, { maxLength: 2 }), async (paths) => {
      const files = paths.map((path) => ({ path, mode: "644", content: "theirs" }));
      await saveSite(at("site"), stream(files)).catch((error) => expect(error.code).toBe("invalid_argument"));
      expect(readdirSync(root).filter((name) => name !== "site")).toEqual(["outside"]);
      expect([readFileSync(at("outside/a"), "utf8"), existsSync(at("site/.git"))]).toEqual(["mine", false]);
    }),
  );
});

test.each([
  ["a set-uid mode", { path: "a", mode: "4755" }],
  ["a file that stops short", { path: "a", mode: "644", content: "x", size: 2 }],
  ["a .git", { path: ".Git", mode: "644" }],
  ["a second top", { path: "", mode: "link", content: "/" }],
])("a stream with %s is refused whole", async (_, entry) => {
  const { root } = folderWith();
  const entries = [top, { path: "fine", mode: "644" }, entry];
  await expect(receiveCopy(stream(entries), root, "copy")).rejects.toMatchObject({ code: "invalid_argument" });
  expect(readdirSync(root)).toEqual([]);
});
