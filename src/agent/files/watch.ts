import { type FSWatcher, lstatSync, readdirSync, type Stats, watch } from "node:fs";
import { setTimeout as sleep, setImmediate as yieldToOthers } from "node:timers/promises";
import type { Requests } from "../../protocol/calls.ts";
import { BaseforkError, hasErrno } from "../../protocol/errors.ts";
import type { FileChange } from "../../protocol/file-replies.ts";
import { jsonFrame } from "../../protocol/frames.ts";
import { displayPath, type RawPath } from "../../protocol/manifest.ts";
import { joinRaw, unlessGone } from "../../protocol/walk.ts";
import type { Call } from "../call.ts";
import { isHidden } from "../freshness/sentinel-mark.ts";
import { locateFolder } from "../workspace/paths.ts";
import { onDisk } from "../workspace/tree.ts";
import { typeOf } from "./list.ts";

/** The steps of one save come as one change. */
const settleMs = 20;
/** Linux queues 16,384 events and drops the rest, and Node doesn't say so. After a flood, everything is compared. */
const floodEvents = 4096;
const batchSize = 500;

interface Folder {
  path: RawPath;
  watcher: FSWatcher | undefined;
  entries: Map<string, { type: FileChange["type"]; stamp: string; folder?: Folder }>;
}

const stampOf = (stats: Stats) => (stats.isDirectory() ? "" : `${stats.ino} ${stats.size} ${stats.ctimeMs}`);

/** What a tree held when last seen. An event only says where to look again. */
class WatchedTree implements Disposable {
  readonly #hiddenNames: string[];
  readonly #top: Folder;
  #suspects = new Map<Folder, Set<string>>();
  #events = 0;
  #wake = () => {};

  constructor(path: RawPath, hiddenNames: string[]) {
    this.#hiddenNames = hiddenNames;
    this.#top = { path, watcher: undefined, entries: new Map() };
  }

  nextEvent(): Promise<void> {
    return this.#events > 0 ? Promise.resolve() : new Promise((resolve) => (this.#wake = resolve));
  }

  /** Compares everything. The first time, it reports all as created. */
  scan(): Generator<FileChange | undefined> {
    return this.#scan(this.#top);
  }

  *changes(): Generator<FileChange | undefined> {
    const suspects = this.#suspects;
    const isFlood = this.#events >= floodEvents;
    this.#suspects = new Map();
    this.#events = 0;
    for (const [folder, names] of suspects) {
      for (const name of names) if (folder.watcher) yield* this.#compare(folder, name, true);
    }
    if (isFlood) yield* this.scan();
  }

  *#scan(folder: Folder): Generator<FileChange | undefined> {
    // A folder may have been replaced by another of its name, so it is always watched anew.
    const old = folder.watcher;
    folder.watcher = unlessGone(() => this.#watch(folder));
    old?.close();
    const names = unlessGone(() => readdirSync(onDisk(folder.path), "latin1")) ?? [];
    for (const name of new Set([...folder.entries.keys(), ...names])) yield* this.#compare(folder, name, false);
  }

  #watch(folder: Folder): FSWatcher {
    return watch(onDisk(folder.path), "latin1", (_, name) => {
      this.#events++;
      if (name) this.#suspects.set(folder, (this.#suspects.get(folder) ?? new Set()).add(name));
      this.#wake();
    }).on("error", () => {});
  }

  /** Yields undefined for an entry with no change, so that the caller can pace a long scan. */
  *#compare(parent: Folder, name: string, hadEvent: boolean): Generator<FileChange | undefined> {
    if (isHidden(name, this.#hiddenNames)) return;
    const path = joinRaw(parent.path, name);
    const stats = unlessGone(() => lstatSync(onDisk(path)));
    if (!stats || typeOf(stats) !== parent.entries.get(name)?.type) yield* this.#forget(parent, name);
    if (!stats) return;
    const known = parent.entries.get(name);
    const type = typeOf(stats);
    const stamp = stampOf(stats);
    const folder =
      known?.folder ?? (stats.isDirectory() ? { path, watcher: undefined, entries: new Map() } : undefined);
    parent.entries.set(name, { type, stamp, folder });
    const hasChanged = !known || known.stamp !== stamp || (hadEvent && !folder);
    yield hasChanged ? { event: known ? "changed" : "created", path: displayPath(path), type } : undefined;
    if (folder) yield* this.#scan(folder);
  }

  *#forget(parent: Folder, name: string): Generator<FileChange> {
    const known = parent.entries.get(name);
    if (!known) return;
    if (known.folder) yield* this.#close(known.folder);
    parent.entries.delete(name);
    yield { event: "removed", path: displayPath(joinRaw(parent.path, name)), type: known.type };
  }

  *#close(folder: Folder): Generator<FileChange> {
    folder.watcher?.close();
    folder.watcher = undefined;
    for (const name of folder.entries.keys()) yield* this.#forget(folder, name);
  }

  [Symbol.dispose](): void {
    for (const _ of this.#close(this.#top));
  }
}

async function inBatches(changes: Iterable<FileChange | undefined>, call: Call, { quietly = false } = {}) {
  let batch: (FileChange | undefined)[] = [];
  const flush = async () => {
    const found = quietly ? [] : batch.filter(Boolean);
    batch = [];
    if (found.length > 0) await call.send(jsonFrame("message", found));
    await yieldToOthers(undefined, { signal: call.signal });
  };
  for (const change of changes) if (batch.push(change) === batchSize) await flush();
  await flush();
}

export async function watchFiles({ path, hiddenNames }: Requests["watchFiles"], call: Call): Promise<never> {
  using tree = new WatchedTree(locateFolder(path), hiddenNames);
  let wake = () => {};
  call.signal.addEventListener("abort", () => wake());
  try {
    await inBatches(tree.scan(), call, { quietly: true });
    await call.send(jsonFrame("message", []));
    for (;;) {
      call.signal.throwIfAborted();
      await new Promise<void>((resolve) => {
        wake = resolve;
        void tree.nextEvent().then(resolve);
      });
      await sleep(settleMs, undefined, { signal: call.signal });
      await inBatches(tree.changes(), call);
    }
  } catch (cause) {
    if (!hasErrno(cause, "ENOSPC", "EMFILE")) throw cause;
    throw new BaseforkError("too_large", `${path} has more folders than this host allows to be watched.`, {
      hint: "Watch a smaller folder, or raise fs.inotify.max_user_watches and max_user_instances on the host.",
    });
  }
}
