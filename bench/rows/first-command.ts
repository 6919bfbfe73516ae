import { firstEcho, timeEcho } from "../contenders/echo.ts";
import { nextjs } from "../fixtures/apps.ts";
import { dockerEngine, execInContainer, idle, removeContainerWith } from "../fixtures/docker.ts";
import { Stage } from "../fixtures/spares.ts";
import { run } from "../program.ts";
import { row } from "../row.ts";
import { timesFaster } from "../targets.ts";
import type { Trial } from "../trial.ts";

const stage = new Stage(nextjs.baseWithNoService);

const byCli = (spare: boolean) => async (trial: Trial) => {
  const { home, dir, name } = await stage.prepare(trial, { spare });
  return timeEcho(trial, async (command) => {
    await home.cli(dir, "up", name);
    return home.cli(dir, "exec", name, "--no-sync", "--", ...command);
  });
};

async function prepareContainer(trial: Trial) {
  const engine = await dockerEngine();
  removeContainerWith(trial, engine, trial.id);
  return { engine, image: await nextjs.image(), name: trial.id };
}

export const firstCommand = row({
  name: "first-command",
  title: "A new task with no service, until its first command's result",
  note: () => stage.cost(),
  unit: "ms",
  contenders: {
    "SDK, spare": firstEcho(stage, { spare: true }),
    "SDK, no spare": firstEcho(stage, { spare: false }),
    "CLI, spare": byCli(true),
    "CLI, no spare": byCli(false),
    "Docker's API": async (trial) => {
      const { engine, image, name } = await prepareContainer(trial);
      return timeEcho(trial, async (command) => {
        const container = await engine.api.createContainer({ name, Image: image, Cmd: idle });
        await container.start();
        return execInContainer(container, command);
      });
    },
    "Docker's CLI": async (trial) => {
      const { engine, image, name } = await prepareContainer(trial);
      return timeEcho(trial, async (command) => {
        await run([...engine.cli, "run", "--detach", "--pull=never", "--name", name, image, ...idle]);
        return run([...engine.cli, "exec", name, ...command]);
      });
    },
  },
  comparisons: [
    { of: "SDK, spare", beside: "Docker's API", target: timesFaster(10) },
    { of: "SDK, no spare", beside: "Docker's API", target: timesFaster(2) },
    { of: "CLI, spare", beside: "Docker's CLI" },
    { of: "CLI, no spare", beside: "Docker's CLI" },
  ],
});
