import { BaseforkError } from "../protocol/errors.ts";
import type { StreamedFile } from "../protocol/file-stream.ts";
import { parentsOf } from "../protocol/file-tree.ts";
import { displayPath, type RawPath } from "../protocol/manifest.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { readPaths } from "../sandbox/read-paths.ts";
import type { Spool, SpooledFile, SpooledFiles } from "../source/spool.ts";

/** Those of `paths` that exist, as they are now. */
export async function spoolFromSandbox(
  spool: Spool,
  agent: AgentClient,
  paths: readonly RawPath[],
  options: { root?: string; signal: AbortSignal },
): Promise<SpooledFiles> {
  const files = new Map<RawPath, SpooledFile>();
  const onFile = async ({ path, mode, content }: StreamedFile) => files.set(path, await spool.add(mode, content));
  if (paths.length > 0) await readPaths(agent, paths, onFile, options);
  for (const path of files.keys()) {
    const above = parentsOf(path).find((parent) => files.has(parent));
    if (above === undefined) continue;
    throw new BaseforkError("source_changed", `${displayPath(above)} was read both as a file and as a folder.`, {
      hint: "Run the command again once nothing in the task is writing to it.",
    });
  }
  return files;
}
