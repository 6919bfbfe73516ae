import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { copyFile, mkdir, mkdtemp, readdir, readFile, readlink, rename, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer, type Server } from "node:net";
import { homedir, tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { stringify } from "smol-toml";
import { manifestType, Repository } from "../../src/providers/kubernetes/registry.ts";
import { fillRoot, nodeImage } from "./image-root.ts";

const version = "1.34";
const startMs = 180_000;
export const manifests = join(import.meta.dirname, "../../deploy/kubernetes");

export const namespace = "basefork-sandboxes";
export const registryLogin = { user: "basefork", password: "registry-password" };
const htpasswd = "basefork:$2b$04$jeNFRxvaqZJypsPNQ50bEeIEjWvN67LCS0VZxEsojb4hsVx9yTIny\n";

/** Kubernetes and etcd from conda-forge, installed on first use. */
async function installTools(): Promise<string> {
  const prefix = join(homedir(), ".cache/basefork-tests", `kubernetes-${version}`);
  if (existsSync(prefix)) return join(prefix, "bin");
  await mkdir(dirname(prefix), { recursive: true });
  const draft = `${prefix}.${process.pid}`;
  const packages = ["server", "node", "client"].map((part) => `kubernetes-${part}=${version}`);
  const options = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge", `--prefix=${draft}`];
  await execa("micromamba", ["create", ...options, ...packages, "etcd"]);
  // Another test may have been quicker.
  await rename(draft, prefix).catch(() => rm(draft, { recursive: true }));
  return join(prefix, "bin");
}

const kubeconfig = (port: number, authority: string, user: object) =>
  JSON.stringify({
    apiVersion: "v1",
    kind: "Config",
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
    clusters: [{ name: "test", cluster: { server: `https://127.0.0.1:${port}`, "certificate-authority": authority } }],
    users: [{ name: "test", user }],
  });

const portOf = (server: Server) => (server.address() as AddressInfo).port;

/**
 * A real Kubernetes node in private namespaces, with no route out, an open registry for images and a closed one for
 * checkpoints. It enforces no NetworkPolicy. It ends with this process at the latest.
 */
export class KubeNode {
  readonly folder: string;
  /** The stand-in for node:20. */
  readonly image: string;
  readonly ports: { api: number; images: number; checkpoints: number };
  readonly #tools: string;
  readonly #node;
  readonly #helpers: ReturnType<typeof spawn>[] = [];

  private constructor(folder: string, tools: string, ports: KubeNode["ports"]) {
    this.folder = folder;
    this.ports = ports;
    this.image = `127.0.0.1:${ports.images}/node:20`;
    this.#tools = tools;
    this.#node = execa("bash", [join(import.meta.dirname, "kube-node.sh"), folder], {
      env: { TOOLS: tools, IMAGES_PORT: String(ports.images), CHECKPOINTS_PORT: String(ports.checkpoints) },
      detached: true,
      reject: false,
      stdout: "ignore",
    });
  }

  static async start(): Promise<KubeNode> {
    const [tools, folder] = await Promise.all([installTools(), mkdtemp(join(tmpdir(), "basefork-kube-"))]);
    const doors = [createServer(), createServer(), createServer()];
    await Promise.all(doors.map((door) => once(door.listen(0, "127.0.0.1"), "listening")));
    const [api = 0, images = 0, checkpoints = 0] = doors.map(portOf);
    // One certificate is the authority, the servers' and the administrator's.
    const subject = [
      "-subj",
      "/O=system:masters/CN=admin",
      "-addext",
      "subjectAltName=IP:127.0.0.1,IP:10.88.0.1,IP:10.96.0.1",
    ];
    const output = ["-keyout", "key", "-out", "certificate"];
    await execa("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject, ...output], { cwd: folder });
    const admin = { "client-certificate": "certificate", "client-key": "key" };
    await writeFile(join(folder, "admin.json"), kubeconfig(6443, "certificate", admin));
    await writeFile(join(folder, "outside.json"), kubeconfig(api, "certificate", admin));
    await writeFile(join(folder, "htpasswd"), htpasswd);
    const node = new KubeNode(folder, tools, { api, images, checkpoints });
    try {
      await node.#openDoors(doors, [6443, images, checkpoints]);
      await Promise.all([node.#pushImages(), node.#setUp()]);
      return node;
    } catch (cause) {
      for (const door of doors) door.close();
      const { stdout } = await execa("sh", ["-c", "tail -n 5 log/*.log"], { cwd: folder, reject: false });
      await node.close();
      throw new Error(`Kubernetes did not start. It needs root.\n${(await node.#node).stderr}\n${stdout}`, { cause });
    }
  }

  /** For a daemon that is the service account of deploy/kubernetes, and has no other right. `table` adds to [kubernetes]. */
  setup(table: object = {}, rest: object = {}): { config: string; env: Record<string, string> } {
    const kubernetes = {
      kubeconfig: join(this.folder, "daemon.json"),
      registry: `127.0.0.1:${this.ports.checkpoints}/basefork`,
      pull_secrets: ["basefork-registry"],
      request_share: 0.01,
      ...table,
    };
    const images = { node: this.image.replace(/20$/, "{version}"), agent: this.image };
    const top = { default_provider: "kubernetes", accept_unenforced_egress: ["kubernetes"] };
    return { config: stringify({ ...top, images, kubernetes, ...rest }), env: { DOCKER_CONFIG: this.folder } };
  }

  get kubectlPath(): string {
    return join(this.#tools, "kubectl");
  }

  /** As the cluster's administrator, by default in the sandboxes' namespace. */
  async kubectl(args: string[], input?: object | string): Promise<string> {
    const own = [`--kubeconfig=${join(this.folder, "outside.json")}`, `--cache-dir=${join(this.folder, "cache")}`];
    const text = typeof input === "object" ? JSON.stringify(input) : (input ?? "");
    return (await execa(this.kubectlPath, [...own, ...args], { input: text, timeout: startMs })).stdout;
  }

  /** Runs a command on the node itself. */
  async run(...command: string[]): Promise<string> {
    return (await execa("nsenter", [`--target=${await this.#pid()}`, "--mount", "--net", ...command])).stdout;
  }

  /** Gives Pods a way to the package registries. */
  async openNetwork(): Promise<void> {
    const options = ["--configure", "--mtu=1500", "--disable-host-loopback", "--ready-fd=3", "--exit-fd=4"];
    const slirp = spawn("slirp4netns", [...options, await this.#pid(), "tap0"], {
      stdio: ["ignore", "ignore", "ignore", "pipe", "pipe"],
    });
    this.#helpers.push(slirp);
    await once(slirp.stdio[3] as NodeJS.ReadableStream, "data", { signal: AbortSignal.timeout(30_000) });
  }

  /** Makes an image of one layer from a folder, and returns its name. */
  async push(name: string, tag: string, root: string, config: object): Promise<string> {
    const repository = new Repository(`127.0.0.1:${this.ports.images}/${name}`);
    const put = async (mediaType: string, bytes: Buffer) => {
      const blob = { digest: `sha256:${createHash("sha256").update(bytes).digest("hex")}`, size: bytes.length };
      await repository.putBlob({ ...blob, bytes: () => bytes });
      return { mediaType, ...blob };
    };
    await execa("tar", ["-C", root, "--numeric-owner", "-cf", `${root}.tar`, "."]);
    await this.#until(() => repository.tags());
    const layer = await put("application/vnd.oci.image.layer.v1.tar", await readFile(`${root}.tar`));
    const rootfs = { type: "layers", diff_ids: [layer.digest] };
    const settings = { architecture: process.arch === "x64" ? "amd64" : process.arch, os: "linux", config, rootfs };
    const described = await put("application/vnd.oci.image.config.v1+json", Buffer.from(JSON.stringify(settings)));
    const manifest = { schemaVersion: 2, mediaType: manifestType, config: described, layers: [layer] };
    await repository.putManifest(tag, JSON.stringify(manifest));
    await execa("rm", ["-rf", root, `${root}.tar`]);
    return `${repository.name}:${tag}`;
  }

  /** Ends the cluster and its Pods, and removes their cgroups and data. */
  async close(): Promise<void> {
    for (const helper of this.#helpers) helper.kill("SIGKILL");
    this.#node.stdin.end();
    await this.#node;
    await execa("rm", ["-rf", this.folder]);
  }

  #pid = async () => (await readlink(join(this.folder, "network"))).split("/")[2] as string;

  /** The cluster's ports are on its own loopback. These listeners, on ours, lead to them. */
  async #openDoors(doors: Server[], ports: number[]): Promise<void> {
    await this.#until(() => readdir(join(this.folder, "log")));
    const program = [process.execPath, join(import.meta.dirname, "doorway.cjs")];
    const doorway = spawn("nsenter", [`--net=${join(this.folder, "network")}`, ...program], {
      stdio: ["ignore", "ignore", "inherit", "ipc"],
    });
    this.#helpers.push(doorway);
    for (const [index, door] of doors.entries()) {
      doorway.send({ port: ports[index] }, door);
      await once(doorway, "message", { signal: AbortSignal.timeout(startMs) });
      door.close();
    }
  }

  async #pushImages(): Promise<void> {
    const [pause, node] = [join(this.folder, "pause"), join(this.folder, "node")];
    await mkdir(pause);
    await copyFile("/bin/busybox", join(pause, "sleep"));
    await this.push("pause", "1", pause, { Cmd: ["/sleep", "1000000"] });
    await fillRoot(node, nodeImage);
    await this.push("node", "20", node, { Env: ["PATH=/usr/local/bin:/usr/bin:/bin"], Volumes: { "/var/data": {} } });
  }

  async #setUp(): Promise<void> {
    await this.#until(() => this.kubectl(["get", "--raw", "/readyz"]));
    await this.kubectl(["apply", "-f", join(manifests, "access.yaml")]);
    const auth = Buffer.from(`${registryLogin.user}:${registryLogin.password}`).toString("base64");
    const hosts = ["127.0.0.1", "10.88.0.1"].map((host) => [`${host}:${this.ports.checkpoints}`, { auth }]);
    const login = JSON.stringify({ auths: Object.fromEntries(hosts) });
    await writeFile(join(this.folder, "config.json"), login);
    const items = [
      {
        apiVersion: "storage.k8s.io/v1",
        kind: "StorageClass",
        metadata: { name: "folders", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
        provisioner: "kubernetes.io/host-path",
      },
      {
        apiVersion: "v1",
        kind: "Secret",
        type: "kubernetes.io/dockerconfigjson",
        metadata: { name: "basefork-registry" },
        stringData: { ".dockerconfigjson": login },
      },
    ];
    await this.kubectl(["create", "-f", "-"], { apiVersion: "v1", kind: "List", items });
    const token = await this.kubectl(["create", "token", "basefork", "--namespace=basefork", "--duration=24h"]);
    await writeFile(join(this.folder, "daemon.json"), kubeconfig(this.ports.api, "certificate", { token }));
    await this.#until(async () => {
      const { items } = JSON.parse(await this.kubectl(["get", "node/node", "serviceaccount/default", "-o", "json"]));
      const isReady = items[0].status.conditions.some((it: Record<string, string>) => it.reason === "KubeletReady");
      if (!isReady || items[0].spec.taints) throw new Error("The node isn't ready.");
    });
  }

  async #until(attempt: () => Promise<unknown>): Promise<void> {
    for (const deadline = Date.now() + startMs; ; await sleep(250)) {
      try {
        await attempt();
        return;
      } catch (error) {
        if (Date.now() > deadline || this.#node.exitCode !== null) throw error;
      }
    }
  }
}
