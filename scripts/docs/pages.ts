import { readFileSync } from "node:fs";
import { join } from "node:path";
import { cliReference } from "./cli.ts";
import { httpReference } from "./http.ts";
import { capabilityTable } from "./providers.ts";
import { sdkReference } from "./sdk.ts";

/** Each text goes between `<!-- NAME -->` and `<!-- /NAME -->`. The rest of its page is written by hand. */
const parts = [
  ["cli.md", "commands", cliReference],
  ["sdk.md", "reference", sdkReference],
  ["http.md", "routes", httpReference],
  ["providers.md", "capabilities", capabilityTable],
] as const;

/** The pages that have a generated part, as they are and as they should be. */
export function generatedPages() {
  return Promise.all(
    parts.map(async ([page, name, generate]) => {
      const path = join(import.meta.dirname, "../../docs", page);
      const [open, close] = [`<!-- ${name} -->`, `<!-- /${name} -->`];
      const actual = readFileSync(path, "utf8");
      const [start, end] = [actual.indexOf(open), actual.indexOf(close)];
      if (start < 0 || end < start) throw new Error(`docs/${page} lacks ${open} or ${close}.`);
      const wanted = `${actual.slice(0, start)}${open}\n\n${await generate()}\n\n${actual.slice(end)}`;
      return { page, path, actual, wanted };
    }),
  );
}
