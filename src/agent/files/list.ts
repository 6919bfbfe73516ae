import type { Stats } from "node:fs";
import type { Reply, Requests } from "../../protocol/calls.ts";
import { displayPath, type RawPath } from "../../protocol/manifest.ts";
import { joinRaw, walk } from "../../protocol/walk.ts";
import { currentMasker } from "../environment.ts";
import { isHidden } from "../freshness/sentinel-mark.ts";
import { locateFolder } from "../workspace/paths.ts";
import { onDisk } from "../workspace/tree.ts";

export function typeOf(stats: Stats) {
  if (stats.isFile()) return "file";
  if (stats.isDirectory()) return "folder";
  return stats.isSymbolicLink() ? "link" : "other";
}

/** A cursor holds the last path that needed no masking, and how many entries followed that one. */
export function listFiles(request: Requests["listFiles"]): Reply<"listFiles"> {
  const { recursive, hiddenNames, cursor = "", most, mask } = request;
  const folder = locateFolder(request.path);
  const [after = "", listed = 0] = Buffer.from(cursor, "base64url").toString("latin1").split("\0");
  const entries: Reply<"listFiles">["entries"] = [];
  let last = after;
  let since = 0;
  for (const { path, stats } of walk(onDisk(folder), {
    after: after as RawPath,
    recursive,
    skip: (name) => isHidden(name, hiddenNames),
  })) {
    if (entries.length === most) {
      return { entries, cursor: Buffer.from(since > 0 ? `${last}\0${since}` : last, "latin1").toString("base64url") };
    }
    const exact = displayPath(joinRaw(folder, path));
    const shown = mask ? currentMasker().mask(exact) : exact;
    if (shown === exact) [last, since] = [path, 0];
    else if (++since <= Number(listed) && last === after) continue;
    entries.push({
      path: shown,
      type: typeOf(stats),
      size: stats.isDirectory() ? 0 : stats.size,
      mode: stats.mode & 0o777,
      modifiedMs: Math.round(stats.mtimeMs),
    });
  }
  return { entries, cursor: null };
}
