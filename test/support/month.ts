import { setTimeout as sleep } from "node:timers/promises";

const marginMs = 120_000;

/** Statements and quotas start afresh with each UTC month. If this one is about to end, waits for the next. */
export async function clearOfMonthEnd() {
  const now = new Date();
  const leftMs = Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1) - now.getTime();
  if (leftMs < marginMs) await sleep(leftMs + 100);
}
