import {
  type Alias,
  isAlias,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  parseAllDocuments,
  type Scalar,
  visit,
  type Document as YamlDocument,
} from "yaml";
import { BaseforkError } from "../protocol/errors.ts";
import { inCurlyQuotes, strayIn, undecoded } from "../source/decoding.ts";

export interface Place {
  file: string;
  line: number;
  /** The folder that a relative path written here starts from. */
  folder: string;
}

/** A YAML value that remembers where it was written. An entry of a mapping has its key's line. */
export interface Node {
  at: Place;
  /** `!reset` or `!override`. */
  tag?: string;
  value: string | null | Node[] | Map<string, Node>;
}

export const entriesOf = (node: Node | undefined) => (node?.value instanceof Map ? [...node.value] : []);

export const textOf = (node: Node | undefined) => (typeof node?.value === "string" ? node.value : undefined);

export const get = (node: Node | undefined, ...keys: string[]) =>
  keys.reduce((found, key) => (found?.value instanceof Map ? found.value.get(key) : undefined), node);

/** A list's items. Where Compose takes one value in place of a list, that value. */
export function itemsOf(node: Node | undefined): Node[] {
  if (!node || node.value === null) return [];
  return Array.isArray(node.value) ? node.value : [node];
}

export const describeAt = ({ file, line }: Place, problem: string) => `${file}:${line}: ${problem}`;

export const invalidAt = (at: Place, problem: string, hint = `Correct ${at.file}, then run the command again.`) =>
  new BaseforkError("invalid_compose", describeAt(at, problem), { hint });

/** Aliases can make a small file stand for an endless one. */
const most = { nodes: 200_000, depth: 100 };

/** YAML takes a no-break space for text, so one that indents a line or follows its key changes what the line means. */
const misplacedSpace = /(^|^-|^[\w.-]+:)\u00a0/;

/** A file's documents, with aliases and merge keys resolved. `expand` is given each value's text. */
export function parseTrees(
  text: string,
  { file, folder }: Omit<Place, "line">,
  expand: (text: string, at: Place) => string,
): Node[] {
  const lineCounter = new LineCounter();
  const placeOf = (offset = 0): Place => ({ file, folder, line: Math.max(1, lineCounter.linePos(offset).line) });
  const startOf = (yaml: unknown) => (yaml as { range?: number[] } | null)?.range?.[0];
  let count = 0;

  const scalarText = (yaml: Scalar): string => {
    const source = yaml.source ?? String(yaml.value);
    const isMistyped = yaml.type === "PLAIN" && (inCurlyQuotes.test(source) || misplacedSpace.test(source));
    if (!isMistyped && !undecoded.test(source)) return source;
    throw invalidAt(placeOf(startOf(yaml)), "a key or value has a stray character.", strayIn(source));
  };

  const convert = (anchored: Map<Alias, unknown>, written: unknown, at: Place, depth: number): Node => {
    if (++count > most.nodes || depth > most.depth) throw invalidAt(at, "its aliases or nesting go too far.");
    const yaml = isAlias(written) ? anchored.get(written) : written;
    if (isAlias(written) && !yaml) throw invalidAt(at, `*${written.source} names no anchor above it.`);
    const child = (value: unknown, start: unknown) => convert(anchored, value, placeOf(startOf(start)), depth + 1);
    const tag = (yaml as { tag?: string } | null)?.tag;
    if (isSeq(yaml)) return { at, tag, value: yaml.items.map((item) => child(item, item)) };
    if (!isMap(yaml)) {
      const isNull = !isScalar(yaml) || yaml.value === null;
      return { at, tag, value: isNull ? null : expand(scalarText(yaml), at) };
    }
    const value = new Map<string, Node>();
    for (const pair of yaml.items) {
      const key = isScalar(pair.key) ? scalarText(pair.key) : "";
      const node = child(pair.value, pair.key);
      if (key !== "<<") value.set(key, node);
      else for (const [name, merged] of itemsOf(node).flatMap(entriesOf)) value.set(name, value.get(name) ?? merged);
    }
    return { at, tag, value };
  };

  return parseAllDocuments(text, { lineCounter, prettyErrors: false }).map((document) => {
    const [fault] = document.errors;
    if (fault) {
      const at = placeOf(fault.pos[0]);
      throw invalidAt(at, `invalid YAML: ${fault.message}.`, strayIn(text.split("\n")[at.line - 1]));
    }
    const root = convert(anchorsOf(document), document.contents, placeOf(startOf(document.contents)), 0);
    if (root.value === null || root.value instanceof Map) return root;
    throw invalidAt(root.at, "the top level must be a mapping, with a key such as services.");
  });
}

/** What each alias stands for. `Alias.resolve` would search the whole document at every use. */
function anchorsOf(document: YamlDocument): Map<Alias, unknown> {
  const latest = new Map<string, unknown>();
  const anchored = new Map<Alias, unknown>();
  visit(document, {
    Node(_, node) {
      if (isAlias(node)) anchored.set(node, latest.get(node.source));
      else if (node.anchor) latest.set(node.anchor, node);
    },
  });
  return anchored;
}
