import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Repository } from "../../src/providers/kubernetes/registry.ts";
import { follow } from "../docs/follow.ts";
import { portrait } from "../providers/conformance.ts";
import { useKubeNode } from "../providers/kubernetes-fixtures.ts";
import { clearOut, shell } from "../providers/sandbox-shell.ts";
import { describeAppBuilder } from "../providers/stories.ts";
import { eventually } from "../support/home.ts";
import { fillRoot, nodeImage } from "../support/image-root.ts";
import { manifests, registryLogin } from "../support/kube-node.ts";

const checkout = join(import.meta.dirname, "../..");
const cluster = useKubeNode();

test("layers are added and flattened, a moved tag changes no fork, and an evicted Pod says so", {
  timeout: 600_000,
}, async () => {
  const { node } = cluster;
  const home = await cluster.newHome({ most_layers: 2, folders: ["/data"] });
  const provider = home.open();
  onTestFinished(() => clearOut(provider).then(home.remove), 300_000);
  const repository = new Repository(`127.0.0.1:${node.ports.checkpoints}/basefork/${home.homeId}`);
  const publish = async (text) => {
    const root = join(node.folder, "moving");
    await fillRoot(root, { ...nodeImage, node: false, scripts: { "/etc/release": text } });
    return node.push("moving", "latest", root, { Env: ["PATH=/usr/bin:/bin"] });
  };
  const changes = [
    "echo 1 >/data/one; rm /bin/du; truncate -s 1G holes; touch -d 2001-02-03T04:05:06.789123456 old; echo x >gone",
    "echo 2 >/etc/two; rm gone; mkdir gone",
    "rm /data/one; ln old linked",
  ];
  const look = `${portrait}; cat /etc/release; find /data /etc/t* /bin/du* 2>/dev/null; stat -c %b holes`;
  await provider.create("0", { image: await provider.resolveImage([], await publish("first")) });
  await publish("second");
  await provider.start("0");
  for (const [step, change] of changes.entries()) {
    const [id, next] = [String(step), String(step + 1)];
    await shell(provider, id, `set -e; ${change}`, "root");
    await provider.checkpoint(id, next);
    expect(JSON.parse(await repository.manifest(`checkpoint-${next}`)).layers).toHaveLength([1, 2, 1][step]);
    await provider.create(next, { checkpoint: next });
    await provider.start(next);
    expect(await shell(provider, next, look, "root")).toBe(await shell(provider, id, look, "root"));
  }
  expect(await shell(provider, "3", "cat /etc/release")).toBe("first");

  // The finalizer keeps the Pod's record for as long as the test needs it.
  const name = `bf-${home.homeId}-3`;
  const finalize = (finalizers) =>
    node.kubectl(["patch", "pod", name, "--type=merge", "-p", JSON.stringify({ metadata: { finalizers } })]);
  await finalize(["test.example/hold"]);
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name } };
  await node.kubectl(
    ["create", "--raw", `/api/v1/namespaces/basefork-sandboxes/pods/${name}/eviction`, "-f", "-"],
    eviction,
  );
  await expect(provider.connect("3")).rejects.toMatchObject({
    code: "not_running",
    message: expect.stringMatching(/Eviction/),
  });
  await finalize(null);
  await provider.start("3");
  expect(await shell(provider, "3", "cat /etc/two")).toBe("2");
});

test("the docs' steps run a daemon in the cluster, which finds its task again in a new Pod", {
  timeout: 600_000,
}, async () => {
  const { node } = cluster;
  const root = join(node.folder, "daemon");
  const installed = ["dist", "templates", "package.json"];
  await fillRoot(root, {
    ...nodeImage,
    scripts: { "/usr/bin/basefork": '#!/bin/sh\nexec node /opt/basefork/dist/cli.cjs "$@"\n' },
    folders: {
      ...nodeImage.folders,
      ...Object.fromEntries(installed.map((it) => [`/opt/basefork/${it}`, join(checkout, it)])),
    },
  });
  const image = await node.push("daemon", "0.1.0", root, { Env: ["PATH=/usr/local/bin:/usr/bin:/bin"] });

  const registry = `10.88.0.1:${node.ports.checkpoints}`;
  const edits = {
    "kustomization.yaml": (text) => text.replace(/newName: .*/, `newName: ${image.replace(":0.1.0", "")}`),
    "config.toml": (text) =>
      `accept_unenforced_egress = ["kubernetes"]\n${text}request_share = 0.01\n[images]\nnode = "${node.image}"\nagent = "${node.image}"\n`.replace(
        "registry.example.com",
        `http://${registry}`,
      ),
  };
  const edited = (file) => (edits[file] ?? String)(readFileSync(join(manifests, file), "utf8"));
  const kubectl = (...args) => node.kubectl(["--namespace=basefork", ...args]);
  // The page makes this Secret, for the registry's address in the cluster. The other tests need that outside it too.
  await node.kubectl(["delete", "secret", "basefork-registry"]);
  const outside = `127.0.0.1:${node.ports.checkpoints}`;
  const login = ["--type=kubernetes.io/dockerconfigjson", `--from-file=.dockerconfigjson=${node.folder}/config.json`];
  onTestFinished(async () => {
    await node.kubectl(["delete", "secret", "basefork-registry", "--ignore-not-found"]);
    await node.kubectl(["create", "secret", "generic", "basefork-registry", ...login]);
  });
  await follow("docs/kubernetes.md", "test/slow/kubernetes.test.ts", {
    online: true,
    hasTask: false,
    files: Object.fromEntries(readdirSync(manifests).map((file) => [`deploy/kubernetes/${file}`, edited(file)])),
    env: {
      KUBECONFIG: join(node.folder, "outside.json"),
      REGISTRY: registry,
      REGISTRY_USER: registryLogin.user,
      REGISTRY_PASSWORD: registryLogin.password,
    },
    first: `ln -s '${node.kubectlPath}' ~/bin`,
    edit: (text) => text.replace("registry.example.com", outside).replace('login "$REGISTRY"', `login ${outside}`),
    async afterEach({ text }) {
      if (!text.includes("apply -k")) return;
      // This node's volumes are plain folders, to which Kubernetes applies no `fsGroup`.
      const volume = await eventually(() => kubectl("get", "pvc/data-basefork-0", "-o", "jsonpath={.spec.volumeName}"));
      const path = await kubectl("get", `pv/${volume}`, "-o", "jsonpath={.spec.hostPath.path}");
      await node.run("chown", "1000:1000", path);
    },
    prints: ["Login Succeeded", "This host can run sandboxes.", /^bf_/m],
  });
  const ready = () => eventually(() => kubectl("wait", "pod/basefork-0", "--for=condition=Ready"), 120_000);
  const inDaemon = (script) => kubectl("exec", "basefork-0", "--", "sh", "-ec", script);

  expect(JSON.parse(await inDaemon("basefork doctor --provider kubernetes --json"))).toMatchObject({ ok: true });
  await inDaemon(`mkdir -p /data/app/.basefork; cd /data/app; git init -q -b main
    printf 'version = 1\\n[pool]\\nspares = 0\\n' >.basefork/sandbox.toml
    git add .; git -c user.name=Test -c user.email=test@example.com commit -qm First
    basefork up; basefork exec -- sh -c 'echo same run >/dev/shm/mark'`);
  await kubectl("delete", "pod/basefork-0");
  await ready();
  expect(await inDaemon("cd /data/app; basefork exec -- cat /dev/shm/mark")).toBe("same run");
  await inDaemon("cd /data/app; basefork project rm --force");
});

describe("with a way to the package registry", () => {
  beforeAll(() => cluster.node.openNetwork());
  describeAppBuilder(() => cluster.node.setup());
});
