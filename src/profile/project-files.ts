import { posix } from "node:path";
import { parse as parseToml, TomlError } from "smol-toml";
import type { z } from "zod";
import { BaseforkError } from "../protocol/errors.ts";
import { displayPath, type RawPath, toRawPath } from "../protocol/manifest.ts";
import { decode, strayIn } from "../source/decoding.ts";
import { matchPaths } from "../source/globs.ts";
import type { Source } from "../source/source.ts";

/** The files that detection and lockfiles look for below the root. One scan finds them all. */
const landmark =
  /(?:^|\/)(?:package\.json|pyproject\.toml|requirements\.txt|manage\.py|__main__\.py|go\.mod|Cargo\.toml)$|\.(?:prisma|go|rs)$|(?:^|\/)(?:patches|\.yarn\/(?:plugins|releases))\//;

/** A source keeps its set of paths until a file is added or removed, so most loads scan nothing. */
const landmarkCache = new WeakMap<ReadonlySet<RawPath>, string[]>();

function landmarksIn(paths: ReadonlySet<RawPath>): string[] {
  let found = landmarkCache.get(paths);
  if (!found) {
    found = [];
    for (const path of paths) if (landmark.test(path)) found.push(displayPath(path));
    landmarkCache.set(paths, found.sort());
  }
  return found;
}

const headBytes = 1 << 16;

/** A source, as detection reads it: by ordinary paths, listed files only, and each file once. */
export class ProjectFiles {
  readonly #source: Source;
  readonly #maxBytes: number;
  readonly #texts = new Map<string, Promise<string | undefined>>();

  constructor(source: Source, maxBytes: number) {
    this.#source = source;
    this.#maxBytes = maxBytes;
  }

  get paths(): ReadonlySet<RawPath> {
    return this.#source.paths;
  }

  has(...parts: string[]): boolean {
    return this.#source.paths.has(toRawPath(posix.join(...parts)));
  }

  /** The first of `names` that `folder` holds. */
  first(folder: string, names: readonly string[]): string | undefined {
    return names.find((name) => this.has(folder, name));
  }

  /** The landmarks in and below `folder` whose path from there matches `pattern`, by that path, sorted. */
  landmarks(folder: string, pattern: RegExp): string[] {
    const prefix = folder === "." ? "" : `${folder}/`;
    return landmarksIn(this.#source.paths)
      .filter((path) => path.startsWith(prefix))
      .map((path) => path.slice(prefix.length))
      .filter((path) => pattern.test(path));
  }

  /** The files that these paths, folders and globs stand for. A plain file costs no scan. */
  match(globs: readonly string[]): RawPath[] {
    return matchPaths(this.#source.paths, globs);
  }

  /** A file's text with LF line ends; empty if there is no such file. */
  async text(...parts: string[]): Promise<string> {
    const path = posix.join(...parts);
    if (!this.has(path)) return "";
    if (!this.#texts.has(path)) this.#texts.set(path, this.#source.readText(path, this.#maxBytes));
    return ((await this.#texts.get(path)) ?? "").replace(/\r\n?/g, "\n");
  }

  /** The start of a file that may be large, such as a lockfile; empty if there is no such file. */
  head(...parts: string[]): string {
    const path = posix.join(...parts);
    if (!this.has(path)) return "";
    let head = Buffer.alloc(0);
    for (const chunk of this.#source.open(toRawPath(path))?.content ?? []) {
      head = Buffer.concat([head, chunk.subarray(0, headBytes)]);
      if (head.length >= headBytes) break;
    }
    return decode(head);
  }

  /** Reads another tool's file. One that is absent or blank reads as an empty table. */
  async data<Schema extends z.ZodType>(
    path: string,
    schema: Schema,
    parse: (text: string) => unknown = parseToml,
  ): Promise<z.output<Schema>> {
    const text = await this.text(path);
    let value: unknown;
    try {
      value = text.trim() === "" ? {} : parse(text);
    } catch (cause) {
      if (!(cause instanceof Error)) throw cause;
      const line = lineOfFault(cause, text);
      const stray = strayIn(line ? text.split("\n")[line - 1] : undefined);
      throw malformed(line ? `${path}:${line}` : path, cause.message.replace(/\n.*/s, ""), stray);
    }
    const result = schema.safeParse(value);
    if (result.success) return result.data;
    const [issue] = result.error.issues as [z.core.$ZodIssue];
    throw malformed(path, [issue.path.join("."), issue.message].filter(Boolean).join(": "));
  }
}

function lineOfFault(fault: Error, text: string): number | undefined {
  if (fault instanceof TomlError) return fault.line;
  const position = /at position (\d+)/.exec(fault.message)?.[1];
  return position ? text.slice(0, Number(position)).split("\n").length : undefined;
}

const malformed = (place: string, problem: string, fix = "Correct the file.") =>
  new BaseforkError("invalid_profile", `${place} is malformed: ${problem}`, {
    hint: `${fix} Basefork reads it to learn how the project is installed and run.`,
  });
