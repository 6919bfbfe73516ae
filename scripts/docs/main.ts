import { writeFileSync } from "node:fs";
import { generatedPages } from "./pages.ts";

for (const { page, path, actual, wanted } of await generatedPages()) {
  if (actual === wanted) continue;
  writeFileSync(path, wanted);
  console.log(`Rewrote docs/${page}`);
}
