import { join } from "node:path";
import { replaceFile } from "../../protocol/replace-file.ts";
import { readIfPresent } from "../guest/state-files.ts";
import { savedFolders, storesUnder } from "./engine.ts";
import { flattenLayers } from "./flatten.ts";
import type { Freezer } from "./freezer.ts";
import { type LayerPlace, LayerShell } from "./layer-shell.ts";
import { copyLiveLayer } from "./live-copy.ts";
import { currentBoot } from "./processes.ts";
import type { CheckpointRecord, SandboxRecord, Storage } from "./storage.ts";

interface Sandbox {
  id: string;
  record: SandboxRecord;
  /** Undefined if it is stopped. */
  freezer: Freezer | undefined;
}

/** The last copy of a sandbox's writable layer. */
interface LastCopy {
  layer: string;
  stamps: [path: string, stamp: string][];
}

/** Overlayfs takes 500 layers, and a mount's options hold the names of about 240. Each one slows mounts and lookups. */
const mostLayers = 48;

/** The bottom layers that flattening leaves alone, which hold the base. */
const keptLayers = 24;

/** Makes checkpoints, and keeps the chains under them short. */
export class Checkpoints {
  readonly #storage: Storage;
  readonly #flattenings = new Map<string, Promise<void>>();

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  save(sandbox: Sandbox, checkpointId: string): Promise<void> {
    return sandbox.freezer ? this.#copy(sandbox, sandbox.freezer, checkpointId) : this.#seal(sandbox, checkpointId);
  }

  /** Whether to `flatten` the checkpoint before a sandbox stands on it. */
  isDeep({ layers }: CheckpointRecord): boolean {
    return layers.length > mostLayers;
  }

  /** Sandboxes that stand on the checkpoint's old layers keep them. Forks that ask at once share the work. */
  flatten(id: string, record: CheckpointRecord): Promise<void> {
    const flattening =
      this.#flattenings.get(id) ?? this.#flatten(id, record).finally(() => this.#flattenings.delete(id));
    this.#flattenings.set(id, flattening);
    return flattening;
  }

  #flatten(id: string, record: CheckpointRecord): Promise<void> {
    return this.#withFlatLayers(record.layers, async (layers) => {
      // It may have been deleted meanwhile.
      if (this.#storage.checkpoint(id)?.layers[0] !== record.layers[0]) return;
      await this.#storage.restackCheckpoint(id, { ...record, layers });
    });
  }

  #withFlatLayers(layers: string[], use: (flat: string[]) => Promise<void>): Promise<void> {
    const kept = layers.slice(-keptLayers);
    return this.#storage.withNewLayer(layers, async (name) => {
      const place = this.#place(name, "fs");
      await LayerShell.with(place, (shell) => flattenLayers(shell, place.ids, layers, kept));
      await use([name, ...kept]);
    });
  }

  /** Makes what a stopped sandbox wrote a read-only layer, which it shares with the new checkpoint. No file moves. */
  async #seal({ id, record }: Sandbox, checkpointId: string): Promise<void> {
    const storage = this.#storage;
    const hasRun = storage.hasLayer(record.upper);
    const stores = hasRun ? await this.#storesUnder(record.upper, record) : record.stores;
    const share = async (layers: string[]) => {
      const checkpoint = { tools: record.tools, layers, stores };
      // The sandbox gives the layer up first, so that no crash leaves a checkpoint with a layer that is still written to.
      await storage.restack(id, record, checkpoint);
      await storage.addCheckpoint(checkpointId, checkpoint);
    };
    const sealed = hasRun ? { ...record, layers: [record.upper, ...record.layers] } : record;
    await (this.isDeep(sealed) ? this.#withFlatLayers(sealed.layers, share) : share(sealed.layers));
  }

  async #copy({ id, record }: Sandbox, freezer: Freezer, checkpointId: string): Promise<void> {
    const storage = this.#storage;
    const { upper, tools } = record;
    const path = join(storage.folder("sandboxes", id), "last-copy");
    // What was written before a reboot may not all have reached the disk, this file included.
    const heading = `${currentBoot()} ${upper}\n`;
    const text = readIfPresent(path);
    const last = text?.startsWith(heading) ? (JSON.parse(text.slice(heading.length)) as LastCopy) : undefined;
    const usable = last && storage.namedLayers().has(last.layer);
    const earlier = usable ? { layer: last.layer, stamps: new Map(last.stamps) } : undefined;
    await storage.withNewLayer(earlier ? [earlier.layer] : [], async (name) => {
      const live = { layer: upper, folders: savedFolders(record), freezer };
      const stamps = await LayerShell.with(this.#place(name, "."), (shell) => copyLiveLayer(shell, live, earlier));
      const stores = await this.#storesUnder(name, record);
      replaceFile(path, heading + JSON.stringify({ layer: name, stamps: [...stamps] } satisfies LastCopy));
      storage.addFreshCheckpoint(checkpointId, { tools, layers: [name, ...record.layers], stores });
    });
  }

  #storesUnder(layer: string, record: CheckpointRecord): Promise<string[] | undefined> {
    return storesUnder(this.#storage.idMap(), this.#storage.layersFolder, layer, record);
  }

  #place(name: string, root: LayerPlace["root"]): LayerPlace {
    return { ids: this.#storage.idMap(), layersFolder: this.#storage.layersFolder, name, root };
  }
}
