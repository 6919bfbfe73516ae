import type { V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { BaseforkError } from "../../protocol/errors.ts";
import { raiseLimitHint } from "../../protocol/resources.ts";
import { labels, mainContainer } from "./names.ts";

/** An admission webhook may add containers of its own, in any place. */
const isMain = ({ name }: { name: string }) => name === mainContainer;

export const mainStatus = (pod: V1Pod | undefined): V1ContainerStatus | undefined =>
  pod?.status?.containerStatuses?.find(isMain);

export const limitsOf = (pod: V1Pod | undefined) => pod?.spec?.containers.find(isMain)?.resources?.limits;

const hasEnded = (pod: V1Pod) =>
  Boolean(pod.metadata?.deletionTimestamp || pod.status?.phase === "Failed" || mainStatus(pod)?.state?.terminated);

/** Whether this is a sandbox that runs, or is about to. */
export const isAlive = (pod: V1Pod | undefined): pod is V1Pod =>
  pod?.metadata?.labels?.[labels.role] === "sandbox" && !hasEnded(pod);

export const isRunning = (pod: V1Pod | undefined) => isAlive(pod) && mainStatus(pod)?.state?.running !== undefined;

const outOfMemory = (pod: V1Pod | undefined) =>
  new BaseforkError("resource_limit", `The sandbox was killed at its memory limit of ${limitsOf(pod)?.memory}.`, {
    hint: raiseLimitHint("memory"),
  });

/** Why a sandbox with this Pod, or with none, isn't running. */
export function notRunning(pod: V1Pod | undefined): BaseforkError {
  const ended = mainStatus(pod)?.state?.terminated;
  if (ended?.reason === "OOMKilled" && !pod?.metadata?.deletionTimestamp) return outOfMemory(pod);
  const disruption = pod?.status?.conditions?.find(({ type }) => type === "DisruptionTarget")?.message;
  let reason = "it has no Pod, so it was stopped, or its Pod was deleted or evicted";
  if (disruption ?? pod?.status?.message) reason = disruption ?? `${pod?.status?.reason}: ${pod?.status?.message}`;
  else if (pod?.metadata?.deletionTimestamp) reason = "its Pod was deleted";
  else if (ended) reason = `its agent exited with ${ended.exitCode}`;
  return new BaseforkError("not_running", `The sandbox isn't running: ${reason}.`, {
    hint: "`basefork start` starts it, with its files.",
  });
}

/** A cluster tries a failed pull or volume again by itself: a pull after 10, 30 and 70 s. */
const retriesMs = 60_000;

/** For one start. The result tells whether to give up on a pull or a volume, given what the cluster now says of it. */
export function newPatience(now = () => performance.now()) {
  const firstSeen = new Map<string, number>();
  return (subject: string, said = ""): boolean => {
    // The kubelet spaces out its pulls, for however long many Pods take.
    if (/pull QPS/.test(said)) return false;
    if (
      /not found|manifest unknown|unauthorized|authorization failed|denied|forbidden|no match|no storage class/i.test(
        said,
      )
    )
      return true;
    const since = firstSeen.get(subject) ?? now();
    firstSeen.set(subject, since);
    return now() - since >= retriesMs;
  };
}

export type Patience = ReturnType<typeof newPatience>;

/** What keeps a new Pod from starting, if its status already tells. */
export function obstacleOf(
  pod: V1Pod | undefined,
  givesUp: Patience,
  { waitForNodes = false } = {},
): BaseforkError | undefined {
  const refused = (message: string, hint: string) => new BaseforkError("provider_refused", message, { hint });
  if (!pod || pod.metadata?.deletionTimestamp) {
    return refused("The sandbox's Pod was deleted while it started.", "Run the command again.");
  }
  const {
    conditions = [],
    initContainerStatuses = [],
    containerStatuses = [],
    phase,
    reason,
    message,
  } = pod.status ?? {};
  const unplaced = conditions.find((it) => it.type === "PodScheduled" && it.reason === "Unschedulable")?.message;
  // A volume takes a moment to be made, and the scheduler to hear of it. If it can't be, the claim's events say so.
  if (unplaced && !waitForNodes && !/persistentvolumeclaim/i.test(unplaced)) {
    return refused(
      `No node can take the sandbox's Pod: ${unplaced}`,
      "Stop other tasks, or lower [resources]. If the cluster adds nodes by itself, set `wait_for_nodes` under [kubernetes].",
    );
  }
  const inspect = `\`kubectl describe node ${pod.spec?.nodeName}\` may say more.`;
  for (const { name, image, state: { waiting, terminated } = {} } of [...initContainerStatuses, ...containerStatuses]) {
    const why = waiting?.reason ?? "";
    if (/ImageNeverPull|InvalidImageName/.test(why) || (/ImagePull/.test(why) && givesUp(image, waiting?.message))) {
      return new BaseforkError("image_unavailable", `The node can't pull ${image}: ${waiting?.message}`, {
        hint: "Check the image's name, and that `pull_secrets` under [kubernetes] names a secret for its registry.",
      });
    }
    if (why.endsWith("Error")) return refused(`The node can't make the container: ${waiting?.message}`, inspect);
    if (terminated?.reason === "OOMKilled") return outOfMemory(pod);
    if (terminated?.exitCode) {
      const said = terminated.message?.trim() || `it exited with ${terminated.exitCode}`;
      if (/No space left|quota exceeded/i.test(said)) return claimFull(said);
      return new BaseforkError("sandbox_failed", `The container "${name}" of the sandbox's Pod failed: ${said}`, {
        hint: "The image needs /bin/sh, the agent's image glibc, GNU tar and gzip, and the volume must let root own files.",
      });
    }
  }
  return phase === "Failed" ? refused(`The node gave up the sandbox's Pod: ${reason}: ${message}`, inspect) : undefined;
}

export const claimFull = (said: string) =>
  new BaseforkError("disk_full", `The sandbox's claim is full: ${said}`, {
    hint: "Delete files in the task, or raise `claim_size` under [kubernetes] in config.toml for new ones.",
  });
