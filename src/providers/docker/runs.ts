import { rmSync } from "node:fs";
import type Docker from "dockerode";
import { readRecord, writeRecord } from "../guest/state-files.ts";
import { except } from "./client.ts";
import type { Engine } from "./engine.ts";

type Container = Docker.ContainerInspectInfo;

/*
 * `docker system prune` deletes every container that isn't running, and a sandbox's files are its container's. So the
 * engine keeps that container running, after its own restart too, and the sandbox's state is told apart from it. Each
 * run of the container begins parked: one shell with no network, which waits for a line on its input. The sandbox runs
 * only in a run that was sent that line, which its folder in the home names.
 */

/** Put before a container's command, with `staysUp` in its settings. */
export const parked = ["/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "parked"];
/** No other network can be relied on when the engine starts the container by itself. */
export const staysUp = { RestartPolicy: { Name: "always" }, NetworkMode: "none" };

const recordOf = (engine: Engine, id: string) => engine.path("sandboxes", id, "run.json");
/** Stands for the run's time until a start is complete. */
const starting = "starting";

/** When the container began the run that the sandbox was started in, unless it has been stopped since. */
export const runOf = (engine: Engine, id: string) => readRecord<string>(recordOf(engine, id));

/** A paused sandbox runs. */
export const isRunning = (engine: Engine, id: string, { State }: Container) =>
  State.Running && !State.Restarting && State.StartedAt === runOf(engine, id);

/** The sandbox's container, if the sandbox runs. */
export async function findRunning(engine: Engine, id: string): Promise<Container | undefined> {
  const found = await engine.inspect(engine.nameOf(id));
  return found && isRunning(engine, id, found) ? found : undefined;
}

/** A start that a dead daemon left half done counts, so that the next daemon stops its agent and its gateway. */
export async function mayRun(engine: Engine, id: string): Promise<boolean> {
  const run = runOf(engine, id);
  return run === starting || Boolean(run && (await findRunning(engine, id)));
}

/** Starts the agent in a new run. The sandbox counts as running once the result is called. */
export async function beginRun(engine: Engine, id: string, { Id }: Container): Promise<() => void> {
  writeRecord(recordOf(engine, id), starting);
  await restart(engine, "start a sandbox", Id);
  const { State } = await engine.call("inspect a sandbox", (api) => api.getContainer(Id).inspect());
  // The engine refuses a container that has ended already, and the caller's first connection says why it did.
  const input = await engine.attach(Id, { stdin: true }).catch(except(409));
  input?.end("\n").resume();
  return () => writeRecord(recordOf(engine, id), State.StartedAt);
}

/** Ends every process of the sandbox. The shell that is left is frozen, since sandbox root can replace /bin/sh. */
export async function park(engine: Engine, id: string, container: Container): Promise<void> {
  const { Id, State } = container;
  const isParked = State.Paused && !isRunning(engine, id, container);
  if (!isParked && State.Status !== "created") {
    await restart(engine, "stop a sandbox", Id).catch(async (error) => {
      // One that can't start again, as on a full disk, is stopped all the same.
      if ((await engine.inspect(Id))?.State.Running) throw error;
    });
    await engine.call("stop a sandbox", (api) => api.getContainer(Id).pause()).catch(except(404, 409));
  }
  rmSync(recordOf(engine, id), { force: true });
}

const restart = (engine: Engine, what: string, container: string) =>
  engine.call(what, (api) => api.getContainer(container).restart({ t: 0 }));
