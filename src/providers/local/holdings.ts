import { statSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Holding } from "../contract.ts";
import { isTrial } from "../diagnosis.ts";
import { namesIn } from "../guest/state-files.ts";
import { Holder } from "./holder.ts";
import { runOverSandboxFiles } from "./id-map.ts";
import type { Storage } from "./storage.ts";

/** The space of each path, given from the layers' folder. A file with several names counts under the first path only. */
export async function sizesOf(storage: Storage, paths: readonly string[]): Promise<Map<string, number>> {
  if (paths.length === 0) return new Map();
  // `du` fails for a file that is deleted under it, and still prints the rest.
  const command = ["sh", "-c", 'nice du -s --block-size=1 -- "$@" 2>/dev/null || :', "sh", ...paths] as const;
  const output = await runOverSandboxFiles(storage.idMap(), storage.layersFolder, command);
  return new Map([...output.matchAll(/^(\d+)\t(.+)$/gm)].map(([, bytes, path]) => [String(path), Number(bytes)]));
}

/** Measures a home's layers, caches and tools. What can't have changed since the last time isn't walked again. */
export class Holdings {
  readonly #storage: Storage;
  /** Checkpoints share files by hard links, so the read-only layers are only ever measured together. */
  #sealed = { key: "", sizes: new Map<string, number>() };
  /** Stopped sandboxes' writable layers, by name and by when the sandbox's folder last changed, as each start makes it. */
  #resting = new Map<string, number>();

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  async read(): Promise<Holding[]> {
    const storage = this.#storage;
    const root = dirname(storage.layersFolder);
    if (!namesIn(root).includes("layers")) return [];
    const { holders, sealed, stamps } = this.#survey();
    const key = sealed.toSorted().join();
    const sealedSizes = key === this.#sealed.key ? this.#sealed.sizes : await sizesOf(storage, sealed);
    this.#sealed = { key, sizes: sealedSizes };

    const known = new Map([...stamps].map(([layer, stamp]) => [layer, this.#resting.get(stamp)]));
    const caches = namesIn(join(root, "caches"));
    for (const id of caches) holders.set(`../caches/${id}`, [id]);
    const sizes = await sizesOf(storage, [
      ...namesIn(storage.layersFolder).filter((name) => !sealedSizes.has(name) && known.get(name) === undefined),
      ...caches.map((id) => `../caches/${id}`),
      ...namesIn(root).flatMap((name) => (name === "layers" || name === "caches" ? [] : `../${name}`)),
    ]);
    for (const [layer, bytes] of known) if (bytes !== undefined) sizes.set(layer, bytes);
    this.#resting = new Map([...stamps].map(([layer, stamp]) => [stamp, sizes.get(layer) ?? 0]));
    return [...sealedSizes, ...sizes].map(([path, bytes]) => ({ bytes, holders: holders.get(path) ?? [] }));
  }

  #survey() {
    const storage = this.#storage;
    const holders = new Map<string, string[]>();
    const sealed = new Set<string>();
    const stamps = new Map<string, string>();
    for (const kind of ["checkpoints", "sandboxes"] as const) {
      for (const id of storage.ids(kind).filter((id) => !isTrial(id))) {
        const sandbox = kind === "sandboxes" ? storage.sandbox(id) : undefined;
        const record = kind === "sandboxes" ? sandbox : storage.checkpoint(id);
        // From the bottom, so that a linked file counts for the layer that had it first.
        for (const layer of new Set([...(record?.layers.toReversed() ?? []), ...(record?.stores ?? [])])) {
          sealed.add(layer);
          (holders.get(layer) ?? holders.set(layer, []).get(layer))?.push(id);
        }
        if (!sandbox) continue;
        holders.set(sandbox.upper, [id]);
        const folder = storage.folder(kind, id);
        if (!new Holder(folder).isRunning()) stamps.set(sandbox.upper, `${sandbox.upper} ${statSync(folder).mtimeMs}`);
      }
    }
    return { holders, sealed: [...sealed], stamps };
  }
}
