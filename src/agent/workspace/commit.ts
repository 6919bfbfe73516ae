import * as fs from "node:fs";
import { BaseforkError, hasCode } from "../../protocol/errors.ts";
import { parentsOf, removeFiles } from "../../protocol/file-tree.ts";
import { layout } from "../../protocol/layout.ts";
import type { RawPath } from "../../protocol/manifest.ts";
import { unlessGone } from "../../protocol/walk.ts";
import { checkName } from "./paths.ts";
import { finishParents, place } from "./place.ts";
import { type StagedFile, stagingArea, stagingPath } from "./staging.ts";
import { WorkspaceTree } from "./tree.ts";

interface Journal {
  removed: RawPath[];
  written: [staged: RawPath, path: RawPath][];
}

const journalPath = `${stagingArea}/journal`;
/** The journal's name while its commit waits for disk space. The rename dates it. */
const stalledPath = `${stagingArea}/stalled`;
let stalled: Journal | undefined;

/**
 * Changes the workspace wholly or not at all; a change with nothing staged removes its path. It never yields, so no other
 * call sees half of it. Once its journal is written it only goes forward: after a kill, `recoverCommit` finishes it.
 * `lastCheck` runs just before that, and calls it off by throwing.
 */
export function commit(
  changes: readonly { path: RawPath; staged?: Pick<StagedFile, "release"> }[],
  lastCheck?: () => void,
): void {
  if (stalled) replay(stalledPath);
  for (const { path } of changes) checkName(path);
  requireRoom(changes.map(({ path }) => path));
  const journal: Journal = {
    removed: changes.filter(({ staged }) => !staged).map(({ path }) => path),
    written: changes.flatMap(({ path, staged }) => (staged ? [[staged.release(), path]] : [])),
  };
  const draft = stagingPath();
  try {
    fs.writeFileSync(draft, JSON.stringify(journal));
    lastCheck?.();
    fs.renameSync(draft, journalPath);
  } catch (error) {
    discard(draft, journal);
    throw error;
  }
  carryOut(journalPath, journal);
}

/** The content is on the disk already. Folders, their entries and the journal still need blocks and inodes. */
function requireRoom(paths: RawPath[]): void {
  const folders = new Set(paths.flatMap(parentsOf)).size + 8;
  const { bavail, bsize, files, ffree } = fs.statfsSync(layout.workspace);
  const bytes = paths.reduce((sum, path) => sum + 3 * path.length + 100, 2 * folders * bsize);
  if (bavail * bsize >= bytes && (files === 0 || ffree >= folders)) return;
  throw Object.assign(new Error("nothing was changed."), { code: "ENOSPC" });
}

function carryOut(at: string, journal: Journal, isWanted: (path: RawPath) => boolean = () => true): void {
  stalled = undefined;
  try {
    const written = journal.written.filter(([, path]) => isWanted(path));
    removeFiles(layout.workspace, journal.removed.filter(isWanted));
    const tree = new WorkspaceTree();
    for (const [staged, path] of written) place(Buffer.from(staged, "latin1"), path, tree);
  } catch (cause) {
    if (!hasCode(BaseforkError.from(cause), "disk_full")) {
      discard(at, journal);
      throw cause;
    }
    stalled = journal;
    fs.renameSync(at, stalledPath);
    throw new BaseforkError("disk_full", "The disk filled while uploaded files were being put in place.", {
      hint: "Free some space on the disk that holds BASEFORK_HOME. The next call to the task puts the rest in place.",
      cause,
    });
  }
  if (at === journalPath) fs.unlinkSync(at);
  else discard(at, journal);
}

function discard(at: string, { written }: Journal): void {
  for (const path of [at, ...written.map(([staged]) => staged)])
    fs.rmSync(Buffer.from(path, "latin1"), { force: true, recursive: true });
}

function replay(at: string): void {
  const stats = unlessGone(() => fs.statSync(at));
  if (!stats) return;
  // Commands go on while a commit waits for space, and what they have written since is newer than it.
  const isUntouched = (path: RawPath) => {
    const tree = new WorkspaceTree();
    return (tree.stat(tree.obstacle(path) ?? path)?.ctimeMs ?? 0) <= stats.ctimeMs;
  };
  const journal: Journal = JSON.parse(fs.readFileSync(at, "utf8"));
  if (at === journalPath) finishParents(journal.written.map(([, path]) => path));
  carryOut(at, journal, at === stalledPath ? isUntouched : undefined);
}

/** A failure here must not keep the sandbox from starting, or a command from freeing space. */
function tryReplay(at: string): void {
  try {
    replay(at);
  } catch (error) {
    console.error("An earlier upload could not be finished:", error);
  }
}

/** Whether a commit that ran out of space still needs something in this staged tree. */
export const isAwaitedByCommit = (tree: string) =>
  stalled?.written.some(([staged]) => `${staged}/`.startsWith(`${tree}/`));

/** Before each call: goes on with a commit that ran out of space. */
export function resumeCommit(): void {
  if (stalled) tryReplay(stalledPath);
}

/** As the agent starts: finishes the commit that a kill cut off, and drops the uploads that never got that far. */
export function recoverCommit(): void {
  for (const at of [stalledPath, journalPath]) tryReplay(at);
  if (stalled) return;
  for (const name of unlessGone(() => fs.readdirSync(stagingArea)) ?? []) {
    fs.rmSync(`${stagingArea}/${name}`, { recursive: true, force: true });
  }
}
