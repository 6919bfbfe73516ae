import { posix } from "node:path";
import { parse as parseDotenv } from "dotenv";
import { BaseforkError } from "../protocol/errors.ts";
import { interpolate } from "./interpolate.ts";
import { inLongForm, merge } from "./merge.ts";
import { describeAt, entriesOf, get, invalidAt, itemsOf, type Node, type Place, parseTrees, textOf } from "./tree.ts";

/** The project's source, by paths from its root. */
export interface Files {
  has(path: string): boolean;
  /** With LF line ends; empty if there is no such file. */
  text(path: string): Promise<string>;
}

type Variables = ReadonlyMap<string, string>;

/** A path as it was written at `at`, from the project's root; undefined if it lies outside. */
export function projectPath(written: string, at: Pick<Place, "folder">): string | undefined {
  const fromHere = written.replace(/^\$PWD(?=\/|$)/, "");
  const path = posix.join(fromHere === written ? at.folder : ".", fromHere).replace(/(?<=.)\/$/, "");
  return /^([/~]|\w+:\/\/|git@)/.test(written) || /^\.\.(\/|$)/.test(path) ? undefined : path;
}

const mostReads = 1000;

/** Reads Compose files as Compose combines them, with no file from outside the source and nothing of the host's environment. */
export class ComposeReader {
  /** Every file that was read or looked for. */
  readonly paths = new Set<string>();
  /** Where each variable with no value and no default is first used. */
  readonly unset = new Map<string, Place>();
  /** The top-level `name`, `configs`, `secrets` and `volumes` of all the files. */
  resources: Node | undefined;
  /** What Compose puts before the names of volumes, once `services` has returned. */
  projectName = "";
  readonly #files: Files;
  #reads = 0;

  constructor(files: Files) {
    this.#files = files;
  }

  /** The services of these files, each on top of the one before, and of all that they include. */
  async services(paths: string[], env: Record<string, string>): Promise<Map<string, Node>> {
    const folder = posix.dirname(paths[0] ?? ".");
    const variables = await this.#withDotenv(new Map([["PWD", "$PWD"], ...Object.entries(env)]), [`${folder}/.env`]);
    const services = await this.#project(paths, folder, variables, []);
    this.projectName = variables.get("COMPOSE_PROJECT_NAME") || textOf(get(this.resources, "name")) || folder;
    return new Map(entriesOf(services));
  }

  async #project(paths: string[], folder: string, variables: Variables, above: string[]): Promise<Node | undefined> {
    let services: Node | undefined;
    for (const file of paths) {
      for (const root of await this.#parse(file, folder, variables)) {
        for (const entry of itemsOf(get(root, "include"))) {
          const included = await this.#include(entry, variables, [...above, file]);
          if (included) services = merge(services, included);
        }
        const declared = entriesOf(root).filter(([key]) => ["name", "configs", "secrets", "volumes"].includes(key));
        this.resources = merge(this.resources, { at: root.at, value: new Map(declared) });
        const own = get(root, "services");
        if (!own || own.value === null) continue;
        if (!(own.value instanceof Map)) throw invalidAt(own.at, "services must be a mapping.");
        const value = new Map<string, Node>();
        for (const [name, service] of own.value) value.set(name, await this.#extended(service, root, variables, []));
        services = merge(services, { ...own, value });
      }
    }
    return services;
  }

  async #include(entry: Node, variables: Variables, above: string[]): Promise<Node | undefined> {
    const paths = itemsOf(get(entry, "path") ?? entry).map((path) => this.#existing(path));
    if (paths.some((path) => above.includes(path))) throw invalidAt(entry.at, "this include forms a cycle.");
    const named = get(entry, "project_directory");
    const folder = named ? this.#inside(named) : posix.dirname(paths[0] ?? ".");
    const dotenvs = itemsOf(get(entry, "env_file")).map((path) => this.#existing(path));
    const own = await this.#withDotenv(variables, dotenvs.length > 0 ? dotenvs : [`${folder}/.env`]);
    return this.#project(paths, folder, own, above);
  }

  async #extended(service: Node, root: Node | undefined, variables: Variables, below: string[]): Promise<Node> {
    const parent = get(service, "extends");
    if (!parent || parent.value === null) return inLongForm(service);
    const name = textOf(get(parent, "service") ?? parent) ?? "";
    const otherFile = get(parent, "file");
    const file = otherFile ? this.#existing(otherFile) : parent.at.file;
    if (below.includes(`${file} ${name}`)) throw invalidAt(parent.at, "this extends forms a cycle.");
    const [home] = otherFile ? await this.#parse(file, posix.dirname(file), variables) : [root];
    const found = get(home, "services", name);
    if (!found) throw invalidAt(parent.at, `${file} has no service "${name}" to extend.`);
    const base = await this.#extended(found, home, variables, [...below, `${file} ${name}`]);
    return { ...(merge(base, inLongForm(service)) ?? service), at: service.at, tag: service.tag };
  }

  async #parse(file: string, folder: string, variables: Variables): Promise<Node[]> {
    if (++this.#reads > mostReads) throw invalidAt({ file, folder, line: 1 }, "it is included too many times.");
    this.paths.add(file);
    return parseTrees(await this.#files.text(file), { file, folder }, (text, at) =>
      interpolate(text, variables, (name) => this.unset.set(name, this.unset.get(name) ?? at)),
    );
  }

  async #withDotenv(variables: Variables, files: string[]): Promise<Variables> {
    const all = new Map(variables);
    for (const file of files.map((path) => posix.normalize(path))) {
      this.paths.add(file);
      for (const [name, value] of Object.entries(parseDotenv(await this.#files.text(file)))) {
        if (!variables.has(name))
          all.set(
            name,
            interpolate(value, all, () => {}),
          );
      }
    }
    return all;
  }

  #inside(node: Node): string {
    const path = projectPath(textOf(node) ?? "", node.at);
    if (path !== undefined) return path;
    throw new BaseforkError("path_escapes", describeAt(node.at, `Path escapes the project: ${textOf(node)}`), {
      hint: "A task has only the project's own files. Copy this one into the project.",
    });
  }

  #existing(node: Node): string {
    const path = this.#inside(node);
    if (this.#files.has(path)) return path;
    throw invalidAt(node.at, `there is no file ${path}.`, "Correct the path. Files that Git ignores don't count.");
  }
}
