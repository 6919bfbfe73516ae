import type { Reply, Requests, SourceChange } from "../../protocol/calls.ts";
import { frameJson } from "../../protocol/frames.ts";
import { layout } from "../../protocol/layout.ts";
import { displayPath } from "../../protocol/manifest.ts";
import { findConflicts } from "../../protocol/three-way.ts";
import { type Call, wholeUpload } from "../call.ts";
import { catchUp } from "../freshness/catch-up.ts";
import type { Changes } from "../freshness/restart-rules.ts";
import { commit } from "../workspace/commit.ts";
import { StagedFile } from "../workspace/staging.ts";
import { commitSnapshot } from "./git.ts";

type Change = SourceChange & { staged?: StagedFile };

const mostConflicts = 1000;

export async function applySource(
  { mode, watchers }: Requests["applySource"],
  call: Call,
): Promise<Reply<"applySource">> {
  const changes: Change[] = [];
  try {
    for await (const frame of wholeUpload(call)) {
      if (frame.kind === "data") {
        changes.at(-1)?.staged?.append(frame.payload);
        continue;
      }
      changes.at(-1)?.staged?.finish();
      const change = frameJson(frame) as SourceChange;
      changes.push({ ...change, staged: change.mode === null ? undefined : new StagedFile(change.mode) });
    }
    changes.at(-1)?.staged?.finish();

    // From here to the last write nothing yields, so no other call sees or causes half of it.
    const removed = changes.filter(({ staged }) => !staged).map(({ path }) => path);
    const incoming = () => changes.map((change) => ({ ...change, incoming: change.staged?.id() ?? null }));
    const conflicts = mode === "merge" ? findConflicts(layout.workspace, incoming()) : [];
    if (conflicts.length > 0) return { conflicts: conflicts.slice(0, mostConflicts), snapshotError: null };
    commit(changes);
    if (mode === "carry") return { conflicts, snapshotError: null };
    const written = changes.filter(({ staged }) => staged).map(({ path }) => path);
    // The watchers come first, so that a sentinel is compiled in one go with the changes.
    const caughtUp = watchers && catchUp(watchers, kindsOf(changes));
    const [, snapshotError] = await Promise.all([
      caughtUp,
      commitSnapshot({ removed, written, fresh: mode === "fresh" }),
    ]);
    return { conflicts, snapshotError };
  } finally {
    for (const { staged } of changes) staged?.[Symbol.dispose]();
  }
}

function kindsOf(changes: Change[]): Changes {
  const kinds: Changes = { added: [], modified: [], removed: [] };
  for (const { path, staged, expected } of changes) {
    kinds[staged ? (expected.includes(null) ? "added" : "modified") : "removed"].push(
      `${layout.workspace}/${displayPath(path)}`,
    );
  }
  return kinds;
}
