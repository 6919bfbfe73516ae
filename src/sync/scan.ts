import { scanBatch } from "../protocol/calls.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { listFrames } from "../protocol/frames.ts";
import type { FileId, Manifest, RawPath } from "../protocol/manifest.ts";
import { isPlainPath, mostManifestBytes } from "../protocol/manifest.ts";
import { type AgentClient, readMessage } from "../sandbox/agent-client.ts";
import { changedPaths, confirmed, type Workspace } from "./workspace.ts";

export interface ScanOptions {
  maxFiles: number;
  signal: AbortSignal;
}

const scanDeadlineMs = 10 * 60_000;

async function scan(agent: AgentClient, workspace: Workspace, options: ScanOptions, changedSinceMs?: number) {
  const found = new Map<RawPath, FileId>();
  let received = 0;
  const known = [...workspace.synced.keys(), ...(workspace.unconfirmed?.keys() ?? [])];
  await agent.call(
    "scanSource",
    { changedSinceMs },
    {
      input: listFrames(known),
      signal: options.signal,
      deadlineMs: scanDeadlineMs,
      onFrame: (frame) => {
        received += frame.payload.length;
        for (const [path, id] of readMessage(scanBatch, frame)) if (isPlainPath(path)) found.set(path, id);
        if (found.size <= options.maxFiles && received <= mostManifestBytes(options.maxFiles)) return;
        throw new BaseforkError(
          "too_large",
          `The workspace has more than ${options.maxFiles} files that Git doesn't ignore.`,
          {
            hint: "Add build output and dependencies to .gitignore.",
          },
        );
      },
    },
  );
  return found;
}

/** Runs setup steps in a sandbox that nobody else uses, and records what they wrote as nobody's work. */
export async function trackGenerated(
  agent: AgentClient,
  workspace: Workspace,
  options: ScanOptions,
  steps: () => Promise<void>,
): Promise<Workspace> {
  const { clockMs } = await agent.call("status", {});
  await steps();
  const generated = new Map(workspace.generated);
  for (const [path, id] of await scan(agent, workspace, options, clockMs)) {
    if (workspace.synced.get(path) === id) generated.delete(path);
    else generated.set(path, id);
  }
  return { synced: workspace.synced, generated };
}

/**
 * Every file of the sandbox's source, and the work among them: what differs from what Basefork put there. The
 * `workspace` that it returns has nothing unconfirmed.
 */
export async function surveyWorkspace(agent: AgentClient, recorded: Workspace, options: ScanOptions) {
  const files: Manifest = await scan(agent, recorded, options);
  const workspace = confirmed(recorded, files);
  const work = changedPaths(workspace.synced, files)
    .filter((path) => !files.has(path) || files.get(path) !== workspace.generated.get(path))
    .sort();
  return { files, work, workspace };
}
