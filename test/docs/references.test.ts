import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { generatedPages } from "../../scripts/docs/pages.ts";
import { BaseforkError, errorCodes } from "../../src/protocol/errors.ts";

test("the generated parts of the docs are fresh", async () => {
  for (const { page, actual, wanted } of await generatedPages()) {
    expect.soft(actual, `docs/${page} is stale: run \`npm run docs\``).toBe(wanted);
  }
});

test("the troubleshooting page has each error code once, with its status, exit code, cause and fix", () => {
  const page = readFileSync(join(import.meta.dirname, "../../docs/troubleshooting.md"), "utf8");
  const rows = page.matchAll(/^\| `(\w+)` +\| (\d+) +\| (\d+) +\| \S[^|]*\| \S[^|]*\|$/gm);
  const errors = errorCodes.map((code) => new BaseforkError(code, "", { hint: "" }));
  expect([...rows].map((row) => row.slice(1).join(" ")).sort()).toEqual(
    errors.map(({ code, httpStatus, exitCode }) => `${code} ${httpStatus} ${exitCode}`).sort(),
  );
});
