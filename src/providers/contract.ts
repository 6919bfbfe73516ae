import type { Duplex } from "node:stream";
import type { z } from "zod";
import type { Diagnosis } from "../api/doctor.ts";
import type { Egress } from "../network/policy.ts";
import type { Refusal } from "../network/refusals.ts";
import type { HostNetwork } from "../network/settings.ts";
import type { Tool } from "../profile/profile.ts";
import type { Resources } from "../protocol/resources.ts";

/**
 * A provider makes machines that run the agent, and nothing else: commands, files, ports and services are the agent's.
 *
 * The caller picks every id (lower-case letters, digits and `-`), journals it before the call, and never runs two calls
 * that change one sandbox at once. Every call is safe to repeat, after a crash in the middle of it too. Sandboxes
 * outlive the process that started them, and a new provider over the same home finds them. What a provider can't do or
 * enforce it refuses (`unsupported`, `isolation_unavailable`), and never skips.
 *
 * `protocol/layout.ts` gives what a machine must hold. `test/providers/conformance.ts` is this contract as tests.
 */
export interface Provider {
  readonly name: string;
  readonly capabilities: Capabilities;

  /** Tries the real mechanisms, and changes nothing on the host. With `fix`, it first installs what belongs in the home. */
  diagnose(options?: { fix?: boolean }): Promise<Diagnosis>;

  /**
   * Says what would satisfy these tools, on the OCI image `reference` if the profile names one. It downloads nothing and
   * is quick: planning calls it every time. Sandboxes of an image with `docker` get what the agent needs to run an
   * engine (`engineLayout`), and no others do.
   */
  resolveImage(tools: readonly Tool[], reference?: string): Promise<Image>;

  /**
   * Makes a stopped sandbox. One made from a checkpoint has that checkpoint's files and image, and shares no writable
   * byte with any other. If `id` exists, nothing changes. After a failure the caller destroys `id`.
   */
  create(id: string, origin: Origin, options?: CreateOptions): Promise<void>;

  /**
   * Starts the sandbox with the files that it had; nothing happens if it runs. On return its network is in place, and
   * `connect` reaches the agent. A failure leaves it stopped. Throws `not_found` for an unknown id. What its
   * egress forbids, DNS included, fails at once.
   */
  start(id: string, options?: StartOptions): Promise<void>;

  /**
   * Gives a running sandbox this egress, and opens it if it is gated. Connections that it forbids are cut. With nothing
   * to change it is quick: every `up` calls it. Throws `not_running`.
   */
  setEgress(id: string, egress: Egress): Promise<void>;

  /** What the sandbox has tried to reach and was refused, oldest first, whether or not it runs now. Bounded. */
  refusals(id: string): Promise<Refusal[]>;

  /**
   * Sets what the sandbox may use, from now on and at later starts. The provider has defaults for what is left out.
   * Throws `unsupported`, and changes nothing, for a limit that it can't enforce or the host doesn't allow.
   */
  setResources(id: string, resources: Resources): Promise<void>;

  /**
   * Opens a byte stream to the agent, which the caller closes. Throws `not_running` if the sandbox is not running, or
   * `resource_limit` if a limit ended it and it hasn't been started or stopped since.
   */
  connect(id: string): Promise<Duplex>;

  /** Ends every process in the sandbox, and keeps its files. On return nothing of it runs. An unknown id is fine. */
  stop(id: string): Promise<void>;

  /**
   * Saves the sandbox's files as they are at one instant: if it runs, every writer is frozen for that instant, and it
   * goes on afterwards, or stays paused if it was. There is no limit to how many checkpoints stand on one another. If
   * `checkpointId` exists, nothing changes. After a failure the caller deletes `checkpointId`.
   */
  checkpoint(id: string, checkpointId: string): Promise<void>;

  /**
   * Freezes every process of a running sandbox, the agent included, and keeps their memory and connections. A provider
   * has both of these or neither. `resume` also thaws a sandbox that a crash left frozen in the middle of a checkpoint,
   * and does nothing to one that runs. `stop` and `destroy` work on a paused sandbox.
   */
  pause?(id: string): Promise<void>;
  resume?(id: string): Promise<void>;

  /** Sandboxes and checkpoints made from it keep working; its storage goes with the last of them. An unknown id is fine. */
  deleteCheckpoint(checkpointId: string): Promise<void>;

  /** Deletes a package cache that no sandbox uses. An unknown id is fine. */
  deleteCache(cacheId: string): Promise<void>;

  /** Stops the sandbox and deletes its files, whatever their modes. An unknown id is fine. */
  destroy(id: string): Promise<void>;

  /** What exists for this home, and for no other. Throws if it can't tell: unreachable is not dead. */
  list(): Promise<Inventory>;

  /** What the sandbox uses beyond the checkpoint that it was made from. */
  measure(id: string): Promise<{ diskBytes: number }>;

  /**
   * Reads a sandbox's counters from outside it, without waking it. Undefined if it isn't running. Where it throws
   * `unsupported`, or is absent, the agent is asked instead.
   */
  meter?(id: string): Promise<Meter | undefined>;

  /** The storage that this home takes, each byte in one holding. */
  holdings?(): Promise<Holding[]>;

  /**
   * Deletes the tools and images of this home that no sandbox or checkpoint needs. It is safe beside every other call.
   * With `supposing` it deletes nothing, and says what would go if those sandboxes and checkpoints were gone.
   */
  prune?(supposing?: { gone: ReadonlySet<string> }): Promise<Pruned[]>;

  /** The memory of the one machine that runs all of its sandboxes, where that isn't the daemon's. */
  memoryBytes?(): Promise<number>;

  /** The provider's own link to this one port of a running sandbox. It opens nothing else there. */
  publicUrl?(id: string, port: number): Promise<string>;
}

/** What a provider can do. Callers and the conformance suite go by this, and never by a provider's name. */
export interface Capabilities {
  /** Whether a checkpoint costs so little that provisioning takes one after every step. */
  cheapCheckpoints: boolean;
  /** Whether a checkpoint also keeps times to the nanosecond, holes in files, and sockets. */
  exactFiles: boolean;
  /** Whether it has `pause` and `resume`. */
  pause: boolean;
  /** Whether it has `publicUrl`. */
  publicUrl: boolean;
  /** Whether `cacheId` shares a package cache. Without it, each sandbox's is its own, and outside checkpoints. */
  packageCache: boolean;
  /** Whether a sandbox can have the tool `docker`. */
  engine: boolean;
  /** The kinds of egress that it enforces. For any other it does what it can, and the caller needs the host's consent. */
  egress: readonly EgressKind[];
  /** Whether sandboxes take the memory of the daemon's own machine. */
  onHost: boolean;
}

export type EgressKind = "public" | "none" | "list";

/** The counters start from zero at each start of the sandbox. */
export interface Meter {
  cpuSeconds: number;
  /** In use now, without the page cache that the kernel could drop. */
  memoryBytes: number;
  /** Sent out of the sandbox's network. */
  egressBytes: number;
  /** Whether suspending the daemon's machine suspends the sandbox. By default, `onHost`. */
  sleepsWithHost?: boolean;
}

export interface Holding {
  bytes: number;
  /** The sandboxes, checkpoints and caches that need these bytes. None for what all share, such as tools. */
  holders: string[];
}

export interface Pruned {
  name: string;
  bytes: number;
}

/** What the daemon gives to every provider. */
export interface Host {
  /** BASEFORK_HOME. A provider keeps to the folder of its own name in it. */
  home: string;
  /** Marks all that a provider makes, so that two homes never touch each other's. */
  homeId: string;
  /** The agent's bundle. The other bundles lie beside it. */
  agentPath: string;
  /** The most that one sandbox may use. */
  resources: Resources;
  network: HostNetwork;
  /** The image for each tool, where `{version}` stands for its version, and the one with the agent's Node. */
  images: Partial<Record<Tool["name"] | "agent", string>>;
}

/** How the daemon comes by a provider. */
export interface Definition<Settings = unknown> {
  name: string;
  /** Its table in config.toml, which may be absent. */
  settings: z.ZodType<Settings>;
  capabilities(settings: Settings): Capabilities;
  /** Touches nothing, so it works when the provider is down. Its client library is imported by the first call that needs it. */
  open(host: Host, settings: Settings): Provider;
}

/** What a sandbox starts from when there is no checkpoint. Plain JSON. */
export interface Image {
  /** Changes whenever anything built on this image would have to be built again: provider, architecture, tools. */
  id: string;
  tools: ResolvedTool[];
  /** The OCI image that is the root, where there is one. */
  reference?: string;
  /**
   * Set for a profile that isn't trusted. `create` then gets a reference with a digest that a trusted registry gives to
   * anybody, and should fetch it with no credentials.
   */
  anonymous?: true;
  /** Commands that add the tools which it lacks. They run as root, before a base's other steps. */
  install?: { name: string; command: string }[];
}

export interface ResolvedTool {
  name: Tool["name"];
  /** The exact version where it is known without a download, otherwise the one asked for. */
  version: string;
  /** Where it comes from, in the provider's own words, such as `host` or `conda-forge`. */
  origin: string;
}

export type Origin = { image: Image } | { checkpoint: string };

export interface CreateOptions {
  /**
   * Shares this package cache, made on first use, at `layout.packageCache`, outside checkpoints. Only sandboxes that
   * build bases get one; in any other that folder is the sandbox's own.
   */
  cacheId?: string;
  /** Told of slow work, such as a toolchain's download. */
  onProgress?: (message: string) => void;
  signal?: AbortSignal;
}

export interface StartOptions {
  /** By default `public`. It holds until `setEgress`, or until the sandbox stops. */
  egress?: Egress;
  /** Lets nothing out, and records no refusal, until `setEgress`, which is quickest if it names the same egress. */
  gated?: boolean;
  /** A provider whose starts are slow gives up when this aborts. */
  signal?: AbortSignal;
}

export interface Inventory {
  /** A paused sandbox counts as running. */
  sandboxes: { id: string; running: boolean }[];
  checkpoints: string[];
}
