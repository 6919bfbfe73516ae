import { existsSync, mkdirSync, rmSync } from "node:fs";
import type { Duplex } from "node:stream";
import type Docker from "dockerode";
import type { Egress } from "../../network/policy.ts";
import type { Tool } from "../../profile/profile.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { Resources } from "../../protocol/resources.ts";
import type {
  Capabilities,
  CreateOptions,
  Host,
  Inventory,
  Origin,
  Provider,
  Pruned,
  StartOptions,
} from "../contract.ts";
import { isTrial } from "../diagnosis.ts";
import { chooseImage } from "../guest/images.ts";
import { Channels, notRunning } from "./channel.ts";
import { Checkpoints, notFound } from "./checkpoints.ts";
import { DockerClient, except } from "./client.ts";
import { sandboxContainer } from "./container.ts";
import { diagnose } from "./doctor.ts";
import { Engine } from "./engine.ts";
import { Gateways } from "./gateways.ts";
import { Limiter } from "./limiter.ts";
import { Pauses } from "./pauses.ts";
import { beginRun, findRunning, isRunning, mayRun, park } from "./runs.ts";
import { Share } from "./share.ts";
import { sweep } from "./sweep.ts";
import { readHoldings, readMeter, volumeSizes } from "./usage.ts";

export const capabilities: Capabilities = {
  cheapCheckpoints: false,
  exactFiles: false,
  pause: true,
  publicUrl: false,
  packageCache: true,
  engine: false,
  egress: ["public", "none", "list"],
  onHost: false,
};

/** Sandboxes as containers of the engine at `address`, by default the one that the `docker` command would use. */
export const createDockerProvider = (host: Host, address?: string): Provider =>
  new DockerProvider(new Engine(new DockerClient(address), host));

class DockerProvider implements Provider {
  readonly name = "docker";
  readonly capabilities = capabilities;
  readonly #engine: Engine;
  readonly #share: Share;
  readonly #checkpoints: Checkpoints;
  readonly #gateways: Gateways;
  readonly #limiter: Limiter;
  readonly #channels: Channels;
  readonly #pauses: Pauses;

  constructor(engine: Engine) {
    this.#engine = engine;
    this.#share = new Share(engine);
    this.#checkpoints = new Checkpoints(engine);
    this.#gateways = new Gateways(engine);
    this.#limiter = new Limiter(engine);
    this.#channels = new Channels(engine, this.#limiter);
    this.#pauses = new Pauses(engine);
  }

  diagnose({ fix = false } = {}) {
    return diagnose(this, this.#engine, fix);
  }

  async resolveImage(tools: readonly Tool[], reference?: string) {
    if (tools.some(({ name }) => name === "docker")) {
      throw new BaseforkError("unsupported", "A sandbox on the docker provider can't run a Docker engine of its own.", {
        hint: "Use the local provider for Compose, or run the project's services natively.",
      });
    }
    // A home keeps to one engine, so to one architecture.
    return chooseImage(this.#engine.host, this.name, tools, reference);
  }

  async create(id: string, origin: Origin, options: CreateOptions = {}): Promise<void> {
    const engine = this.#engine;
    if (await engine.inspect(engine.nameOf(id))) return;
    await this.#checkpoints.withRoot(id, origin, options, async (root) => {
      const [shared, limits] = await Promise.all([this.#share.ensure(options), this.#limiter.settings(id, {})]);
      mkdirSync(this.#folder(id), { recursive: true });
      const container = sandboxContainer(engine, id, { root, shared, limits, cacheId: options.cacheId });
      await engine.call("make a sandbox", (api) => api.createContainer(container));
    });
  }

  async start(id: string, { egress = "public", gated = false }: StartOptions = {}): Promise<void> {
    await this.#limiter.settled(id);
    const [container, gateway] = await Promise.all([this.#container(id), this.#gateways.running(id)]);
    if (gateway && isRunning(this.#engine, id, container)) return;
    await this.#forget(id);
    await this.#cutOff(id);
    try {
      mkdirSync(this.#folder(id), { recursive: true });
      const [shared] = await Promise.all([this.#share.ensure(), this.#limiter.begin(id, container)]);
      const begun = beginRun(this.#engine, id, container);
      const linked = this.#gateways.start(id, shared, begun, egress, gated);
      await Promise.allSettled([begun, linked]);
      const recordRun = await begun;
      await linked;
      recordRun();
      await this.#channels.openAhead(id);
    } catch (error) {
      await this.stop(id).catch(() => {});
      throw error;
    }
  }

  async setEgress(id: string, egress: Egress): Promise<void> {
    if (!(await findRunning(this.#engine, id))) throw notRunning(id);
    if (await this.#gateways.set(id, egress)) return;
    await this.stop(id);
    throw notRunning(id, "Its gateway's container was stopped, which cut its network.");
  }

  refusals(id: string) {
    return this.#gateways.refusals(id);
  }

  async setResources(id: string, resources: Resources): Promise<void> {
    await this.#limiter.set(id, await this.#container(id), resources);
  }

  connect(id: string): Promise<Duplex> {
    return this.#channels.open(id);
  }

  async stop(id: string): Promise<void> {
    await this.#forget(id);
    const container = await this.#find(id);
    await Promise.all([this.#cutOff(id), container && park(this.#engine, id, container)]);
    this.#limiter.end(id);
  }

  async checkpoint(id: string, checkpointId: string): Promise<void> {
    if (await this.#checkpoints.has(checkpointId)) return;
    const container = await this.#container(id);
    const whileUp = () => this.#find(id).then((found) => (found?.State.Running ? found : undefined));
    const freezes = await this.#pauses.set(id, true, whileUp).catch(except(409));
    try {
      await this.#checkpoints.save(container, checkpointId);
    } finally {
      if (freezes) await this.resume(id);
    }
  }

  async pause(id: string): Promise<void> {
    const changed = await this.#pauses.set(id, true, () => findRunning(this.#engine, id));
    if (changed === undefined) throw notRunning(id);
  }

  async resume(id: string): Promise<void> {
    await this.#pauses.set(id, false, () => findRunning(this.#engine, id));
  }

  async deleteCheckpoint(checkpointId: string): Promise<void> {
    await this.#checkpoints.delete(checkpointId);
    await sweep(this.#engine, this.#checkpoints);
  }

  async deleteCache(cacheId: string): Promise<void> {
    const remove = (api: Docker) => api.getVolume(this.#engine.nameOf(cacheId, "cache")).remove();
    await this.#engine.call("delete a package cache", remove, { deadlineMs: 600_000 }).catch(except(404));
  }

  async destroy(id: string): Promise<void> {
    await this.#forget(id);
    await Promise.all([this.#engine.remove(this.#engine.nameOf(id)), this.#gateways.remove(id)]);
    rmSync(this.#folder(id), { recursive: true, force: true });
    await sweep(this.#engine, this.#checkpoints);
  }

  async list(): Promise<Inventory> {
    const [containers, images] = await Promise.all([this.#engine.containers(), this.#checkpoints.images()]);
    const sandboxes = containers
      .filter(({ name, id }) => name === this.#engine.nameOf(id) && !isTrial(id))
      .filter(({ id, State }) => State !== "created" || existsSync(this.#folder(id)));
    return {
      sandboxes: await Promise.all(sandboxes.map(async ({ id }) => ({ id, running: await mayRun(this.#engine, id) }))),
      checkpoints: images.flatMap(({ checkpoints }) => checkpoints),
    };
  }

  async measure(id: string): Promise<{ diskBytes: number }> {
    const found = await this.#limiter.measure(id);
    if (!found) throw notFound("container for sandbox", id);
    return { diskBytes: found.SizeRw ?? 0 };
  }

  meter(id: string) {
    return readMeter(this.#engine, id);
  }

  holdings() {
    return readHoldings(this.#engine, this.#checkpoints);
  }

  /** Pulled images stay, since they are the user's as much as Basefork's. */
  async prune(supposing?: { gone: ReadonlySet<string> }): Promise<Pruned[]> {
    if (!supposing) await sweep(this.#engine, this.#checkpoints);
    const { sandboxes, checkpoints } = await this.list();
    if (![...sandboxes.map(({ id }) => id), ...checkpoints].every((id) => supposing?.gone.has(id))) return [];
    const share = (await volumeSizes(this.#engine)).find(({ holders }) => holders.length === 0);
    if (!share || !(supposing || (await this.#share.remove()))) return [];
    return [{ name: "the agent's Node", bytes: share.bytes }];
  }

  async memoryBytes(): Promise<number> {
    return (await this.#engine.facts()).MemTotal;
  }

  async #forget(id: string): Promise<void> {
    this.#limiter.unwatch(id);
    this.#channels.drop(id);
    this.#pauses.forget(id);
    await this.#limiter.settled(id);
  }

  async #cutOff(id: string): Promise<void> {
    await this.#gateways.keepRefusals(id);
    await this.#gateways.remove(id);
  }

  #find(id: string) {
    return this.#engine.inspect(this.#engine.nameOf(id));
  }

  async #container(id: string): Promise<Docker.ContainerInspectInfo> {
    const found = await this.#find(id);
    if (!found) throw notFound("container for sandbox", id);
    return found;
  }

  #folder(id: string): string {
    return this.#engine.path("sandboxes", id);
  }
}
