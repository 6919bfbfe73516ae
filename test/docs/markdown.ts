import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Slugger from "github-slugger";
import { marked } from "marked";

export const checkout = join(import.meta.dirname, "../..");

/** Every page, by its path in the checkout. */
export const pages = [
  "README.md",
  ...readdirSync(join(checkout, "docs")).flatMap((name) => (name.endsWith(".md") ? `docs/${name}` : [])),
];

function tokensOf(page, ...types) {
  const found = [];
  marked.walkTokens(marked.lexer(readFileSync(join(checkout, page), "utf8")), (token) => {
    if (types.includes(token.type)) found.push(token);
  });
  return found;
}

/** A page's blocks of code, in order. */
export const blocksOf = (page) => tokensOf(page, "code").map(({ lang, text }) => ({ page, language: lang, text }));

/** Where its links and images lead, as written. */
export const linksOf = (page) => tokensOf(page, "link", "image").map(({ href }) => href);

/** The anchors that GitHub gives its headings. */
export function anchorsOf(page) {
  const slugger = new Slugger();
  const plain = ({ tokens, text }) => tokens?.map(plain).join("") ?? text;
  return tokensOf(page, "heading").map((heading) => slugger.slug(plain(heading)));
}
