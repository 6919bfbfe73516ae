import { timeEcho } from "../contenders/echo.ts";
import { editedPage } from "../contenders/edited-page.ts";
import { nextjs } from "../fixtures/apps.ts";
import { startHome } from "../fixtures/basefork.ts";
import { dockerEngine } from "../fixtures/docker.ts";
import { profileRepository } from "../fixtures/git.ts";
import { Stage } from "../fixtures/spares.ts";
import { interruption } from "../interruption.ts";
import { row } from "../row.ts";
import { fixture } from "../scope.ts";
import { timesFaster } from "../targets.ts";
import { calls, dockerApiExec } from "./command.ts";

/** Its sandboxes run on the engine that its peers run on. */
const dockerHome = fixture(async (scope) => {
  const engine = await dockerEngine();
  await engine.buildStandIn();
  return startHome(scope, {}, engine.providerConfig);
});

/** The engine has a way out only while packages are installed. */
const base = fixture(async () => {
  const [{ sdk }, dir] = await Promise.all([dockerHome(), nextjs.repository()]);
  const detach = await (await dockerEngine()).attachUplink();
  await sdk.provision({ dir, signal: interruption }).finally(detach);
  await sdk.projects.archive({ dir });
  return dir;
});

const stage = new Stage(base, dockerHome);
const ways = editedPage(nextjs, stage);

const page = row({
  name: "docker-page",
  title: "On the Docker provider, a new task with an edited page, until the page shows the edit: Next.js 14",
  note: () => stage.cost(),
  unit: "ms",
  contenders: {
    "SDK, spare": ways["SDK, spare"],
    "SDK, no spare": ways["SDK, no spare"],
    "Docker's API": ways["Docker's API"],
  },
  comparisons: [
    { of: "SDK, spare", beside: "Docker's API", target: timesFaster(5) },
    { of: "SDK, no spare", beside: "Docker's API" },
  ],
});

/** Like its peer's container, it runs no server, and no spare is warmed beside it. */
const runningTask = fixture(async (scope) => {
  const dir = await profileRepository(scope, 'toolchain = "node"\n[pool]\nspares = 0\n');
  return (await dockerHome()).sdk.up({ dir, name: "main" });
});

const command = row({
  name: "docker-command",
  title: "On the Docker provider, one command in a running task",
  unit: "ms",
  contenders: {
    SDK: async (trial) => {
      const task = await runningTask();
      return timeEcho(trial, (command) => task.exec(command), calls);
    },
    "Docker's API": dockerApiExec,
  },
  comparisons: [{ of: "SDK", beside: "Docker's API", target: timesFaster(5) }],
});

export const dockerRows = [page, command];
