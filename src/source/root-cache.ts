import type { Manifest, RawPath } from "../protocol/manifest.ts";
import { FileRecords } from "./file-records.ts";
import type { GitIndex } from "./git-listing.ts";
import { keepRecent } from "./recent.ts";
import { inSlices } from "./slices.ts";

const maxRoots = 64;
/** Over all roots, at about 400 bytes each. The root in use is kept whatever its size. */
const maxRecords = 500_000;
const maxManifests = 4;

const caches = new Map<string, RootCache>();

/** What earlier reads of one folder have learnt. Losing it costs only time. */
export class RootCache {
  readonly records = new FileRecords();
  /** By the path of each repository under the root. */
  indexes = new Map<string, GitIndex>();
  #listed = { list: [] as readonly RawPath[], set: new Set<RawPath>() };
  readonly #manifests = new Map<string, Manifest>();

  static of(root: string): RootCache {
    const cache = caches.get(root) ?? new RootCache();
    caches.delete(root);
    let records = 0;
    for (const [index, [other, { records: held }]] of [...caches].reverse().entries()) {
      records += held.size;
      if (index + 1 >= maxRoots || records + cache.records.size > maxRecords) caches.delete(other);
    }
    caches.set(root, cache);
    return cache;
  }

  /** These paths as a set: the same object as last time if they are the same. */
  async pathSet(list: readonly RawPath[]): Promise<ReadonlySet<RawPath>> {
    const last = this.#listed;
    if (last.list.length === list.length && last.list.every((path, index) => path === list[index])) return last.set;
    const set = new Set<RawPath>();
    await inSlices(list, (path) => set.add(path));
    await this.records.prune(set);
    this.#listed = { list, set };
    return set;
  }

  /** The last whole manifest for one choice of excluded globs. */
  lastManifest(choice: string): Manifest | undefined {
    return this.#manifests.get(choice);
  }

  keepManifest(choice: string, manifest: Manifest) {
    keepRecent(this.#manifests, maxManifests, choice, manifest);
  }
}
