import { join } from "node:path";
import { PassThrough } from "node:stream";
import type { V1Status } from "@kubernetes/client-node";
import { KubeNode, namespace } from "../../test/support/kube-node.ts";
import { firstEcho, timeEcho } from "../contenders/echo.ts";
import { startHome } from "../fixtures/basefork.ts";
import { idle } from "../fixtures/docker.ts";
import { profileRepository } from "../fixtures/git.ts";
import { Stage } from "../fixtures/spares.ts";
import { interruption } from "../interruption.ts";
import { row } from "../row.ts";
import { fixture, type Scope } from "../scope.ts";

const calls = 15;

const kubeNode = fixture(async (scope) => {
  const node = await KubeNode.start();
  scope.defer(() => node.close());
  return node;
});

const kubeHome = fixture(async (scope) => {
  const { env, config } = (await kubeNode()).setup();
  return startHome(scope, env, config);
});

/** Pods of the same image, with no volume, through the official client. */
const plainPods = fixture(async () => {
  const { CoreV1Api, Exec, KubeConfig, Watch } = await import("@kubernetes/client-node");
  const node = await kubeNode();
  const config = new KubeConfig();
  config.loadFromFile(join(node.folder, "daemon.json"));
  const core = config.makeApiClient(CoreV1Api);
  return {
    async start(scope: Scope, name: string) {
      const containers = [{ name: "main", image: node.image, command: idle }];
      const body = { metadata: { name }, spec: { containers, terminationGracePeriodSeconds: 1 } };
      await core.createNamespacedPod({ namespace, body });
      scope.defer(() => node.kubectl(["delete", "pod", name]));
      const query = { fieldSelector: `metadata.name=${name},status.phase=Running`, timeoutSeconds: 120 };
      let watch: Promise<AbortController> | undefined;
      await new Promise((running, ended) => {
        watch = new Watch(config).watch(`/api/v1/namespaces/${namespace}/pods`, query, running, ended);
      });
      (await watch)?.abort();
    },
    async exec(name: string, command: string[]) {
      let stdout = "";
      const collected = new PassThrough().on("data", (bytes) => (stdout += bytes));
      const { status } = await new Promise<V1Status>((done, failed) => {
        new Exec(config).exec(namespace, name, "main", command, collected, null, null, false, done).catch(failed);
      });
      return { stdout, exitCode: status === "Success" ? 0 : 1 };
    },
  };
});

const repository = (scope: Scope, spares: number) =>
  profileRepository(scope, `toolchain = "node"\n[pool]\nspares = ${spares}\n`);

const stage = new Stage(
  fixture(async (scope) => {
    const [{ sdk }, dir] = await Promise.all([kubeHome(), repository(scope, 1)]);
    await sdk.provision({ dir, signal: interruption });
    await sdk.projects.archive({ dir });
    return dir;
  }),
  kubeHome,
);

const firstCommand = row({
  name: "kubernetes-first-command",
  title: "On the Kubernetes provider, a new task with no service, until its first command's result",
  note: () => stage.cost(),
  unit: "ms",
  contenders: {
    "SDK, spare": firstEcho(stage, { spare: true }),
    "SDK, no spare": firstEcho(stage, { spare: false }),
    "A plain Pod": async (trial) => {
      const pods = await plainPods();
      return timeEcho(trial, (command) => pods.start(trial, trial.id).then(() => pods.exec(trial.id, command)));
    },
  },
  comparisons: [
    { of: "SDK, spare", beside: "A plain Pod" },
    { of: "SDK, no spare", beside: "A plain Pod" },
  ],
});

const runningTask = fixture(async (scope) => {
  const [{ sdk }, dir] = await Promise.all([kubeHome(), repository(scope, 0)]);
  return sdk.up({ dir, name: "main" });
});

const runningPod = fixture(async (scope) => (await plainPods()).start(scope, "plain"));

const command = row({
  name: "kubernetes-command",
  title: "On the Kubernetes provider, one command in a running task",
  unit: "ms",
  contenders: {
    SDK: async (trial) => {
      const task = await runningTask();
      return timeEcho(trial, (command) => task.exec(command), calls);
    },
    "Kubernetes' exec": async (trial) => {
      const [pods] = await Promise.all([plainPods(), runningPod()]);
      return timeEcho(trial, (command) => pods.exec("plain", command), calls);
    },
  },
  comparisons: [{ of: "SDK", beside: "Kubernetes' exec" }],
});

export const kubernetesRows = [firstCommand, command];
