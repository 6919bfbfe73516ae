import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import type { Reply, Requests } from "../../protocol/calls.ts";
import { BaseforkError, hasCode } from "../../protocol/errors.ts";
import { fileMode, readNoFollow } from "../../protocol/manifest.ts";
import { unlessGone } from "../../protocol/walk.ts";
import type { Call } from "../call.ts";
import { currentMasker } from "../environment.ts";
import { commitNoted } from "../freshness/file-calls.ts";
import { isOpenForWriting } from "../processes.ts";
import { badPath, locateFile, missing } from "../workspace/paths.ts";
import { StagedFile } from "../workspace/staging.ts";
import { onDisk } from "../workspace/tree.ts";
import { isBinary } from "./read.ts";
import { replaceText, tooLarge } from "./replace-text.ts";

const attempts = 10;
const retryMs = 50;

/** Starts afresh for as long as a process in the sandbox is at work on the file, and then gives up with `conflict`. */
export async function editFile(request: Requests["editFile"], { signal }: Call): Promise<Reply<"editFile">> {
  for (let attempt = 1; ; attempt++) {
    try {
      return edit(request);
    } catch (error) {
      if (attempt === attempts || !hasCode(error, "conflict")) throw error;
    }
    await sleep(retryMs, undefined, { signal });
  }
}

/** It never yields, so no other call comes between its read and its write. */
function edit({ path, edits, mask, mostBytes }: Requests["editFile"]): Reply<"editFile"> {
  const { inside, stats } = locateFile(path);
  if (!stats) throw missing("file", path);
  if (stats.size > mostBytes) throw tooLarge(path, mostBytes);
  const read = () => readFileSync(onDisk(inside), { flag: readNoFollow as never });
  const before = read();
  if (isOpenForWriting(stats)) throw inUse(path);
  if (isBinary(before)) throw badPath(path, "is binary, or UTF-16", "Replace the whole file, or use a command.");

  const { content, replaced } = replaceText(path, before, edits, {
    masker: mask ? currentMasker() : undefined,
    mostBytes,
  });
  if (content.equals(before)) return { replaced };
  using staged = new StagedFile(fileMode(stats));
  staged.append(content);
  commitNoted([{ path: inside, staged }], () => {
    if (!unlessGone(read)?.equals(before)) throw inUse(path);
  });
  return { replaced };
}

const inUse = (path: string) =>
  new BaseforkError("conflict", `A process in the task is writing ${path}.`, {
    hint: "Nothing was changed. Let it finish, read the file again, and repeat the edit.",
  });
