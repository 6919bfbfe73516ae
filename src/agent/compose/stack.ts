import { mkdirSync, statSync } from "node:fs";
import { text } from "node:stream/consumers";
import type { CommandSpec } from "../../protocol/calls.ts";
import type { ComposeProject } from "../../protocol/compose.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { layout } from "../../protocol/layout.ts";
import { replaceFile } from "../../protocol/replace-file.ts";
import { Job } from "../commands/job.ts";
import { type ImageRecord, inspectImage } from "../engine/api.ts";
import { engineReady } from "../engine/engine.ts";
import { composeConfiguration, currentMasker, grantedSecrets, taskVariables } from "../environment.ts";
import { type Model, type NamedVolume, namedVolumes, overrideText } from "./override.ts";
import { writeSecretFiles } from "./secret-files.ts";

const folder = `${layout.volatile}/basefork-compose`;
const overridePath = `${folder}/compose.sandbox.yaml`;
const placeholder = `${folder}/placeholder.env`;
/** These describe the sandbox, and would break an image. */
const neverPassed = ["PATH", "HOME"];

export interface StackService {
  imageName: string;
  /** Undefined while the engine lacks it. */
  image: ImageRecord | undefined;
  volumes: NamedVolume[];
  /** Changes whenever its container would be made differently. */
  fingerprint: string;
}

/** The project as Compose reads it now, with the override in place. */
export interface Stack {
  model: Model;
  services: Map<string, StackService>;
  /** `docker compose`, with the project's files and the override. */
  command(...args: string[]): CommandSpec & { command: string[] };
}

let read: { from: string; model: Promise<Model> } | undefined;
let stack: Promise<Stack> | undefined;

/** Validates the composition, unless its files and the task's variables are as they were. */
export function currentStack(): Promise<Stack> {
  const project = composeConfiguration();
  if (!project) throw new BaseforkError("unsupported", "This task runs no Compose.", { hint: "Run `basefork up`." });
  const from = JSON.stringify([
    project,
    taskVariables(),
    project.definedBy.map((path) => stamp(`${layout.workspace}/${path}`)),
  ]);
  if (read?.from !== from) {
    read = { from, model: readModel(project) };
    stack = undefined;
  }
  stack ??= describe(project, read.model).catch((error) => {
    read = undefined;
    throw error;
  });
  return stack;
}

/** The override depends on the volumes that images declare. */
export function imagesChanged(): void {
  stack = undefined;
}

function stamp(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  // The engine makes a folder of a missing file that is mounted.
  return stats?.isFile() ? `${stats.size} ${stats.ctimeMs}` : "";
}

const composeCommand = ({ files, profiles }: ComposeProject, more: string[], args: string[]) => ({
  command: [
    ...["docker", "--log-level=error", "compose", "--ansi=never"],
    ...[...files.map((path) => `${layout.workspace}/${path}`), ...more].map((path) => `--file=${path}`),
    ...args,
  ],
  env: { COMPOSE_PROFILES: profiles.join(","), COMPOSE_MENU: "false" },
  user: "root" as const,
});

async function readModel(project: ComposeProject): Promise<Model> {
  const config = composeCommand(project, [], ["config", "--no-env-resolution", "--format=json"]);
  const { exitCode, stdout, complaint } = await capture(config);
  if (exitCode === 0) return JSON.parse(stdout);
  throw new BaseforkError("invalid_compose", `Compose refuses the project's files:\n\n${complaint}`, {
    hint: "Correct the file. A variable that it needs goes under [env] in the profile, or is a secret to grant.",
  });
}

/** Runs a command to its end. `complaint` is the end of its stderr, masked. */
export async function capture(spec: CommandSpec) {
  const job = await Job.start(spec);
  const [exitCode, stdout, stderr] = await Promise.all([job.exited, text(job.stdout), text(job.stderr)]);
  return { exitCode, stdout, complaint: currentMasker().mask(stderr).trim().slice(-4000) };
}

async function describe(project: ComposeProject, reading: Promise<Model>): Promise<Stack> {
  const [model] = await Promise.all([reading, engineReady()]);
  const { services: _, ...shared } = model;
  const all = model.services ?? {};
  const variables = taskVariables();
  const described = Object.entries(all).map(async ([name, service]): Promise<[string, StackService]> => {
    const imageName = service.image ?? `${model.name}-${name}`;
    const image = await inspectImage(imageName);
    const files = service.env_file?.map(({ path }) => stamp(path));
    const fingerprint = JSON.stringify([service, shared, image?.Id, project.env[name], variables, files]);
    return [name, { imageName, image, volumes: namedVolumes(name, service, image), fingerprint }];
  });
  const services = new Map(await Promise.all(described));

  mkdirSync(folder, { recursive: true });
  const names = Object.keys(variables).filter((name) => !neverPassed.includes(name));
  const mostFiles = Math.max(0, ...Object.values(all).map(({ env_file = [] }) => env_file.length));
  for (let index = 0; index <= mostFiles; index++) {
    replaceFile(index === 0 ? placeholder : `${placeholder}.${index}`, `${names.join("\n")}\n`);
  }
  const secretFiles = writeSecretFiles(model, grantedSecrets(), `${folder}/secrets`);
  replaceFile(overridePath, overrideText(model, { placeholder, env: project.env, services, secretFiles }));
  return { model, services, command: (...args) => composeCommand(project, [overridePath], args) };
}
