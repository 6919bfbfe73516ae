import { posix } from "node:path";
import picomatch from "picomatch";
import { z } from "zod";
import { tidyPath } from "../document.ts";
import type { ProjectFiles } from "../project-files.ts";
import { inFolder, shellWord } from "../shell.ts";
import { codeListens, type Detector, isIncidental, presetsFor } from "./stack.ts";

const dependencies = z.record(z.string(), z.unknown()).default({});
const manifestSchema = z.object({
  package: z.object({ name: z.string(), "default-run": z.string().optional() }).optional(),
  bin: z.array(z.object({ name: z.string(), path: z.string().optional() })).default([]),
  dependencies,
  workspace: z.object({ members: z.array(z.string().min(1)).default([]), dependencies }).optional(),
});
type Crate = z.output<typeof manifestSchema> & { folder: string };

/** These are matched against JSON, since sqlx and Diesel name their database as a feature. */
const clients = { postgres: /"((tokio|deadpool)-)?postgres"/, redis: /"((deadpool-)?redis|fred)":/ };

const serverCrates = ["axum", "actix-web", "rocket", "warp", "poem", "tide", "salvo", "tiny_http", "rouille"];

const listens = /TcpListener/;

export const detectCargo: Detector = async (project, folder) => {
  if (!project.has(folder, "Cargo.toml")) return undefined;
  const read = async (at: string): Promise<Crate> => ({
    ...(await project.data(posix.join(at, "Cargo.toml"), manifestSchema)),
    folder: at,
  });
  const root = await read(folder);
  const isMember = picomatch((root.workspace?.members ?? []).map(tidyPath));
  const memberFolders = (root.workspace ? project.landmarks(folder, /\/Cargo\.toml$/) : [])
    .map((path) => posix.dirname(path))
    .filter((path) => isMember(path) && !isIncidental(path));
  const crates = [root, ...(await Promise.all(memberFolders.map((path) => read(posix.join(folder, path)))))];

  const targets = crates.flatMap((crate) => serverTarget(project, crate, crate !== root) ?? []);
  const locked = project.has(folder, "Cargo.lock");
  // Building fills the base's target folder, so a task compiles only what it changed.
  const install = `cargo ${targets.length > 0 ? "build" : "fetch"}${locked ? " --locked" : ""}${targets[0] ?? ""}`;
  return {
    language: "rust",
    folder,
    packageManager: "cargo",
    install: async () => ({
      command: inFolder(folder, install),
      cacheKey: [posix.join(folder, locked ? "Cargo.lock" : "Cargo.toml")],
    }),
    apps: targets.map((target) => ({ framework: "rust", folder, command: `cargo run${target}` })),
    presets: presetsFor(
      JSON.stringify([root.workspace?.dependencies, ...crates.map((crate) => crate.dependencies)]),
      clients,
    ),
    env: {},
  };
};

/** The options that make Cargo pick the crate's server, if it has one. */
function serverTarget(project: ProjectFiles, crate: Crate, isMember: boolean): string | undefined {
  if (!crate.package) return undefined;
  const binary =
    crate.package["default-run"] ?? (project.has(crate.folder, "src/main.rs") ? undefined : crate.bin[0]?.name);
  const declared = crate.bin.find(({ name }) => name === binary)?.path;
  const file = project.first(crate.folder, [declared ?? `src/bin/${binary}.rs`, "src/main.rs"]);
  if (!file) return undefined;
  const serves =
    serverCrates.some((name) => name in crate.dependencies) ||
    listens.test(project.head(crate.folder, file)) ||
    // With a parser of arguments, the server is likely one subcommand of several.
    (!("clap" in crate.dependencies) && codeListens(project, crate.folder, /^src\/(?!bin\/).*\.rs$/, listens));
  if (!serves) return undefined;
  return `${isMember ? ` -p ${shellWord(crate.package.name)}` : ""}${binary ? ` --bin ${shellWord(binary)}` : ""}`;
}
