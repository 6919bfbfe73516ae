import { z } from "zod";
import type { BuildInputs, ComposeProject } from "./compose.ts";
import { copySummary, editResult, filePage, previewResponse, searchResult, textPart } from "./file-replies.ts";
import type { FileId, FileMode, RawPath } from "./manifest.ts";

/** What each call sends in its first frame. The agent imports only this file's types. */
export interface Requests {
  hello: Record<string, never>;
  /** Sets what every later command and service gets. It lives in the agent's memory alone. */
  configure: {
    env: Record<string, string>;
    secrets: Record<string, string>;
    masked: string[];
    logBytes: number;
    compose?: ComposeProject;
  };
  /** Takes stdin as `data` frames, and replies with `data` and `stderr` frames. Closing the stream kills the command. */
  exec: CommandSpec;
  /**
   * Takes keys as `data` frames, and each new `TerminalSize` as a message. Replies with an empty message once it has
   * started, then with `data` frames. Closing the stream hangs up.
   */
  terminal: TerminalSpec;
  /** Does nothing if the service already runs with this spec and environment. */
  startService: ServiceSpec;
  /** Starts a Compose service alone. Without `again`, one that runs or has completed, as it is now described, is left. */
  startContainer: { name: string; again: boolean };
  /** Runs a Compose service's own health check. */
  checkHealth: { name: string };
  removeContainers: Record<string, never>;
  /** Validates the composition, and lists the services whose images are missing or were built from other inputs. */
  outdatedImages: { inputs: Record<string, BuildInputs>; compare: keyof BuildInputs };
  /** Replies as `exec` does. */
  makeImages: Pick<CommandSpec, "timeoutMs" | "log"> & {
    action: "pull" | "build";
    services: string[];
    inputs: Record<string, BuildInputs>;
  };
  /** Makes these services' images count as outdated. */
  forgetBuilds: { services: string[] };
  missingImages: { images: string[] };
  /** Takes what `docker save` writes as `data` frames, then an empty `result` frame. */
  loadImages: Record<string, never>;
  /** On return none of its processes is left. */
  stopService: { name: string };
  status: Record<string, never>;
  /** Replies with `data` frames. A null `tailCharacters` asks for all that is kept. */
  readLog: { name: string; tailCharacters: number | null; follow: boolean; noteIfCut?: string };
  clearLogs: Record<string, never>;
  /** Replies with `data` frames. */
  readFile: { path: string };
  /** Takes messages that list paths under `root`. Replies with a stream of files (file-stream.ts). */
  readPaths: { root?: string };
  /**
   * Takes `data` frames, then an empty `result` frame. Without that nothing is written. `mask` refuses the markers that a
   * masked or cut read adds.
   */
  writeFile: { path: string; mode?: number; mask?: boolean };
  /** At most `most` characters from `offset`, which counts from the start of `line`. */
  readText: { path: string; line?: number; offset: number; most: number; mask?: boolean };
  /** All of the edits, or none. With `mask`, a secret matches nothing, and the marker for one can't be added. */
  editFile: { path: string; edits: TextEdit[]; mask?: boolean; mostBytes: number };
  /** One request to a port on the sandbox's loopback. The answer is masked, then cut to `most` characters. */
  fetchPage: {
    /** Services whose dev servers must first have seen what file calls have changed. */
    watchers: string[];
    port: number;
    method: string;
    path: string;
    headers?: Record<string, string>;
    body?: string;
    most: number;
    timeoutMs: number;
  };
  /** Takes a stream of files, then an empty `result` frame. Without that nothing is written. */
  writeMany: { mostFiles: number };
  /** Takes a copy (copy.ts), then an empty `result` frame. Inside an existing folder it lands as `name`. */
  copyIn: { destination: string; name: string; mostFiles: number };
  /** Replies with a copy. */
  copyOut: { source: string };
  listFiles: { path: string; recursive: boolean; hiddenNames: string[]; cursor?: string; most: number; mask?: boolean };
  searchFiles: {
    query: string;
    regex: boolean;
    ignoreCase: boolean;
    path: string;
    hiddenNames: string[];
    most: number;
    /** A larger file is skipped. */
    mostBytes: number;
    timeoutMs: number;
  };
  moveFile: { from: string; to: string; overwrite: boolean };
  removeFile: { path: string; recursive: boolean };
  /** Replies with messages that list changes, until the caller goes. The first is empty, and says that it has begun. */
  watchFiles: { path: string; hiddenNames: string[] };
  /**
   * Takes a `SourceChange` message for each path, followed by its content as `data` frames, then an empty `result`
   * frame. Without that, or with a conflict, nothing is changed. Only a `merge` looks for conflicts. `fresh` says that the
   * workspace holds nobody's work, and `carry` that the changes are work, which is left uncommitted.
   */
  applySource: { mode: "fresh" | "merge" | "force" | "carry"; watchers?: Watchers };
  /**
   * Takes messages that list paths to look at although Git ignores them. Replies with `scanBatch` messages for those and
   * for every file that Git doesn't ignore, or only for the ones changed since `changedSinceMs` on the sandbox's clock.
   */
  scanSource: { changedSinceMs?: number };
  /**
   * Where rename(2) refuses folders that came from a checkpoint, replaces source folders with copies that it accepts, up
   * to `mostEntries` files and folders. For a new fork, before anything runs in it.
   */
  makeRenamable: { mostEntries: number };
  /** Does for changes that were applied without `confirm` what that would have done. */
  catchUp: Watchers;
  /** In a spare: takes these services' dev servers through throwaway edits, now and until `endPriming`. */
  prime: { services: string[] };
  endPriming: Record<string, never>;
  /** The proportional set size of all the sandbox's processes. */
  memory: Record<string, never>;
  /** The counters of `Provider.meter`, as the sandbox itself sees them. */
  meter: Record<string, never>;
}

export interface CommandSpec {
  /** A string goes to `/bin/sh`; an array is run as it is. */
  command: string | string[];
  cwd?: string;
  env?: Record<string, string>;
  user?: "user" | "root";
  timeoutMs?: number;
  stdin?: boolean;
  /** Leaves secrets unmasked. */
  raw?: boolean;
  /** Also appends the output to this log. */
  log?: string;
  /** Drops the output inside the sandbox. */
  withhold?: boolean;
  /** Kills whatever the command leaves running, before the reply. */
  endLeftovers?: boolean;
  /** Runs it in a Compose service's container: a new one if that isn't running, or with `fresh`. `cwd` is then the container's. */
  container?: { service: string; fresh?: boolean };
}

export interface TextEdit {
  /** Must be in the file exactly once, unless `all` is set. LF and CRLF match each other. */
  oldText: string;
  /** What takes its place. */
  newText: string;
  /** Replaces every occurrence. */
  all?: boolean;
}

export interface TerminalSize {
  columns: number;
  rows: number;
}

export type TerminalSpec = TerminalSize & Pick<CommandSpec, "command" | "cwd" | "env" | "raw" | "container">;

export interface ServiceSpec {
  name: string;
  command: string;
  cwd: string;
  env: Record<string, string>;
  stopSignal: "SIGTERM" | "SIGINT";
  container?: CommandSpec["container"];
}

/**
 * Services that watch the source. The agent stops one that can't take a change in, such as one to its configuration. With
 * `confirm` it also waits until each has taken it in, and stops one for which that can't be shown.
 */
export interface Watchers {
  services: string[];
  confirm: boolean;
}

/** How long after a change that nobody waited for a dev server may still be without it. */
export const watcherLagMs = 5_000;

export interface SourceChange {
  path: RawPath;
  /** What the workspace may hold at this path for the change to be safe; null for nothing. */
  expected: (FileId | null)[];
  /** Null deletes the path. */
  mode: FileMode | null;
}

const port = z.int().min(1).max(65535);
const rawPath = z.string().max(4096) as unknown as z.ZodType<RawPath>;
const nothing = z.object({});
const outcome = z.object({ exitCode: z.int().min(0).max(255), timedOut: z.boolean(), redacted: z.boolean() });

/** `port`, on the sandbox's loopback, leads to the container's `target`. */
const containerPort = z.object({ target: port, port, published: z.boolean(), listening: z.boolean() });

const serviceStatus = z.object({
  name: z.string(),
  /** `completed` is a Compose service that has exited with 0. */
  state: z.enum(["running", "restarting", "completed", "stopped"]),
  /** How it last ended by itself since it was started, if it has. */
  lastExitCode: z.int().nullable(),
  ports: z.array(port),
  /** Set for a Compose service that runs. */
  container: z
    .object({
      ports: z.array(containerPort),
      exposed: z.array(z.int()),
      /** Null if it has no health check. */
      health: z.enum(["starting", "healthy", "unhealthy"]).nullable(),
      healthOutput: z.string(),
      runningMs: z.number(),
    })
    .optional(),
});

export type ServiceStatus = z.infer<typeof serviceStatus>;
export type ContainerPort = z.infer<typeof containerPort>;

/** The agent is untrusted, so the host checks each `result` frame against these. */
export const replies = {
  hello: z.object({ version: z.int() }),
  configure: nothing,
  exec: outcome,
  terminal: z.object({ exitCode: z.int().min(0).max(255), redacted: z.boolean() }),
  startService: z.object({ started: z.boolean() }),
  startContainer: z.object({ started: z.boolean() }),
  checkHealth: z.object({ passed: z.boolean(), output: z.string() }),
  removeContainers: nothing,
  outdatedImages: z.object({
    /** `allowed` is false with `pull_policy: never`. */
    pull: z.array(z.object({ service: z.string(), image: z.string(), allowed: z.boolean() })),
    build: z.array(z.string()),
  }),
  makeImages: outcome,
  forgetBuilds: nothing,
  missingImages: z.object({ missing: z.array(z.string()) }),
  loadImages: nothing,
  stopService: nothing,
  status: z.object({
    services: z.array(serviceStatus),
    /** Every TCP port that something in the sandbox listens on. */
    ports: z.array(port),
    clockMs: z.number(),
  }),
  readLog: nothing,
  clearLogs: nothing,
  readFile: nothing,
  readPaths: nothing,
  writeFile: nothing,
  /** `start` is where the text begins in the file, in characters. */
  readText: textPart.extend({ start: z.int().min(0) }),
  editFile: editResult,
  fetchPage: previewResponse,
  writeMany: nothing,
  copyIn: z.object({ path: z.string() }),
  copyOut: copySummary,
  listFiles: filePage,
  searchFiles: searchResult,
  moveFile: nothing,
  removeFile: nothing,
  watchFiles: nothing,
  applySource: z.object({ conflicts: z.array(rawPath), snapshotError: z.string().nullable() }),
  scanSource: nothing,
  makeRenamable: nothing,
  catchUp: nothing,
  prime: nothing,
  endPriming: nothing,
  memory: z.object({ bytes: z.number() }),
  meter: z.object({
    cpuSeconds: z.number().min(0),
    memoryBytes: z
      .number()
      .min(0)
      .max(2 ** 40),
    egressBytes: z.number().min(0),
  }),
} satisfies Record<keyof Requests, z.ZodType>;

export const scanBatch = z.array(z.tuple([rawPath, z.string().max(100) as unknown as z.ZodType<FileId>]));

export type CallName = keyof Requests;
export type Reply<Name extends CallName> = z.infer<(typeof replies)[Name]>;
