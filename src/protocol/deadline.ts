/**
 * A signal that aborts with `signal`, or after `ms`. `AbortSignal.any` holds its sources weakly, so the garbage
 * collector may take an `AbortSignal.timeout` among them, which then never fires. Here the timer holds the controller.
 */
export function withDeadline(signal: AbortSignal, ms: number): AbortSignal {
  const deadline = new AbortController();
  setTimeout(() => deadline.abort(new DOMException(`No answer within ${ms} ms.`, "TimeoutError")), ms).unref();
  return AbortSignal.any([signal, deadline.signal]);
}

/** Waits for `work`, but no longer than `ms`, after which it goes on unwatched. */
export async function atMost(ms: number, work: Promise<unknown>): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  await Promise.race([work, late]).finally(() => clearTimeout(timer));
}
