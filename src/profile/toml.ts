import { closest } from "fastest-levenshtein";
import { type AST, getStaticTOMLValue, ParseError, parseTOML } from "toml-eslint-parser";
import { z } from "zod";
import type { Warning } from "../api/warning.ts";
import { BaseforkError, type ErrorCode } from "../protocol/errors.ts";
import { strayIn, undecoded } from "../source/decoding.ts";

export type KeyPath = readonly PropertyKey[];

/** Makes an error that reads `FILE:LINE: KEY PROBLEM.` */
export type ErrorAt = (path: KeyPath, problem: string, hint: string, code?: ErrorCode) => BaseforkError;

interface TomlFile<Value> {
  value: Value;
  /** The keys that a `z.object` doesn't know. In a `z.strictObject` such a key is an error. */
  warnings: Warning[];
  /** For the checks that a schema can't make. */
  errorAt: ErrorAt;
}

/** Parses and validates a TOML file. CRLF and trailing blanks are dropped, also inside multi-line strings. */
export function readToml<Schema extends z.ZodType>(
  text: string,
  fileName: string,
  schema: Schema,
  errorCode: ErrorCode,
): TomlFile<z.output<Schema>> {
  const program = parse(text, fileName, errorCode);
  const lines = keyLines(
    program,
    (line) =>
      new BaseforkError(errorCode, `${fileName}:${line}: keys or lists are nested too deeply.`, {
        hint: "Correct the line.",
      }),
  );
  const describe = (path: KeyPath, problem: string) =>
    `${fileName}:${lineOf(lines, path)}: ${path.filter((key) => typeof key === "string").join(".")} ${problem}.`;
  const errorAt: ErrorAt = (path, problem, hint, code = errorCode) =>
    new BaseforkError(code, describe(path, problem), { hint });

  for (const key of lines.keys()) {
    const path: KeyPath = JSON.parse(key);
    if (path.includes("__proto__")) throw errorAt(path, "can't be used as a key", "Rename it.");
  }
  const garbled = program.tokens.find(({ value }) => undecoded.test(value));
  if (garbled) {
    throw new BaseforkError(errorCode, `${fileName}:${garbled.loc.start.line}: a value is not UTF-8 text.`, {
      hint: "Save the file as UTF-8.",
    });
  }
  const input = getStaticTOMLValue(program);
  const unknown = [...unknownKeys(schema, input, [])];
  const refused = unknown.find((key) => key.strict);
  if (refused) throw errorAt(refused.path, "is not a known key", `Correct or remove it. ${refused.suggestion}`);
  const warnings = unknown.map(({ path, suggestion }) => ({
    code: "unknown_key",
    message: `${describe(path, "is not a known key, and has no effect")} ${suggestion}`,
  }));

  const result = schema.safeParse(input, { error: plainProblem });
  if (result.success) return { value: result.data, warnings, errorAt };
  const [{ path, message }] = result.error.issues as [z.core.$ZodIssue];
  // A key is often missing because it is misspelt beside it.
  const misspelt = unknown.findIndex((key) => JSON.stringify(key.nearest) === JSON.stringify(path));
  throw errorAt(path, message, warnings[misspelt]?.message ?? `Correct ${fileName}, then run the command again.`);
}

function parse(text: string, fileName: string, errorCode: ErrorCode): AST.TOMLProgram {
  const lines = text.split(/\r\n?|\n/);
  try {
    return parseTOML(lines.map((line) => line.trimEnd()).join("\n"));
  } catch (cause) {
    // The parser recurses, so arrays nested thousands deep end in a RangeError.
    if (!(cause instanceof ParseError || cause instanceof RangeError)) throw cause;
    const line = cause instanceof ParseError ? cause.lineNumber : 1;
    const key = /^\s*([\w.-]+)\s*=/.exec(lines[line - 1] ?? "")?.[1];
    throw new BaseforkError(
      errorCode,
      `${fileName}:${line}: invalid TOML${key ? ` at ${key}` : ""}: ${cause.message}.`,
      {
        hint:
          strayIn(lines[line - 1]) ??
          'Correct the line. Text needs straight quotes, as in key = "text", and a key may be set only once.',
        cause,
      },
    );
  }
}

const maxDepth = 32;

/** The line on which each key and array element first appears, by its path as JSON. */
function keyLines(program: AST.TOMLProgram, tooDeep: (line: number) => Error): Map<string, number> {
  const lines = new Map<string, number>();
  const note = (path: KeyPath, node: AST.TOMLNode) => {
    if (path.length > maxDepth) throw tooDeep(node.loc.start.line);
    for (let length = path.length; length > 0; length--) {
      const key = JSON.stringify(path.slice(0, length));
      if (lines.has(key)) return;
      lines.set(key, node.loc.start.line);
    }
  };
  const visit = (node: AST.TOMLNode, path: KeyPath) => {
    if (node.type === "TOMLKeyValue") {
      const keyPath = [...path, ...getStaticTOMLValue(node.key)];
      note(keyPath, node);
      visit(node.value, keyPath);
      return;
    }
    const own = node.type === "TOMLTable" ? node.resolvedKey : path;
    note(own, node);
    if (node.type === "TOMLArray") for (const [index, item] of node.elements.entries()) visit(item, [...own, index]);
    else if ("body" in node) for (const entry of node.body) visit(entry, own);
  };
  visit(program, []);
  return lines;
}

/** A key that is absent is reported on the line of the table that lacks it. */
function lineOf(lines: Map<string, number>, path: KeyPath): number {
  return path.length === 0 ? 1 : (lines.get(JSON.stringify(path)) ?? lineOf(lines, path.slice(0, -1)));
}

interface UnknownKey {
  path: KeyPath;
  nearest: KeyPath;
  suggestion: string;
  strict: boolean;
}

function* unknownKeys(schema: z.core.$ZodType, value: unknown, path: KeyPath): Generator<UnknownKey> {
  if (typeof value !== "object" || value === null) return;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault) {
    yield* unknownKeys(schema.unwrap(), value, path);
  } else if (schema instanceof z.ZodPipe) {
    yield* unknownKeys(schema.in, value, path);
  } else if (Array.isArray(value)) {
    if (!(schema instanceof z.ZodArray)) return;
    for (const [index, item] of value.entries()) yield* unknownKeys(schema.element, item, [...path, index]);
  } else if (schema instanceof z.ZodRecord) {
    for (const [key, item] of Object.entries(value)) yield* unknownKeys(schema.valueType, item, [...path, key]);
  } else if (schema instanceof z.ZodObject) {
    const known = Object.keys(schema.shape);
    const strict = schema.def.catchall instanceof z.ZodNever;
    for (const [key, item] of Object.entries(value)) {
      if (known.includes(key)) yield* unknownKeys(schema.shape[key], item, [...path, key]);
      else if (strict || !schema.def.catchall) {
        const nearest = closest(key.toLowerCase(), known);
        const suggestion = `The nearest known key is ${nearest}.`;
        yield { path: [...path, key], nearest: [...path, nearest], suggestion, strict };
      }
    }
  }
}

const tomlTypes: Record<string, string> = {
  string: "text in quotes",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a table",
  record: "a table",
};

/** Zod's messages, in TOML's terms and worded to follow a key's name. */
function plainProblem(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.input === undefined) return "is missing";
  switch (issue.code) {
    case "invalid_type": {
      const isTable = issue.expected === "array" && typeof issue.input === "object";
      return `must be ${tomlTypes[issue.expected] ?? issue.expected}${isTable ? " (a list of tables takes [[double brackets]])" : ""}`;
    }
    case "invalid_value":
      return `must be ${issue.values.map((value) => JSON.stringify(value)).join(" or ")}`;
    case "too_small":
      if (issue.origin !== "number" && issue.minimum === 1) return "must not be empty";
      return `must be ${issue.inclusive ? "at least" : "more than"} ${issue.minimum}`;
    case "too_big":
      if (issue.origin === "array") return `must have at most ${issue.maximum} entries`;
      if (issue.origin === "string") return `must have at most ${issue.maximum} characters`;
      return `must be ${issue.inclusive ? "at most" : "less than"} ${issue.maximum}`;
    case "invalid_key":
      return issue.issues[0]?.message;
    default:
      return undefined;
  }
}
