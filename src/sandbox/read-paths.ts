import { PassThrough } from "node:stream";
import { BaseforkError } from "../protocol/errors.ts";
import { decodeFiles, type StreamedFile } from "../protocol/file-stream.ts";
import { type Frame, listFrames, writeTo } from "../protocol/frames.ts";
import type { RawPath } from "../protocol/manifest.ts";
import type { AgentClient } from "./agent-client.ts";

/**
 * Streams these files and links out of the workspace, or out of its folder `root`, in the order given. No link under
 * `root` is followed, and a path with no file or link is left out. `onFile` gets only paths that were asked for, each
 * once, and is awaited before the next. A stream that is cut off rejects.
 */
export async function readPaths(
  agent: AgentClient,
  paths: readonly RawPath[],
  onFile: (file: StreamedFile) => unknown,
  { root, signal }: { root?: string; signal?: AbortSignal } = {},
): Promise<void> {
  const wanted = new Set(paths);
  const input = listFrames([...wanted]);
  const frames = new PassThrough({ objectMode: true, highWaterMark: 4 });
  const onFrame = (frame: Frame) => {
    if (frames.destroyed) throw new Error("The reader has gone.");
    return writeTo(frames, frame as never);
  };
  const called = agent.call("readPaths", { root }, { input, onFrame, signal, deadlineMs: null }).then(
    () => frames.end(),
    (error) => frames.destroy(error),
  );
  try {
    for await (const file of decodeFiles(frames)) {
      if (!wanted.delete(file.path)) {
        throw new BaseforkError("sandbox_failed", "The sandbox sent a file that was not asked for.", {
          hint: "Something in the task has tampered with its agent. Stop the task and start it again.",
        });
      }
      await onFile(file);
    }
  } finally {
    frames.destroy();
    await called;
  }
}
