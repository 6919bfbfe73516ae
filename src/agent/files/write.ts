import { rm } from "node:fs/promises";
import type { Requests } from "../../protocol/calls.ts";
import { checkReplaceable, checkSlash } from "../../protocol/copy.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { decodeFiles, type FileHeader, malformed } from "../../protocol/file-stream.ts";
import { parentsOf } from "../../protocol/file-tree.ts";
import { layout } from "../../protocol/layout.ts";
import { displayPath, fileMode, type RawPath, toRawPath } from "../../protocol/manifest.ts";
import { redactionMarker } from "../../protocol/masker.ts";
import { planMerge, setFolderModes, stageCopy } from "../../protocol/receive-copy.ts";
import { joinRaw } from "../../protocol/walk.ts";
import { type Call, wholeUpload } from "../call.ts";
import { commitNoted } from "../freshness/file-calls.ts";
import { isAwaitedByCommit } from "../workspace/commit.ts";
import { badPath, checkName, locate, locateFile } from "../workspace/paths.ts";
import { StagedFile, stagingPath } from "../workspace/staging.ts";
import { onDisk, WorkspaceTree } from "../workspace/tree.ts";
import { markerRefusal } from "./replace-text.ts";

/* Paths are looked up as they come, to refuse early, and again at the end: a link may appear during a long upload. */

function currentMode(path: string): string {
  const { stats } = locateFile(path);
  return stats ? fileMode(stats) : "644";
}

/** How a page of text ends when there is more of the file. */
const truncation = /…\[truncated: file is \d+ chars\]\s*$/;

export async function writeFile({ path, mode, mask }: Requests["writeFile"], call: Call) {
  const kept = currentMode(path);
  using staged = new StagedFile(mode?.toString(8) ?? kept);
  let end = Buffer.alloc(0);
  for await (const { payload } of wholeUpload(call)) {
    if (mask) end = Buffer.concat([end.subarray(-100), payload]);
    if (end.includes(redactionMarker)) throw markerRefusal(path);
    staged.append(payload);
  }
  if (truncation.test(end.subarray(-100).toString())) {
    const hint = "Nothing was changed. Edit the file instead, or read on to its end first.";
    throw badPath(`The new text of ${path}`, "ends as a cut read does, so the rest of the file would be lost", hint);
  }
  commitNoted([{ path: locateFile(path).inside, staged }]);
  return {};
}

function checkCount(count: number, mostFiles: number): void {
  if (count <= mostFiles) return;
  throw new BaseforkError("too_large", `The upload has more than ${mostFiles} files.`, {
    hint: "Send it in parts, or raise limits.source_files in config.toml.",
  });
}

export async function writeMany({ mostFiles }: Requests["writeMany"], call: Call) {
  const files: { path: string; staged: StagedFile }[] = [];
  try {
    for await (const file of decodeFiles(wholeUpload(call))) {
      if (file.folder || file.mode === "link") throw malformed("only a copy holds folders and links");
      const path = displayPath(file.path);
      const kept = currentMode(path);
      const staged = new StagedFile(file.keepMode ? kept : file.mode);
      checkCount(files.push({ path, staged }), mostFiles);
      for await (const bytes of file.content) staged.append(bytes);
      staged.finish();
    }
    const changes = files.map(({ path, staged }) => ({ path: locateFile(path).inside, staged }));
    const taken = new Set(changes.flatMap(({ path }) => parentsOf(path)));
    for (const { path } of changes) {
      if (taken.has(path)) {
        throw badPath(displayPath(path), "is given twice, or as both a file and a folder", "Give each path once.");
      }
      taken.add(path);
    }
    commitNoted(changes);
    return {};
  } finally {
    for (const { staged } of files) staged[Symbol.dispose]();
  }
}

/** The copy is built as one tree, so a folder that is new to the workspace arrives by one rename. */
export async function copyIn({ destination, name, mostFiles }: Requests["copyIn"], call: Call) {
  const locateTop = (isFolder: boolean): RawPath => {
    const { inside, stats } = locate(destination);
    if (!stats?.isDirectory()) checkSlash(destination, isFolder);
    const top = stats?.isDirectory() ? joinRaw(inside, toRawPath(name)) : inside;
    checkName(top);
    checkReplaceable(displayPath(top) || ".", new WorkspaceTree().stat(top), isFolder);
    return top;
  };
  let count = 0;
  const admit = ({ path, folder = false }: FileHeader) => {
    checkCount(++count, mostFiles);
    checkName(path);
    if (path === "") locateTop(folder);
  };
  const stagedPath = stagingPath();
  const staged = Buffer.from(stagedPath);
  try {
    const folderModes = await stageCopy(wholeUpload(call), staged, { admit, owner: layout.user });
    const top = locateTop(folderModes.size > 0);
    const changes = planMerge(staged, onDisk(top), folderModes).map((path) => ({
      path: joinRaw(top, path),
      staged: { release: () => joinRaw(stagedPath, path) },
    }));
    setFolderModes(staged, folderModes);
    commitNoted(changes);
    return { path: displayPath(top) || "." };
  } finally {
    if (!isAwaitedByCommit(stagedPath)) await rm(staged, { recursive: true, force: true });
  }
}
