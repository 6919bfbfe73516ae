import { profilePath } from "../support/project.ts";
import { checkout } from "./markdown.ts";
import { shop } from "./shop.ts";

/** On this desk alone, the built-in template becomes one that installs nothing. */
export async function standInForNextjs(desk) {
  const { ".env": _, ...files } = { ...shop, [profilePath]: shop[profilePath].replace(/^pool.*/m, "") };
  await desk.write(Object.fromEntries(Object.entries(files).map(([path, text]) => [`small-template/${path}`, text])));
  await desk.run(`mount --bind ~/small-template '${checkout}/templates/nextjs'`);
}
