import type { Reply, Requests } from "../../protocol/calls.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { Call } from "../call.ts";
import { ask, containersWith, inspectContainer } from "../engine/api.ts";
import { engineReady } from "../engine/engine.ts";
import { publishNames } from "./addresses.ts";
import { Container } from "./container.ts";
import { capture, currentStack, type Stack } from "./stack.ts";
import { makeVolumes, removeOldMirrors } from "./volumes.ts";

export const containers = new Map<string, Container>();

/** Two runs of Compose would race to make the project's networks, so the services that wait meanwhile share the next. */
let waiting: { names: string[]; failures: Promise<Map<string, string>> } | undefined;
let lastRun: Promise<unknown> = Promise.resolve();

export async function startContainer(
  { name, again }: Requests["startContainer"],
  call: Call,
): Promise<Reply<"startContainer">> {
  // The stack may have been read before the engine died.
  const [stack] = await Promise.all([currentStack(), engineReady()]);
  const current = containers.get(name);
  if (!again && current && current.fingerprint === stack.services.get(name)?.fingerprint && (await current.isUp())) {
    return { started: false };
  }
  await current?.stop();
  call.signal.throwIfAborted();
  if (!waiting) {
    const names: string[] = [];
    const gathered = lastRun.then(() => new Promise((resolve) => setTimeout(resolve, 5)));
    const failures = gathered.then(() => {
      waiting = undefined;
      return bringUp(stack, names);
    });
    waiting = { names, failures };
    lastRun = failures.catch(() => {});
  }
  waiting.names.push(name);
  const complaint = (await waiting.failures).get(name);
  if (complaint === undefined) return { started: true };
  throw new BaseforkError("service_exited", `Compose could not start ${name}:\n\n${complaint}`, {
    hint: "Fix what it reports, then run `basefork up` again.",
  });
}

/** Returns Compose's complaint about each service that it couldn't start. */
async function bringUp(stack: Stack, names: string[]): Promise<Map<string, string>> {
  const sinceMs = Date.now();
  await makeVolumes(stack, names);
  const options = ["--detach", "--no-deps", "--no-build", "--pull=never", "--remove-orphans"];
  const up = (chosen: string[]) => capture(stack.command("--progress=quiet", "up", ...options, "--", ...chosen));
  const failures = new Map<string, string>();
  const together = await up(names);
  for (const name of together.exitCode === 0 ? [] : names) {
    const { exitCode, complaint } = names.length === 1 ? together : await up([name]);
    if (exitCode !== 0) failures.set(name, complaint);
  }
  for (const name of names) {
    const labels = [`project=${stack.model.name}`, `service=${name}`, "oneoff=False"];
    const ids = await containersWith(...labels.map((label) => `com.docker.compose.${label}`));
    const container = new Container(name, ids, stack.services.get(name)?.fingerprint ?? "", sinceMs);
    containers.set(name, container);
    if (failures.has(name)) await container.stop();
    else await publishNames(name, ids[0] ? await inspectContainer(ids[0]) : undefined);
  }
  await removeOldMirrors(stack);
  return failures;
}

export async function stopContainerOf(name: string): Promise<void> {
  await lastRun;
  await containers.get(name)?.stop();
}

export const checkHealth = ({ name }: Requests["checkHealth"], call: Call) =>
  containers.get(name)?.checkHealth(call.signal) ?? { passed: false, output: "" };

export async function removeContainers() {
  await engineReady();
  await Promise.all((await containersWith()).map((id) => ask("DELETE", `/containers/${id}?force=1&v=1`)));
  containers.clear();
  return {};
}
