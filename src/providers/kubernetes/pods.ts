import { setTimeout as sleep } from "node:timers/promises";
import type { CoreV1Event, V1Pod, V1ResourceRequirements } from "@kubernetes/client-node";
import { withDeadline } from "../../protocol/deadline.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { Claims } from "./claims.ts";
import { type Cluster, patching } from "./cluster.ts";
import { labels, mainContainer, nameOf } from "./names.ts";
import type { Launch } from "./pod-spec.ts";
import { isAlive, limitsOf, mainStatus, newPatience, obstacleOf } from "./pod-status.ts";
import type { Settings } from "./settings.ts";

/** A new node may have to be made, and a large image pulled. */
const startMs = 15 * 60_000;
const removeMs = 120_000;
const resizeMs = 60_000;
const never = new AbortController().signal;

/** A home's Pods, by their sandboxes' ids. */
export class Pods {
  readonly #cluster: Cluster;
  readonly #claims: Claims;
  readonly #homeId: string;
  readonly #settings: Settings;

  constructor(cluster: Cluster, claims: Claims, homeId: string, settings: Settings) {
    this.#cluster = cluster;
    this.#claims = claims;
    this.#homeId = homeId;
    this.#settings = settings;
  }

  #address = (id: string) => ({ namespace: this.#cluster.namespace, name: nameOf(this.#homeId, id) });

  read(id: string): Promise<V1Pod | undefined> {
    return this.#cluster.find(this.#cluster.core.readNamespacedPod(this.#address(id)));
  }

  /** With `label`, only those that have it, such as `name=value`. */
  async list(label?: string): Promise<Map<string, V1Pod>> {
    const { core, namespace } = this.#cluster;
    const labelSelector = [`${labels.home}=${this.#homeId}`, label ?? labels.sandbox].join();
    const { items } = await this.#cluster.ask(core.listNamespacedPod({ namespace, labelSelector }));
    return new Map(items.map((pod) => [pod.metadata?.labels?.[labels.sandbox] ?? "", pod]));
  }

  /** The first state of the Pod that passes `test`, or false if `signal` aborts before that. */
  async until(id: string, signal: AbortSignal, test: (pod: V1Pod | undefined) => unknown) {
    try {
      for await (const pod of this.#cluster.follow(nameOf(this.#homeId, id), signal)) if (test(pod)) return pod;
    } catch (error) {
      if (!signal.aborted) throw this.#cluster.explain(error);
    }
    return false;
  }

  /** Puts this Pod in place of any that the sandbox has, and returns once it has started. A failure leaves no Pod. */
  async run(id: string, { pod, files }: Launch, signal = never): Promise<V1Pod> {
    const { core, namespace } = this.#cluster;
    await this.remove(id);
    const over = new AbortController();
    try {
      if (files) await this.#cluster.ask(core.createNamespacedConfigMap({ namespace, body: files }));
      await this.#cluster.ask(core.createNamespacedPod({ namespace, body: pod }));
      const waiting = withDeadline(AbortSignal.any([signal, over.signal]), startMs);
      const started = await Promise.race([this.#started(id, pod, waiting), this.#unprovisioned(id, waiting)]);
      signal.throwIfAborted();
      if (started) return started;
      const last = (await this.#events(id)).findLast(({ type }) => type === "Warning")?.message ?? "no cause was given";
      throw new BaseforkError("provider_refused", `The Pod did not start in ${startMs / 60_000} minutes: ${last}`, {
        hint: `\`kubectl get events --namespace ${namespace}\` has its history.`,
      });
    } catch (error) {
      await this.remove(id).catch(() => {});
      throw error;
    } finally {
      over.abort();
    }
  }

  #started(id: string, { metadata }: V1Pod, signal: AbortSignal) {
    const goal = metadata?.labels?.[labels.role] === "probe" ? "terminated" : "running";
    const givesUp = newPatience();
    return this.until(id, signal, (pod) => {
      const obstacle = obstacleOf(pod, givesUp, { waitForNodes: this.#settings.wait_for_nodes });
      if (obstacle) throw obstacle;
      return mainStatus(pod)?.state?.[goal];
    });
  }

  /** Only events tell that a claim can get no volume. Returns false once `signal` aborts. */
  async #unprovisioned(id: string, signal: AbortSignal): Promise<false> {
    const givesUp = newPatience();
    while (await sleep(1_000, true, { signal }).catch(() => false)) {
      const claim = await this.#claims.read(id);
      if (claim?.status?.phase !== "Pending") await sleep(startMs, true, { signal }).catch(() => {});
      if (signal.aborted) break;
      const failure = (await this.#events(id)).findLast(
        ({ involvedObject, reason = "" }) =>
          involvedObject.uid === claim?.metadata?.uid && ["ProvisioningFailed", "FailedBinding"].includes(reason),
      );
      if (!failure || !givesUp("claim", failure.message)) continue;
      throw new BaseforkError("provider_refused", `The sandbox's claim gets no volume: ${failure.message}`, {
        hint: "Set `storage_class` under [kubernetes] in config.toml to one that `kubectl get storageclass` lists.",
      });
    }
    return false;
  }

  async #events(id: string): Promise<CoreV1Event[]> {
    const { namespace, name } = this.#address(id);
    const fieldSelector = `involvedObject.name=${name}`;
    return (await this.#cluster.ask(this.#cluster.core.listNamespacedEvent({ namespace, fieldSelector }))).items;
  }

  /** Returns once the node has ended its processes and let the Pod go. */
  async remove(id: string): Promise<void> {
    const { core } = this.#cluster;
    const address = this.#address(id);
    const [pod] = await Promise.all([
      this.#cluster.find(core.deleteNamespacedPod(address)),
      this.#cluster.find(core.deleteNamespacedConfigMap(address)),
    ]);
    if (!pod || (await this.until(id, withDeadline(never, removeMs), (now) => !now)) !== false) return;
    throw new BaseforkError(
      "provider_unavailable",
      `The node ${pod.spec?.nodeName} has not ended the Pod ${address.name}.`,
      {
        hint: "If that node is gone for good, delete it from the cluster. The sandbox's files are on its claim.",
      },
    );
  }

  /** Changes a running Pod's requests and limits in place. */
  async resize(id: string, resources: V1ResourceRequirements): Promise<void> {
    const body = { spec: { containers: [{ name: mainContainer, resources }] } };
    const request = { ...this.#address(id), body };
    const resized = await this.#cluster.find(
      this.#cluster.core.patchNamespacedPodResize(request, patching("StrategicMergePatch")),
    );
    let said = resized ? "the node did not answer" : "this cluster can't resize a Pod";
    const wanted = JSON.stringify(limitsOf(resized));
    const holds = (pod: V1Pod | undefined) =>
      !isAlive(pod) || JSON.stringify(mainStatus(pod)?.resources?.limits) === wanted;
    const isSettled = (pod: V1Pod | undefined) => {
      const refusal = pod?.status?.conditions?.find(({ type, message }) => type.startsWith("PodResize") && message);
      said = refusal?.message ?? said;
      return refusal || holds(pod);
    };
    const settled = resized && (await this.until(id, withDeadline(never, resizeMs), isSettled));
    if (resized && settled !== false && holds(settled)) return;
    throw new BaseforkError("unsupported", `The running sandbox can't have these [resources]: ${said}.`, {
      hint: "Stop the task and run `basefork up` again, which gives it a new Pod with its files.",
    });
  }
}
