import type { Socket } from "node:net";
import { Masker } from "../../protocol/masker.ts";
import { currentMasker } from "../environment.ts";

/** How long, and for how much, output is awaited from processes that outlive the one that was started. */
const afterExit = { graceMs: 100, bytes: 4 << 20 };
const unmasked = new Masker([]);

/**
 * Passes on what a job writes to one pipe, masked, until the pipe closes or shortly after the job exits: a process left
 * in the background holds the pipe open for ever. Its later output is read and dropped, so that it never blocks.
 * `deliver` returns a promise to hold the writer back. Resolves to whether anything was masked.
 */
export function relayOutput(
  pipe: Socket,
  exited: Promise<unknown>,
  deliver: (bytes: Buffer) => Promise<void> | undefined,
  raw = false,
): Promise<boolean> {
  const masking = (raw ? unmasked : currentMasker()).stream();
  const pass = (bytes: Buffer) => (bytes.length > 0 ? deliver(bytes) : undefined);
  return new Promise((resolve) => {
    let budget: number | undefined;
    let timer: NodeJS.Timeout | undefined;
    let finished = false;
    const finish = () => {
      if (finished) return;
      finished = true;
      clearTimeout(timer);
      pipe.off("data", onData).resume();
      pass(masking.end());
      resolve(masking.redacted);
    };
    const onData = (chunk: Buffer) => {
      const behind = pass(masking.push(chunk));
      if (budget !== undefined) {
        budget -= chunk.length;
        if (budget < 0) finish();
      } else if (behind) {
        pipe.pause();
        void behind.then(() => pipe.resume());
      }
    };
    pipe.on("data", onData).once("end", finish).on("error", finish);
    void exited.then(() => {
      if (finished) return;
      budget = afterExit.bytes;
      pipe.resume();
      // The immediate lets the loop poll the pipe once more, however late the timer fired.
      timer = setTimeout(() => setImmediate(finish), afterExit.graceMs);
    });
  });
}
