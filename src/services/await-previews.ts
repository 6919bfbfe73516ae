import { setTimeout as sleep } from "node:timers/promises";
import { formatDuration } from "../api/wording.ts";
import type { Preview } from "../profile/profile.ts";
import { withDeadline } from "../protocol/deadline.ts";
import { logTail } from "../sandbox/logs.ts";
import { survivalMs } from "./await-container.ts";
import { serviceFailure, statusWhileAlive } from "./failure.ts";
import { poll } from "./poll.ts";
import { applicationPreview, previewPort } from "./preview-port.ts";
import { probeByName } from "./probe.ts";
import type { Run } from "./run.ts";
import { essentialServices } from "./services.ts";

/** How long a task with no preview is watched for a port: its services may well be workers that never listen. */
const undeclaredWaitMs = 10_000;
/** How long a server that has worked before may answer 500 until that is taken for broken code. */
const brokenCodeMs = 2_000;
const longestPauseMs = 3_000;
/** A server that has crashed under a watcher looks like a slow one, so a long wait shows the end of its log. */
const reportEveryMs = 3_000;
const reportedCharacters = 300;

interface Expectations {
  /** For a task that has been healthy before: a live server that answers with an error is only a warning. */
  tolerant: boolean;
  /** False for a task with no declared preview that has been up before, and listened on nothing. */
  mayListen: boolean;
}

/** Whether each preview is healthy, by name. */
export type Health = ReadonlyMap<string, boolean>;

/** Waits until every preview is healthy and every essential service still runs. */
export async function awaitPreviews(run: Run, { tolerant, mayListen }: Expectations): Promise<Health> {
  const { profile, operation } = run;
  if (profile.previews.length === 0 && profile.services.some(({ preset }) => !preset)) {
    await awaitApplication(run, mayListen ? undeclaredWaitMs : survivalMs);
  } else if (profile.previews.length === 0 && profile.services.length === 0) {
    operation.warn({
      code: "nothing_to_run",
      message:
        "No server was detected or declared, so nothing is running. Commands and files work. To run one, set `start` in the profile, which `basefork init` writes if there is none.",
    });
  }
  const checks = profile.previews.map(
    async (preview) => [preview.name, await awaitHealthy(run, preview, tolerant)] as const,
  );
  return new Map(await Promise.all(checks));
}

async function awaitApplication(run: Run, patienceMs: number): Promise<void> {
  const waitMs = Math.min(patienceMs, run.limits.readinessMs);
  const mayListen = run.profile.services.some(({ port, health, compose }) =>
    compose ? compose.pagePorts.length > 0 : port === undefined && health === undefined,
  );
  const found = await run.operation.step("preview", "Looking for a listening port", () =>
    poll(waitMs, run.operation.signal, async () => {
      const port = previewPort(
        run.profile,
        applicationPreview,
        await statusWhileAlive(run, essentialServices(run.profile)),
      );
      return port ?? (mayListen ? undefined : null);
    }),
  );
  if (found) {
    const signal = withDeadline(run.operation.signal, run.limits.readinessMs);
    await run.operation.step("answer", `Waiting for port ${found}`, () =>
      probeByName(run, applicationPreview, found, signal),
    );
  } else if (found === undefined && patienceMs === undeclaredWaitMs) {
    run.operation.warn({
      code: "no_preview",
      message: `The services run, but none listened on a port within ${formatDuration(waitMs)}, so there is no preview yet.`,
    });
  }
}

async function awaitHealthy(run: Run, preview: Preview, tolerant: boolean): Promise<boolean> {
  const { profile, operation, limits } = run;
  const path = preview.healthPath ?? "/";
  let port: number | undefined;
  let listening: number[] = [];
  let answer: number | undefined;
  let brokenSince: number | undefined;

  return operation.step(`preview:${preview.name}`, `Waiting for preview ${preview.name}`, async (show) => {
    let reportAt = performance.now() + reportEveryMs;
    const healthy = await poll(limits.readinessMs, operation.signal, async (leftMs) => {
      const status = await statusWhileAlive(run, essentialServices(profile));
      if (preview.service && performance.now() > reportAt) {
        const log = (await logTail(run.agent, preview.service, reportedCharacters)).trimEnd();
        show(`${answer === undefined ? log : `${path} answers ${answer}`}\n`);
        reportAt = performance.now() + reportEveryMs;
      }
      listening = status.ports;
      port = previewPort(profile, preview, status);
      if (port === undefined) return;
      const result = await probeByName(run, preview, port, withDeadline(operation.signal, leftMs));
      if (result.healthy) return true;
      answer = result.status ?? answer;
      brokenSince = answer === 500 ? (brokenSince ?? performance.now()) : undefined;
      const brokenMs = brokenSince === undefined ? 0 : performance.now() - brokenSince;
      if (brokenMs <= brokenCodeMs) return;
      if (tolerant) return false;
      // Each request adds a trace to the log, and may call the app's own upstream again.
      await sleep(Math.min(brokenMs / 4, longestPauseMs, leftMs), undefined, { signal: operation.signal });
    });
    if (healthy) return true;

    const subject = `Preview ${preview.name}`;
    const waited = formatDuration(limits.readinessMs);
    if (port === undefined) {
      const wanted = preview.port ?? profile.services.find(({ name }) => name === preview.service)?.port;
      const others = listening.length > 0 ? ` The task listens on ${listening.join(", ")}.` : "";
      const message = `${subject}: nothing listened on ${wanted ? `port ${wanted}` : "any port"} within ${waited}.${others}`;
      throw await serviceFailure(run, "service_not_listening", preview.service, message);
    }
    if (tolerant && answer !== undefined) {
      const message = `${subject} answers ${answer} at ${path}. \`basefork logs\` shows why.`;
      operation.warn({ code: "preview_unhealthy", message });
      return false;
    }
    const outcome = answer === undefined ? "gave no HTTP answer" : `still answered ${answer}`;
    const message = `${subject}: ${path} on port ${port} ${outcome} after ${waited}.`;
    throw await serviceFailure(run, "service_unhealthy", preview.service, message);
  });
}
