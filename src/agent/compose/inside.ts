import { posix } from "node:path";
import type { CommandSpec } from "../../protocol/calls.ts";
import { argumentsOf, jobVariable } from "../commands/job.ts";
import { inspectContainer } from "../engine/api.ts";
import { engineReady } from "../engine/engine.ts";
import { composeConfiguration } from "../environment.ts";
import { containers } from "./containers.ts";
import { currentStack } from "./stack.ts";
import { makeVolumes } from "./volumes.ts";

type Launch = Pick<CommandSpec, "command" | "cwd" | "env" | "user" | "stdin" | "container">;

/** These would change how the client itself runs. */
const steersClient = /^(PATH|HOME|DOCKER_.*|COMPOSE_.*)$/;

/**
 * Turns a command for a Compose service into one for the sandbox. It runs in the service's container, or in a new one if
 * that isn't running. Either way it carries its job's marker, so killing the job reaches it.
 */
export async function outsideOf<Spec extends Launch>(spec: Spec, { terminal = false } = {}): Promise<Spec> {
  const { container, command, cwd = ".", env = {}, user, stdin } = spec;
  // Any command may call `docker`. One that doesn't still runs if the engine won't start.
  if (composeConfiguration()) await engineReady().catch(() => {});
  if (!container) return spec;
  const [program = "", ...args] = argumentsOf(command);
  const variables = Object.entries(env);
  // A value that is passed by name stays out of every argument list.
  const byName = Object.fromEntries(variables.filter(([name]) => !steersClient.test(name)));
  const options = (workingDir = "/") => [
    `--env=${jobVariable}`,
    ...variables.map(([name, value]) => `--env=${steersClient.test(name) ? `${name}=${value}` : name}`),
    ...(user === "root" ? ["--user=0"] : []),
    ...(cwd === "." ? [] : [`--workdir=${posix.resolve("/", workingDir, cwd)}`]),
    `--interactive=${terminal || stdin === true}`,
  ];
  const outside = { ...spec, container: undefined, cwd: undefined };

  const [id] = container.fresh ? [] : (containers.get(container.service)?.ids ?? []);
  const record = id === undefined ? undefined : await inspectContainer(id);
  if (record?.State.Running && !record.State.Restarting) {
    // By default Docker keeps Ctrl-P for itself.
    const tty = terminal ? ["--tty", "--detach-keys=ctrl-^,ctrl-_"] : [];
    const exec = ["docker", "exec", ...options(record.Config.WorkingDir), ...tty, record.Id, program, ...args];
    return { ...outside, command: exec, env: { ...byName, DOCKER_CLI_HINTS: "false" } };
  }
  const stack = await currentStack();
  await makeVolumes(stack, [container.service]);
  const workingDir =
    stack.model.services?.[container.service]?.working_dir ??
    stack.services.get(container.service)?.image?.Config?.WorkingDir;
  const run = stack.command(
    ...[
      "--progress=quiet",
      "run",
      "--rm",
      "--no-deps",
      "--pull=never",
      `--no-TTY=${!terminal}`,
      ...options(workingDir),
    ],
    ...[`--entrypoint=${JSON.stringify(program)}`, container.service, ...args],
  );
  return { ...outside, ...run, env: { ...byName, ...run.env } };
}
