import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Docker from "dockerode";
import { execa } from "execa";
import { fillRoot, type ImageRecipe, nodeImage } from "./image-root.ts";

const startMs = 60_000;

const standIn = "test.local/node:20";
/** The table `[images]`, for an engine that has run `buildStandIn`. */
export const standInImages = { agent: standIn, node: standIn };

/** A real Docker engine in private namespaces, with no route out. It ends with this process at the latest. */
export class DockerEngine {
  readonly api: Docker;
  /** As DOCKER_HOST takes it. */
  readonly address: string;
  /** Debian's client, aimed at this engine. */
  readonly cli: [string, ...string[]];
  /** Put before a command, it runs where published ports are on 127.0.0.1. */
  readonly inNetwork: [string, ...string[]];
  readonly #folder: string;
  #process;

  private constructor(folder: string) {
    const socketPath = join(folder, "docker.sock");
    this.#folder = folder;
    this.address = `unix://${socketPath}`;
    // The other two keys override what dockerode would take from DOCKER_HOST.
    this.api = new Docker({ socketPath, host: undefined, protocol: "http" });
    this.cli = ["/usr/bin/docker", "--config", join(folder, "client"), "--host", this.address];
    this.inNetwork = ["nsenter", `--net=${join(folder, "network")}`];
    this.#process = this.#launch();
  }

  static async start(): Promise<DockerEngine> {
    return new DockerEngine(await mkdtemp(join(tmpdir(), "basefork-docker-"))).#whenReady();
  }

  /** As in a reboot, the engine and its containers end with no warning, and only its data is left. */
  async reboot(): Promise<void> {
    this.#process.stdin.end();
    await this.#process;
    this.#process = this.#launch();
    await this.#whenReady();
  }

  #launch() {
    return execa("bash", [join(import.meta.dirname, "docker-engine.sh"), this.#folder], {
      detached: true,
      reject: false,
      stdout: "ignore",
      stderr: { file: join(this.#folder, "dockerd.log") },
    });
  }

  async #whenReady(): Promise<this> {
    for (const deadline = Date.now() + startMs; Date.now() < deadline && this.#process.exitCode === null; ) {
      if (await this.api.ping().catch(() => false)) return this;
      await sleep(50);
    }
    const log = await readFile(join(this.#folder, "dockerd.log"), "utf8");
    await this.close();
    throw new Error(`Docker did not start. It needs root, and Debian's docker.io.\n${log.slice(-2000)}`);
  }

  /** Builds an image with no registry. */
  async buildImage(tag: string, recipe: ImageRecipe = {}): Promise<void> {
    const { changes = [] } = recipe;
    const root = await mkdtemp(join(this.#folder, "image-"));
    await fillRoot(root, recipe);
    const [docker, ...options] = this.cli;
    const instructions = ["ENV PATH=/usr/local/bin:/usr/bin:/bin", ...changes].flatMap((line) => ["--change", line]);
    await execa("tar", ["-C", root, "--numeric-owner", "-c", "."], { buffer: { stdout: false } }).pipe(
      docker,
      [...options, "import", ...instructions, "-", tag],
      { timeout: 300_000 },
    );
    await rm(root, { recursive: true });
  }

  /** Builds what stands in for the official Node images, which as Debian's have Perl. */
  buildStandIn(): Promise<void> {
    return this.buildImage(standIn, { ...nodeImage, programs: [...(nodeImage.programs ?? []), "perl"] });
  }

  /** Gives containers the host's way out, for installing packages, until the result is called. */
  async attachUplink(): Promise<() => Promise<void>> {
    const [nsenter, network = ""] = this.inNetwork;
    const options = ["--configure", "--mtu=65520", "--disable-host-loopback", "--ready-fd=1", "--exit-fd=0"];
    const uplink = execa("slirp4netns", [...options, "--netns-type=path", join(this.#folder, "network"), "uplink"]);
    await Promise.race([once(uplink.stdout, "data"), uplink]);
    const lookups = "PREROUTING -t nat -d 172.17.0.1 -p udp --dport 53 -j DNAT --to 10.0.2.3".split(" ");
    await execa(nsenter, [network, "/usr/sbin/iptables", "-I", ...lookups]);
    return async () => {
      await execa(nsenter, [network, "/usr/sbin/iptables", "-D", ...lookups]);
      uplink.stdin.end();
      await uplink;
    };
  }

  /** The text of a config.toml whose sandboxes run here. */
  get providerConfig(): string {
    return `default_provider = "docker"\ndocker.host = "${this.address}"\nimages = { agent = "${standIn}", node = "${standIn}" }\n`;
  }

  /** Ends the engine and its containers, and removes their cgroups and data. */
  async close(): Promise<void> {
    this.#process.stdin.end();
    await this.#process;
    await rm(this.#folder, { recursive: true, force: true });
  }
}
