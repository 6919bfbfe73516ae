import { StringDecoder } from "node:string_decoder";
import { longestTimeoutMs } from "../api/limits.ts";
import { formatDuration, listNames, withOutput } from "../api/wording.ts";
import type { Service } from "../profile/profile.ts";
import type { Requests } from "../protocol/calls.ts";
import type { BuildInputs } from "../protocol/compose.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { runCommand } from "../sandbox/commands.ts";
import { setupLog } from "../sandbox/logs.ts";
import { OutputBuffer } from "../sandbox/output-buffer.ts";
import { buildInputs } from "./container-source.ts";
import { loadHostImages } from "./host-images.ts";
import { likelyFix } from "./likely-cause.ts";
import type { Run } from "./run.ts";

const pullHint =
  "Check the image's name. A task has no registry credentials, so pull a private image on the host first: it is then loaded from there.";

const withheldHint = "A remote client's task gets none of the host's images, and one made with --ref needs --grant.";

/**
 * Validates the composition, fetches the images that the engine lacks, and builds those whose inputs changed. `compare`
 * says which inputs count. Without it, nothing is built, but what the builds start from is fetched.
 */
export async function prepareImages(run: Run, compare?: keyof BuildInputs): Promise<void> {
  const { agent, profile, operation } = run;
  if (!profile.compose) return;
  const { signal } = operation;
  const inputs = buildInputs(profile, run.source);
  const look = () => agent.call("outdatedImages", { inputs, compare: compare ?? "whole" }, { signal });
  let { pull, build } = await operation.step("compose:validate", "Checking the Compose files", look);
  if (pull.length + build.length === 0) return;

  const { images, withoutHostImages } = profile.compose;
  const lacking = async () => {
    const { missing } = await agent.call("missingImages", { images }, { signal });
    return images.filter((image) => missing.includes(image));
  };
  const wanted = await lacking();
  if (wanted.length > 0 && !withoutHostImages) {
    await loadHostImages(run, wanted);
    ({ pull, build } = await look());
  }
  const refused = pull.find(({ allowed }) => !allowed);
  if (refused) {
    const message = `No such image: ${refused.image}, and ${refused.service} has pull_policy: never.`;
    const hint = "Build or pull it on the host, in the engine that DOCKER_HOST named when the daemon started.";
    throw new BaseforkError("image_unavailable", message, { hint: withoutHostImages ? withheldHint : hint });
  }
  await makeImages(run, { action: "pull", services: pull.map(({ service }) => service), inputs });
  if (compare) return makeImages(run, { action: "build", services: build, inputs });
  // BuildKit would ask the registry again at each fork's build. One that can't be pulled is left for the build to report.
  for (const image of await lacking()) {
    const command = ["docker", "pull", "--quiet", "--", image];
    await runCommand(agent, { command, user: "root", timeoutMs: timeoutOf(run) }, 1000, { signal });
  }
}

/** Has these services' images built again at their next start, for edits that only the sandbox knows of. */
export async function forgetBuilds(agent: AgentClient, services: readonly Service[]): Promise<void> {
  const built = services.filter(({ compose }) => compose?.builtFrom.length).map(({ name }) => name);
  if (built.length > 0) await agent.call("forgetBuilds", { services: built });
}

const timeoutOf = ({ limits }: Run) => Math.min(limits.stepMs, longestTimeoutMs);

async function makeImages(run: Run, request: Requests["makeImages"]): Promise<void> {
  const { agent, operation, limits } = run;
  if (request.services.length === 0) return;
  const isBuild = request.action === "build";
  const title = `${isBuild ? "Building" : "Pulling"} the image of ${listNames(request.services)}`;
  await operation.step(`compose:${request.action}`, title, async (show) => {
    const tail = new OutputBuffer({ head: 0, tail: limits.logTailCharacters });
    const decoder = new StringDecoder();
    const onFrame = ({ payload }: { payload: Buffer }) => {
      tail.push(payload);
      show(decoder.write(payload));
    };
    const timeoutMs = timeoutOf(run);
    const options = { onFrame, signal: operation.signal, deadlineMs: timeoutMs + 60_000 };
    const { exitCode, timedOut } = await agent.call("makeImages", { ...request, timeoutMs, log: setupLog }, options);
    if (exitCode === 0) return;
    const outcome = timedOut ? `was killed after ${formatDuration(timeoutMs)}` : "failed";
    const fetchHint = run.profile.compose?.withoutHostImages ? `Check the image's name. ${withheldHint}` : pullHint;
    const output = tail.finish().text;
    const hint = isBuild
      ? "Fix what it reports, then run the command again."
      : `${likelyFix(output) ?? ""} ${fetchHint}`.trim();
    throw new BaseforkError(
      isBuild ? "build_failed" : "image_unavailable",
      withOutput(`${title} ${outcome}.`, output),
      { hint: timedOut ? "If it only needs longer, raise `step` under [limits] in config.toml." : hint },
    );
  });
}
