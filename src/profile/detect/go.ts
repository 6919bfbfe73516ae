import { posix } from "node:path";
import { inFolder, shellWord } from "../shell.ts";
import { codeListens, type Detector, presetsFor } from "./stack.ts";

const clients = { postgres: /\/(jackc\/pgx|lib\/pq|driver\/postgres)\b/, redis: /\/(go-redis|redigo|rueidis)\b/ };

const listens =
  /ListenAndServe|\b(net|http)\.(Listen|Serve)|gin-gonic\/gin|labstack\/echo|go-chi\/chi|gofiber\/fiber|gorilla\/mux/;

/** A program that has subcommands does nothing until it is given one. */
const subcommands = /spf13\/cobra|urfave\/cli|alecthomas\/(kong|kingpin)/;

const mostPrograms = 60;

/** A generator is kept out of its package's build by a constraint. */
const isProgram = (code: string) =>
  /^package\s+main\b/m.test(code) && /\bfunc main\(/.test(code) && !/^\/\/ ?(go:|\+)build ignore/m.test(code);

export const detectGo: Detector = async (project, folder) => {
  if (!project.has(folder, "go.mod")) return undefined;
  const direct = (await project.text(folder, "go.mod")).replace(/^.*\/\/ indirect.*$/gm, "");
  const programs = project
    .landmarks(folder, /^(cmd\/([^/]+\/)?)?[^/]+(?<!_test)\.go$/)
    .sort((a, b) => Number(b.endsWith("main.go")) - Number(a.endsWith("main.go")))
    .slice(0, mostPrograms)
    .filter((file) => isProgram(project.head(folder, file)));
  const servers = programs.filter(
    (file) =>
      listens.test(project.head(folder, file)) ||
      /(^|\/)(server|api|web)[./]/.test(file) ||
      (programs.length === 1 &&
        !subcommands.test(direct) &&
        (listens.test(direct) || codeListens(project, folder, /(?<!_test)\.go$/, /\.ListenAndServe|\bhttp\.Serve\(/))),
  );
  const packages = [...new Set(servers.map((file) => shellWord(posix.dirname(`./${file}`))))];
  const commands = [
    ...(project.has(folder, "vendor/modules.txt") ? [] : ["go mod download"]),
    // Building fills the base's cache, so a task compiles only what it changed.
    ...packages.map((name) => `go build -buildvcs=false -o /dev/null ${name}`),
  ];
  return {
    language: "go",
    folder,
    packageManager: "go",
    install: async () =>
      commands.length > 0
        ? { command: inFolder(folder, commands.join(" && ")), cacheKey: [posix.join(folder, "go.mod")] }
        : undefined,
    apps: packages.map((name) => ({ framework: "go", folder, command: `go run ${name}` })),
    presets: presetsFor(direct, clients),
    env: {},
  };
};
