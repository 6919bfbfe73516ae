import { randomBytes } from "node:crypto";
import { existsSync, lstatSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { BaseforkError } from "../../protocol/errors.ts";
import type { ResolvedTool } from "../contract.ts";
import { flush, namesIn, readIfPresent, readRecord, writeRecord } from "../guest/state-files.ts";
import { type IdMap, readIdMap, runOverSandboxFiles } from "./id-map.ts";
import { currentBoot } from "./processes.ts";
import { launch, within } from "./programs.ts";

export interface CheckpointRecord {
  tools: ResolvedTool[];
  /** The read-only layers, top first. */
  layers: string[];
  /** With an engine: the layers whose stores of images it reads, newest first. Flattening leaves them alone. */
  stores?: string[];
}

export interface SandboxRecord extends CheckpointRecord {
  /** The layer that the sandbox writes to. Its folder is made at the first start. */
  upper: string;
  /** How many of its layers, from the bottom, it was made with. */
  inherited: number;
  cacheId?: string;
}

/** The layers that the sandbox wrote itself. */
export const ownLayers = ({ upper, layers, inherited }: SandboxRecord) => [upper, ...layers.slice(0, -inherited)];

/** The OCI image, where there is one. Flattening leaves it alone. */
export const bottomLayer = ({ layers }: CheckpointRecord) => String(layers.at(-1));

/** A file beside a layer's `fs`, with the id of the boot in which it was written. */
const unflushedMark = "unflushed";
const flushTimeoutMs = 10 * 60_000;

const newLayerName = () => randomBytes(6).toString("hex");

/**
 * The files of sandboxes and checkpoints:
 *
 *     sandboxes/ID/record.json   beside the files of its current run
 *     checkpoints/ID/record.json
 *     layers/NAME/fs             a layer's files; it lives as long as a record names it
 *     layers/NAME/images         the image layers that an engine wrote meanwhile
 *     layers/NAME/image.json     if its files are an OCI image's
 *     caches/ID
 *
 * New records are written synchronously, so no sweep can fall between reading a checkpoint and writing the record of its
 * fork. A layer's name is never used again, so one that was found unused stays so. One process changes a home at a time.
 */
export class Storage {
  readonly layersFolder: string;
  readonly #root: string;
  /** Lists of layers that work in progress fills or reads. */
  readonly #held = new Set<string[]>();
  readonly #deleting = new Set<string>();
  /** By a record's folder, the layers that it names, so that a sweep reads no record twice. */
  readonly #named = new Map<string, string[]>();
  readonly #flushes = new Map<string, Promise<void>>();
  #ids: IdMap | undefined;

  constructor(root: string) {
    this.#root = root;
    this.layersFolder = join(root, "layers");
  }

  folder(kind: "sandboxes" | "checkpoints" | "caches", id: string): string {
    if (!/^[a-z0-9-]{1,200}$/.test(id)) {
      throw new BaseforkError("invalid_argument", `${JSON.stringify(id)} is not a valid id.`, {
        hint: "Use lower-case letters, digits and hyphens.",
      });
    }
    return join(this.#root, kind, id);
  }

  /** The ids that own the layers. Layers written under one map are unreadable under another, so the home keeps to one. */
  idMap(): IdMap {
    if (this.#ids) return this.#ids;
    const ids = readIdMap();
    const path = join(this.#root, "id-map.json");
    const recorded = readRecord<IdMap>(path);
    if (JSON.stringify(recorded) !== JSON.stringify(ids)) {
      if (recorded && namesIn(this.layersFolder).length > 0 && !this.#wasRestored(recorded, ids)) {
        throw new BaseforkError(
          "isolation_unavailable",
          `The sandboxes in ${this.#root} were made by another user, or with other subordinate ids.`,
          { hint: `Run Basefork as before (${path} has the ids), or set BASEFORK_HOME to a new folder.` },
        );
      }
      mkdirSync(this.layersFolder, { recursive: true, mode: 0o700 });
      writeRecord(path, ids);
    }
    this.#ids = ids;
    return ids;
  }

  /** A backup that was made and unpacked in a user namespace has its new owner's ids. Root's layers have other marks. */
  #wasRestored(recorded: IdMap, { trusted, sandboxRoot, subordinate }: IdMap): boolean {
    const { uid, gid } = subordinate ?? { uid: sandboxRoot, gid: sandboxRoot };
    const hasTheseIds = (name: string) => {
      const top = lstatSync(join(this.layersFolder, name, "fs"), { throwIfNoEntry: false });
      return top?.uid === uid && top.gid === gid;
    };
    return recorded.trusted === trusted && namesIn(this.layersFolder).some(hasTheseIds);
  }

  sandbox(id: string): SandboxRecord | undefined {
    return readRecord(join(this.folder("sandboxes", id), "record.json"));
  }

  /** One that a power cut caught before its files were on the disk is dropped. */
  checkpoint(id: string): CheckpointRecord | undefined {
    const folder = this.folder("checkpoints", id);
    const record = readRecord<CheckpointRecord>(join(folder, "record.json"));
    const boot = record && readIfPresent(join(this.layersFolder, String(record.layers[0]), unflushedMark));
    if (boot === undefined) return record;
    if (boot === currentBoot()) {
      // Whoever was flushing it may have been killed, and any later reboot would then drop it.
      this.#flushLayer(String(record?.layers[0]));
      return record;
    }
    rmSync(folder, { recursive: true, force: true });
    return undefined;
  }

  ids(kind: "sandboxes" | "checkpoints"): string[] {
    return namesIn(join(this.#root, kind)).filter((name) => /^[a-z0-9-]+$/.test(name));
  }

  /** The record reaches the disk while the sandbox starts. */
  addSandbox(id: string, origin: CheckpointRecord & { cacheId?: string }): void {
    const record = { ...origin, upper: newLayerName(), inherited: origin.layers.length };
    // A disk that fails here fails the sandbox's own writes too, which is where it is reported.
    flush(...this.#add(this.folder("sandboxes", id), record)).catch(() => {});
  }

  /** Adds a checkpoint whose layers were written a while ago or by a sandbox that has stopped, and waits for the disk. */
  async addCheckpoint(id: string, record: CheckpointRecord): Promise<void> {
    await flush(...this.#add(this.folder("checkpoints", id), record));
  }

  /**
   * Adds a checkpoint whose top layer was just written, without waiting for the disk. The layer is marked until a
   * process that doesn't depend on the daemon has flushed it.
   */
  addFreshCheckpoint(id: string, record: CheckpointRecord): void {
    const layer = String(record.layers[0]);
    writeFileSync(join(this.layersFolder, layer, unflushedMark), currentBoot());
    this.#add(this.folder("checkpoints", id), record);
    this.#flushLayer(layer);
  }

  #flushLayer(layer: string): void {
    if (this.#flushes.has(layer)) return;
    const mark = `${layer}/${unflushedMark}`;
    const script = 'sync -f . && rm -f "$1" && sync -f .';
    const { ended } = launch(["sh", "-c", script, "sh", mark], { cwd: this.layersFolder, stdio: "ignore" });
    const flushed = within(flushTimeoutMs, "flushing", ended)
      .catch(() => {})
      .finally(() => this.#flushes.delete(layer));
    this.#flushes.set(layer, flushed);
  }

  /** Gives a stopped sandbox other read-only layers with all of its files in them, and a new layer to write to. */
  async restack(id: string, record: SandboxRecord, { layers, stores }: CheckpointRecord): Promise<void> {
    const bottom = record.layers.slice(-record.inherited);
    const inherited = bottom.filter((name) => layers.includes(name)).length;
    await this.#replace(this.folder("sandboxes", id), { ...record, layers, stores, inherited, upper: newLayerName() });
  }

  /** Gives a checkpoint other layers that hold the same files. */
  async restackCheckpoint(id: string, record: CheckpointRecord): Promise<void> {
    await this.#replace(this.folder("checkpoints", id), record);
  }

  /**
   * Keeps a new layer from sweeps, with those that it is made from, while `fill` writes its files and then a record that
   * names it. A failure deletes it.
   */
  async withNewLayer(sources: string[], fill: (name: string) => Promise<void>): Promise<void> {
    const name = newLayerName();
    const release = this.hold(name, ...sources);
    try {
      await fill(name).finally(release);
    } catch (error) {
      await this.#sweep().catch(() => {});
      throw error;
    }
  }

  /** Keeps these layers from sweeps until the result is called. */
  hold(...layers: string[]): () => void {
    this.#held.add(layers);
    return () => void this.#held.delete(layers);
  }

  /** The layers that some record names. */
  namedLayers(): Set<string> {
    const layers = new Set<string>();
    for (const kind of ["sandboxes", "checkpoints"] as const) {
      const parent = join(this.#root, kind);
      for (const id of this.ids(kind)) {
        const folder = `${parent}/${id}`;
        if (!this.#named.has(folder))
          this.#remember(folder, kind === "sandboxes" ? this.sandbox(id) : this.checkpoint(id));
        for (const name of this.#named.get(folder) ?? []) layers.add(name);
      }
    }
    return layers;
  }

  hasLayer(name: string): boolean {
    return existsSync(join(this.layersFolder, name));
  }

  async remove(kind: "sandboxes" | "checkpoints", id: string): Promise<void> {
    const folder = this.folder(kind, id);
    // A checkpoint that is about to be the only copy of a sandbox's files gets to the disk first.
    if (kind === "sandboxes") await Promise.all(this.#flushes.values());
    rmSync(folder, { recursive: true, force: true });
    this.#named.delete(folder);
    await this.#sweep();
  }

  removeCache(id: string): Promise<void> {
    return this.removeFolders([this.folder("caches", id)]);
  }

  /** They are out of sight before anything is awaited, and a later sweep finishes what a crash leaves of them. */
  async removeFolders(folders: readonly string[]): Promise<void> {
    for (const folder of folders) if (existsSync(folder)) renameSync(folder, join(this.layersFolder, newLayerName()));
    await this.#sweep();
  }

  /** Returns what to flush. */
  #add(folder: string, record: CheckpointRecord | SandboxRecord): string[] {
    const path = join(folder, "record.json");
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeRecord(path, record);
    this.#remember(folder, record);
    return [path, folder, dirname(folder)];
  }

  /** A power cut leaves the old record or the new one. */
  async #replace(folder: string, record: CheckpointRecord | SandboxRecord): Promise<void> {
    const path = join(folder, "record.json");
    await writeFile(`${path}.new`, JSON.stringify(record), { flush: true });
    renameSync(`${path}.new`, path);
    this.#remember(folder, record);
    await flush(folder);
  }

  #remember(folder: string, record: CheckpointRecord | SandboxRecord | undefined): void {
    if (!record) return;
    this.#named.set(folder, [...("upper" in record ? [record.upper] : []), ...record.layers, ...(record.stores ?? [])]);
  }

  /** Deletes the layers that no record names, which includes whatever a crash left. */
  async #sweep(): Promise<void> {
    const kept = this.namedLayers();
    for (const name of [...this.#held, [...this.#deleting]].flat()) kept.add(name);
    const names = namesIn(this.layersFolder).filter((name) => !kept.has(name));
    if (names.length === 0) return;
    for (const name of names) this.#deleting.add(name);
    try {
      await this.#delete(names);
    } finally {
      for (const name of names) this.#deleting.delete(name);
    }
  }

  async #delete(names: string[]): Promise<void> {
    const command = ["rm", "-rf", "--", ...names] as const;
    try {
      await runOverSandboxFiles(this.idMap(), this.layersFolder, command);
    } catch (error) {
      // On a host that allows no user namespace, what a failed creation left is still the caller's own.
      await launch(command, { cwd: this.layersFolder }).ended.catch(() => Promise.reject(error));
    }
  }
}
