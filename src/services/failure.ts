import { listNames, withOutput } from "../api/wording.ts";
import type { Reply } from "../protocol/calls.ts";
import { BaseforkError, hasCode } from "../protocol/errors.ts";
import { logTail } from "../sandbox/logs.ts";
import { likelyFix } from "./likely-cause.ts";
import type { Run } from "./run.ts";

const hints = {
  service_exited: "Fix what its log reports, then run `basefork up` again. A service must stay in the foreground.",
  service_not_listening:
    "Check the command and the port in the profile, which `basefork init` writes if there is none. If the server is only slow, raise `readiness` under [limits] in config.toml.",
  service_unhealthy:
    "Fix what its log reports, or correct its health check in the profile, then run `basefork up` again.",
};

export const isServiceFailure = (error: unknown): error is BaseforkError =>
  hasCode(error, "invalid_compose", "image_unavailable", "build_failed") ||
  (error instanceof BaseforkError && error.code in hints);

/** An error about a service, with the tail of its log. */
export async function serviceFailure(run: Run, code: keyof typeof hints, service: string | undefined, message: string) {
  const tail = service && (await logTail(run.agent, service, run.limits.logTailCharacters));
  return new BaseforkError(code, tail === undefined ? message : withOutput(message, tail), {
    hint: likelyFix(tail ?? "") ?? hints[code],
  });
}

/** The sandbox's status, unless one of these services has exited since it was started. */
export async function statusWhileAlive(run: Run, names: readonly string[]): Promise<Reply<"status">> {
  const status = await run.agent.call("status", {}, { signal: run.operation.signal });
  const isPreviewed = (name: string) => run.profile.previews.some(({ service }) => service === name);
  const dead = status.services.find(
    ({ name, state, lastExitCode }) =>
      names.includes(name) && (lastExitCode !== null || (state === "completed" && isPreviewed(name))),
  );
  if (!dead) return status;
  throw await serviceFailure(
    run,
    "service_exited",
    dead.name,
    `Service ${dead.name} exited with code ${dead.lastExitCode ?? 0}.`,
  );
}

export const unknownService = (task: string, name: string, known: readonly string[]) =>
  new BaseforkError("unknown_service", `Task ${task} has no service named ${name}.`, {
    hint: known.length > 0 ? `Choose from: ${listNames(known)}.` : "Its profile declares none.",
  });
