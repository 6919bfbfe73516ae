import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Duplex } from "node:stream";
import type { Diagnosis } from "../../api/doctor.ts";
import type { Egress } from "../../network/policy.ts";
import type { Refusal } from "../../network/refusals.ts";
import type { HostNetwork } from "../../network/settings.ts";
import type { Tool } from "../../profile/profile.ts";
import { BaseforkError, hasErrno } from "../../protocol/errors.ts";
import { injected, layout } from "../../protocol/layout.ts";
import type { Resources } from "../../protocol/resources.ts";
import type {
  CreateOptions,
  Holding,
  Image,
  Inventory,
  Meter,
  Origin,
  Provider,
  Pruned,
  ResolvedTool,
  StartOptions,
} from "../contract.ts";
import { isTrial } from "../diagnosis.ts";
import { readIfPresent } from "../guest/state-files.ts";
import { dialAgent } from "./agent-socket.ts";
import { allowance } from "./allowance.ts";
import { capabilities } from "./capabilities.ts";
import { cgroupParents } from "./cgroup-parents.ts";
import { Checkpoints } from "./checkpoints.ts";
import { storedBytes } from "./disk-usage.ts";
import { Doctor } from "./doctor.ts";
import { Gateways } from "./egress/gateways.ts";
import { hasEngine, requireEngine, storeMounts } from "./engine.ts";
import { Holder } from "./holder.ts";
import { Holdings } from "./holdings.ts";
import { writeHostShare } from "./host-share.ts";
import { Images } from "./images/images.ts";
import { RootImage } from "./images/root-image.ts";
import { Limiter } from "./limiter.ts";
import { readMeter } from "./meter.ts";
import { requireLinux } from "./prerequisites.ts";
import { pruneFolders } from "./prune.ts";
import { prepareCache, writeImageSkeleton, writeSkeleton } from "./skeleton.ts";
import { explainFailure } from "./start-failure.ts";
import { bottomLayer, type CheckpointRecord, type SandboxRecord, Storage } from "./storage.ts";
import { Toolchains } from "./toolchains/toolchains.ts";

interface LocalProviderOptions {
  /** BASEFORK_HOME. The provider keeps to the folder `local` in it. */
  home: string;
  /** Names the home in what the host can see of a sandbox. */
  homeId: string;
  /** The agent's bundle. The relay's lies beside it. */
  agentPath: string;
  /** The OCI runtime: a name on PATH or an absolute path, with runc's command line. */
  runtime?: string;
  /** The most that one sandbox may use. */
  resources?: Resources;
  network?: HostNetwork;
}

/** Raised when a change to the skeleton makes earlier bases unfit. */
const skeletonVersion = 1;

/** Sandboxes on this machine. Making the provider touches nothing, so it works on a host that can't isolate. */
export function createLocalProvider(options: LocalProviderOptions): Provider {
  return new LocalProvider(options);
}

class LocalProvider implements Provider {
  readonly name = "local";
  readonly capabilities = capabilities;
  readonly #options: Required<LocalProviderOptions>;
  readonly #storage: Storage;
  readonly #checkpoints: Checkpoints;
  readonly #toolchains: Toolchains;
  readonly #images: Images;
  readonly #shareFolder: string;
  readonly #limiter: Limiter;
  readonly #doctor: Doctor;
  readonly #holdings: Holdings;
  readonly #gateways: Gateways;
  #hostEnv: Record<string, string> | undefined;

  constructor({ home, runtime = "runc", resources = {}, network = { opened: [] }, ...rest }: LocalProviderOptions) {
    const root = resolve(home, "local");
    this.#options = { home, runtime, resources, network, ...rest };
    this.#storage = new Storage(root);
    this.#holdings = new Holdings(this.#storage);
    this.#checkpoints = new Checkpoints(this.#storage);
    this.#toolchains = new Toolchains(join(root, "toolchains"));
    this.#images = new Images(this.#storage, allowance({}, resources).diskBytes);
    this.#limiter = new Limiter(this.#storage, resources);
    this.#doctor = new Doctor({ provider: this, storage: this.#storage, toolchains: this.#toolchains, home, runtime });
    this.#gateways = new Gateways(network, join(dirname(rest.agentPath), "relay.cjs"));
    this.#shareFolder = join(root, "share");
  }

  diagnose({ fix = false } = {}): Promise<Diagnosis> {
    return this.#doctor.diagnose(fix);
  }

  async resolveImage(wanted: readonly Tool[], reference?: string): Promise<Image> {
    requireLinux();
    const tools = await this.#toolchains.resolve(wanted, { onImage: reference !== undefined });
    // What a base compiles is linked against the host's libraries, which change with the distribution's release.
    const system = reference ?? readIfPresent("/etc/os-release")?.match(/^(ID|VERSION_ID)=.*/gm);
    const inputs = JSON.stringify([skeletonVersion, process.arch, system, tools]);
    return { id: `local-${createHash("sha256").update(inputs).digest("hex").slice(0, 32)}`, tools, reference };
  }

  async create(id: string, origin: Origin, { cacheId, signal, onProgress }: CreateOptions = {}): Promise<void> {
    if (this.#storage.sandbox(id)) return;
    signal?.throwIfAborted();
    if ("checkpoint" in origin) {
      const find = () => this.#storage.checkpoint(origin.checkpoint) ?? notFound("checkpoint", origin.checkpoint);
      if (this.#checkpoints.isDeep(find())) await this.#checkpoints.flatten(origin.checkpoint, find()).catch(classed);
      this.#storage.addSandbox(id, { ...find(), cacheId });
      return;
    }
    const { reference, anonymous = false, tools: asked } = origin.image;
    const watcher = { signal, onProgress };
    const add = async (tools: ResolvedTool[], below: string[], image?: RootImage) => {
      await this.#toolchains.install(tools, watcher, image);
      await this.#explaining(() =>
        this.#storage.withNewLayer([], async (name) => {
          const write = image ? writeImageSkeleton : writeSkeleton;
          await write(join(this.#storage.layersFolder, name, "fs"), this.#storage.idMap(), hasEngine({ tools }));
          this.#storage.addSandbox(id, { tools, layers: [name, ...below], cacheId });
        }),
      );
    };
    if (hasEngine(origin.image)) requireEngine(await cgroupParents(), { onImage: reference !== undefined });
    if (reference === undefined) return add(asked, []);
    await this.#explaining(() =>
      this.#images.with({ name: reference, anonymous }, watcher, (layer, image) =>
        add(image.supply(reference, asked), [layer], image),
      ),
    );
  }

  async start(id: string, { egress = "public", gated = false }: StartOptions = {}): Promise<void> {
    const record = this.#record(id);
    const holder = this.#holder(id);
    if (holder.isRunning()) return;
    await this.#halt(id);
    const engine = hasEngine(record) ? { newestStore: record.stores?.[0] } : undefined;
    const image = RootImage.in(join(this.#storage.layersFolder, bottomLayer(record)));
    if (engine) requireEngine(await cgroupParents(), { onImage: image !== undefined });
    const tools = await this.#toolchains.expose(record.tools, image);
    await this.#explaining(async () => {
      const { home, homeId, agentPath, runtime } = this.#options;
      const ids = this.#storage.idMap();
      const cache = record.cacheId && (await prepareCache(this.#storage.folder("caches", record.cacheId), ids));
      if (!this.#hostEnv || !existsSync(this.#shareFolder))
        this.#hostEnv = writeHostShare(this.#shareFolder, agentPath);
      const stores = storeMounts(this.#storage.layersFolder, record);
      const machine = {
        ids,
        home,
        readOnly: [{ source: this.#shareFolder, target: injected.folder }, ...tools.mounts, ...stores.readOnly],
        writable: [...(cache ? [{ source: cache, target: layout.packageCache }] : []), ...stores.writable],
        engine,
        image,
        agentNode: tools.agentNode,
        path: tools.path,
        commandEnv: { ...this.#hostEnv, ...tools.env },
      };
      const name = `basefork-${homeId}-${id}`;
      const cgroup = await this.#limiter.begin(id, record, name);
      await holder.start({
        cgroup,
        name,
        record,
        layersFolder: this.#storage.layersFolder,
        machine,
        runtime,
        gateway: await this.#gateways.prepare(this.#folder(id), ids, egress, gated),
      });
    }).catch(async (error) => {
      await this.stop(id);
      throw error;
    });
    await this.#limiter.watch(id);
  }

  async setResources(id: string, resources: Resources): Promise<void> {
    this.#record(id);
    await this.#limiter.set(id, resources).catch(classed);
  }

  async setEgress(id: string, egress: Egress): Promise<void> {
    if (await this.#gateways.set(this.#folder(id), egress).catch(classed)) return;
    throw notRunning(id);
  }

  refusals(id: string): Promise<Refusal[]> {
    return this.#gateways.refusals(this.#folder(id)).catch(classed);
  }

  async connect(id: string): Promise<Duplex> {
    try {
      // The socket outlasts the agent by a moment.
      if (this.#holder(id).isRunning()) {
        await this.#limiter.watch(id);
        return await dialAgent(this.#folder(id));
      }
    } catch (cause) {
      if (!hasErrno(cause, "ENOENT", "ECONNREFUSED", "ECONNRESET")) throw cause;
    }
    this.#limiter.throwIfReached(id);
    const output = this.#holder(id).lastOutput();
    throw notRunning(id, output && ` Its agent's last output:\n${output}`);
  }

  async stop(id: string): Promise<void> {
    await this.#gateways.close(this.#folder(id), { keepRefusals: true });
    await this.#halt(id);
  }

  async checkpoint(id: string, checkpointId: string): Promise<void> {
    if (this.#storage.checkpoint(checkpointId)) return;
    const record = this.#record(id);
    const holder = this.#holder(id);
    const freezer = holder.freezer();
    if (!freezer) await this.#halt(id);
    await this.#checkpoints.save({ id, record, freezer }, checkpointId).catch(classed);
    this.#images.adopted(bottomLayer(record));
  }

  async pause(id: string): Promise<void> {
    const freezer = this.#holder(id).freezer();
    if (!freezer) throw notRunning(id);
    await freezer.pause().catch(classed);
  }

  async resume(id: string): Promise<void> {
    this.#holder(id).resume();
  }

  async deleteCheckpoint(checkpointId: string): Promise<void> {
    await this.#storage.remove("checkpoints", checkpointId);
  }

  async deleteCache(cacheId: string): Promise<void> {
    await this.#storage.removeCache(cacheId);
  }

  async destroy(id: string): Promise<void> {
    await this.#gateways.close(this.#folder(id));
    await this.stop(id);
    await this.#storage.remove("sandboxes", id);
  }

  async list(): Promise<Inventory> {
    const storage = this.#storage;
    const sandboxes = storage.ids("sandboxes").filter((id) => !isTrial(id) && storage.sandbox(id));
    return {
      sandboxes: sandboxes.map((id) => ({ id, running: this.#holder(id).isRunning() })),
      checkpoints: storage.ids("checkpoints").filter((id) => storage.checkpoint(id)),
    };
  }

  async measure(id: string): Promise<{ diskBytes: number }> {
    return { diskBytes: await storedBytes(this.#storage, this.#record(id)) };
  }

  async meter(id: string): Promise<Meter | undefined> {
    return readMeter(this.#folder(id));
  }

  holdings(): Promise<Holding[]> {
    return this.#holdings.read().catch(classed);
  }

  prune(supposing?: { gone: ReadonlySet<string> }): Promise<Pruned[]> {
    const unusedBy = (records: CheckpointRecord[]) => [
      ...this.#toolchains.unused(records.map(({ tools }) => tools)),
      ...this.#images.unused(),
      ...(records.length === 0 && existsSync(this.#shareFolder) ? [this.#shareFolder] : []),
    ];
    return pruneFolders(this.#storage, unusedBy, supposing).catch(classed);
  }

  async #halt(id: string): Promise<void> {
    await this.#holder(id).stop();
    await this.#limiter.end(id);
  }

  async #explaining(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      throw explainFailure(error, this.#options.home, this.#options.runtime);
    }
  }

  #record(id: string): SandboxRecord {
    return this.#storage.sandbox(id) ?? notFound("sandbox", id);
  }

  #folder(id: string): string {
    return this.#storage.folder("sandboxes", id);
  }

  #holder(id: string): Holder {
    return new Holder(this.#folder(id));
  }
}

function classed(error: unknown): never {
  throw BaseforkError.from(error);
}

const notRunning = (id: string, more = "") =>
  new BaseforkError("not_running", `Sandbox ${id} is not running.${more}`, { hint: "Start it first." });

function notFound(kind: string, id: string): never {
  throw new BaseforkError("not_found", `There is no ${kind} ${id}.`, {
    hint: "It may have been deleted. Make it again.",
  });
}
