import { once } from "node:events";
import { readFileSync, type Stats } from "node:fs";
import type { Reply, Requests } from "../../protocol/calls.ts";
import { mostSkipped } from "../../protocol/copy.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { displayPath, type RawPath, readNoFollow } from "../../protocol/manifest.ts";
import { joinRaw, unlessGone, walk } from "../../protocol/walk.ts";
import type { Call } from "../call.ts";
import { currentMasker } from "../environment.ts";
import { isHidden } from "../freshness/sentinel-mark.ts";
import { locateExisting } from "../workspace/paths.ts";
import { onDisk } from "../workspace/tree.ts";
import { isBinary } from "./read.ts";

type Result = Reply<"searchFiles">;
type Text = [path: string, text: string];

const batchBytes = 1 << 20;
/** Bounds a batch's time when files are tiny or absent. */
const entryBytes = 4096;

/** Runs in a thread of its own, which can be ended however long a pattern takes. So it refers to nothing outside. */
function matchLines({ texts, pattern, most }: { texts: Text[]; pattern: RegExp; most: number }): Result["matches"] {
  const shown = 400;
  const matches: Result["matches"] = [];
  for (const [path, text] of texts) {
    for (const [index, line] of text.split(/\r?\n/).entries()) {
      const at = line.search(pattern);
      if (at < 0) continue;
      const start = line.length > shown ? Math.max(0, at - shown / 4) : 0;
      const part = `${start > 0 ? "…" : ""}${line.slice(start, start + shown)}${start + shown < line.length ? "…" : ""}`;
      if (matches.push({ path, line: index + 1, column: at + 1, text: part }) === most) return matches;
    }
  }
  return matches;
}

const matcher = `const { parentPort } = require("node:worker_threads");
parentPort.on("message", (job) => parentPort.postMessage((${matchLines})(job)));`;

function compile({ query, regex, ignoreCase }: Requests["searchFiles"]): RegExp {
  try {
    return new RegExp(regex ? query : query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), ignoreCase ? "i" : "");
  } catch (cause) {
    throw new BaseforkError("invalid_argument", `${(cause as Error).message}.`, {
      hint: "Give a JavaScript regular expression, or leave `regex` off to search for the text as it is.",
    });
  }
}

const maskedPath = (path: RawPath) => currentMasker().mask(displayPath(path));

/** Secrets are masked before matching, so neither a hit nor a cut line gives away a part of one. */
function* batches(entries: Iterable<{ path: RawPath; stats: Stats }>, top: RawPath, mostBytes: number, result: Result) {
  const decoder = new TextDecoder();
  let texts: Text[] = [];
  let bytes = 0;
  for (const { path, stats } of entries) {
    const inside = joinRaw(top, path);
    bytes += entryBytes;
    if (stats.isFile() && stats.size > mostBytes) {
      if (result.skipped.length < mostSkipped) result.skipped.push(maskedPath(inside));
    } else if (stats.isFile()) {
      const content = unlessGone(() => readFileSync(onDisk(inside), { flag: readNoFollow as never }));
      bytes += stats.size;
      if (content?.length && !isBinary(content)) {
        texts.push([
          maskedPath(inside),
          currentMasker()
            .mask(decoder.decode(content))
            .replace(/\r?\n$/, ""),
        ]);
      }
    }
    if (bytes < batchBytes) continue;
    yield texts;
    texts = [];
    bytes = 0;
  }
  yield texts;
}

export async function searchFiles(request: Requests["searchFiles"], call: Call): Promise<Result> {
  const { hiddenNames, most, mostBytes, timeoutMs } = request;
  const pattern = compile(request);
  const { inside, stats } = locateExisting(request.path);
  const entries = stats.isDirectory()
    ? walk(onDisk(inside), { skip: (name) => isHidden(name, hiddenNames) })
    : [{ path: "" as RawPath, stats }];
  const result: Result = { matches: [], truncated: null, skipped: [] };

  const { Worker } = await import("node:worker_threads");
  const worker = new Worker(matcher, { eval: true });
  const stop = new AbortController();
  const abort = () => stop.abort();
  const timer = setTimeout(abort, timeoutMs);
  call.signal.addEventListener("abort", abort);
  try {
    for (const texts of batches(entries, inside, mostBytes, result)) {
      worker.postMessage({ texts, pattern, most: most + 1 - result.matches.length });
      const [matches] = await once(worker, "message", { signal: stop.signal });
      result.matches = result.matches.concat(matches);
      if (result.matches.length > most)
        return { ...result, matches: result.matches.slice(0, most), truncated: "matches" };
    }
    return result;
  } catch (error) {
    if (!stop.signal.aborted) throw error;
    return { ...result, truncated: "time" };
  } finally {
    clearTimeout(timer);
    // An error that comes after the end has nobody to go to.
    void worker.on("error", () => {}).terminate();
  }
}
