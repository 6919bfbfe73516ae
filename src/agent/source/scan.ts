import type { Stats } from "node:fs";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import type { Requests } from "../../protocol/calls.ts";
import { isFileOrLink } from "../../protocol/file-tree.ts";
import { frameJson, jsonFrame } from "../../protocol/frames.ts";
import { type FileId, type RawPath, readFileId } from "../../protocol/manifest.ts";
import { unlessGone } from "../../protocol/walk.ts";
import type { Call } from "../call.ts";
import { onDisk, WorkspaceTree } from "../workspace/tree.ts";
import { listTracked, listUnignored } from "./git.ts";

const batchSize = 500;
/** File times come from a clock that lags the real one by up to a tick. */
const tickMs = 10;

/** The ids of files that nothing has touched since the agent started, with the ctime that any write would alter. */
const untouched = new Map<RawPath, { ino: number; ctimeMs: number; id: FileId }>();

/** A file that was touched is always read: further writes through a mapping of it may leave its times as they are. */
function idOf(path: RawPath, stats: Stats): FileId | undefined {
  const { ino, ctimeMs } = stats;
  const known = untouched.get(path);
  if (known?.ino === ino && known.ctimeMs === ctimeMs) return known.id;
  const id = unlessGone(() => readFileId(onDisk(path), stats));
  if (id && ctimeMs < performance.timeOrigin - tickMs) untouched.set(path, { ino, ctimeMs, id });
  return id;
}

export async function scanSource({ changedSinceMs }: Requests["scanSource"], call: Call) {
  const listing = Promise.all([listUnignored(), listTracked()]);
  // Its failure is thrown where it is awaited.
  listing.catch(() => {});
  const tree = new WorkspaceTree();
  const describe = (path: RawPath): [RawPath, FileId][] => {
    const stats = tree.stat(path);
    if (!stats || !isFileOrLink(stats) || stats.ctimeMs < (changedSinceMs ?? 0) - tickMs) return [];
    const id = idOf(path, stats);
    return id ? [[path, id]] : [];
  };
  const seen = new Set<RawPath>();
  const report = async (paths: RawPath[]) => {
    const unseen = paths.filter((path) => !seen.has(path) && seen.add(path));
    for (let start = 0; start < unseen.length; start += batchSize) {
      await call.send(jsonFrame("message", unseen.slice(start, start + batchSize).flatMap(describe)));
      await yieldToOthers(undefined, { signal: call.signal });
    }
  };
  // The paths that the caller knows are looked at while Git lists the rest.
  for await (const frame of call.frames) await report(frameJson(frame) as RawPath[]);
  for (const listed of await listing) await report(listed);
  return {};
}
