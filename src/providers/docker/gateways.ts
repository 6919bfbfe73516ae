import { randomUUID } from "node:crypto";
import { networkInterfaces } from "node:os";
import { createInterface } from "node:readline";
import type Docker from "dockerode";
import { z } from "zod";
import { type Egress, policyOf } from "../../network/policy.ts";
import type { Refusal } from "../../network/refusals.ts";
import { gatewayTrust, type HostProxy } from "../../network/settings.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { injected } from "../../protocol/layout.ts";
import { gatewayRange, localAddresses } from "../guest/egress/addresses.ts";
import { latest, RefusalLog } from "../guest/egress/refusal-log.ts";
import { readRecord, writeRecord } from "../guest/state-files.ts";
import { confined, type Engine, plainContainer } from "./engine.ts";
import { guide, launcher } from "./gateway/launcher.ts";
import type { Order, Receipt } from "./gateway/orders.ts";
import { gatewayBundle, type Shared } from "./share.ts";

const addressesHoldMs = 10 * 60_000;

const receipt = z.object({
  id: z.string(),
  error: z.string().optional(),
  refusals: z.array(z.object({ at: z.number(), text: z.string() })).optional(),
}) satisfies z.ZodType<Receipt>;

/** Each running sandbox's only link leads to a gateway: a container of its own, which lasts from start to stop. */
export class Gateways {
  readonly #engine: Engine;
  #surveying: Promise<void> | undefined;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** For a sandbox that has none, and whose container has begun a new run when `begun` settles. */
  async start(id: string, shared: Shared, begun: Promise<unknown>, egress: Egress, gated: boolean): Promise<void> {
    const engine = this.#engine;
    const [container] = await Promise.all([this.#create(id, shared), this.#survey(shared)]);
    const HostConfig = {
      NetworkMode: `container:${engine.nameOf(id)}`,
      PidMode: `container:${container.id}`,
      UsernsMode: "host",
      // Before version 26, an engine takes ::1 from a container that has no IPv6 network.
      ...(this.#surveyed()?.hasIpv6 && { Sysctls: { "net.ipv6.conf.lo.disable_ipv6": "0" } }),
    };
    await engine.withHelper({ Image: shared.runtime, Entrypoint: guide, HostConfig }, (helper) =>
      this.#order(container.id, { enforce: this.#enforcing(egress, !gated) }, async () => {
        await Promise.all([engine.call("start a gateway", () => container.start()), begun]);
        await engine.call("link a sandbox to its gateway", (api) => api.getContainer(helper).start());
      }),
    );
  }

  /** False if the gateway doesn't run. */
  async set(id: string, egress: Egress): Promise<boolean> {
    const running = await this.running(id);
    if (running) await this.#order(running, { enforce: this.#enforcing(egress, true) });
    return running !== undefined;
  }

  async refusals(id: string): Promise<Refusal[]> {
    return latest([...(await this.#refusedNow(id)), ...this.#log(id).read()]);
  }

  /** Saves what only the gateway knows of. Neither a broken gateway nor a full disk may keep a sandbox from stopping. */
  async keepRefusals(id: string): Promise<void> {
    await this.#refusedNow(id)
      .then((refusals) => this.#log(id).add(refusals))
      .catch(() => {});
  }

  remove(id: string): Promise<void> {
    return this.#engine.remove(this.#engine.nameOf(id, "gateway"));
  }

  /** The id of the sandbox's gateway, if it runs. */
  async running(id: string): Promise<string | undefined> {
    const found = await this.#engine.inspect(this.#engine.nameOf(id, "gateway"));
    return found?.State.Running ? found.Id : undefined;
  }

  #log(id: string): RefusalLog {
    return new RefusalLog(this.#engine.path("sandboxes", id));
  }

  async #refusedNow(id: string): Promise<Refusal[]> {
    const running = await this.running(id);
    if (!running) return [];
    try {
      return (await this.#order(running, {})).refusals ?? [];
    } catch (error) {
      if (await this.running(id)) throw error;
      return [];
    }
  }

  async #create(id: string, { runtime, mount, env }: Shared): Promise<Docker.Container> {
    const engine = this.#engine;
    const { architecture, MemoryLimit, PidsLimit } = await engine.facts();
    const program = ["node", "--max-old-space-size=128", `${injected.folder}/${gatewayBundle}`];
    return engine.call("make a gateway", (api) =>
      api.createContainer({
        ...plainContainer,
        name: engine.nameOf(id, "gateway"),
        Image: runtime,
        Labels: engine.labelsFor(id),
        Entrypoint: launcher(architecture, program),
        Env: [gatewayTrust(engine.host.network, env.NODE_EXTRA_CA_CERTS)],
        OpenStdin: true,
        HostConfig: {
          ...confined,
          CapAdd: ["NET_ADMIN", "SYS_ADMIN"],
          NetworkMode: "bridge",
          // An engine that remaps users would give it no power over another container's network.
          UsernsMode: "host",
          Sysctls: { "net.ipv4.ip_forward": "1" },
          Mounts: [mount],
          Tmpfs: { "/run": "size=32m" },
          LogConfig: { Type: "none", Config: {} },
          ...(MemoryLimit && { Memory: 2 ** 29 }),
          ...(PidsLimit && { PidsLimit: 64 }),
        },
      }),
    );
  }

  /** Learns the addresses of the engine's host, which on a server may be public. Docker Desktop's VM has none such. */
  async #survey({ runtime }: Shared): Promise<void> {
    const engine = this.#engine;
    if ((await engine.facts()).OperatingSystem === "Docker Desktop") return;
    if (Date.now() - (this.#surveyed()?.at ?? 0) < addressesHoldMs) return;
    const HostConfig = { NetworkMode: "host", UsernsMode: "host" };
    const Entrypoint = ["/bin/sh", "-c", "cat /proc/net/fib_trie && ls /proc/sys/net"];
    this.#surveying ??= engine
      .withHelper({ Image: runtime, Entrypoint, HostConfig }, async (id) => {
        const found = await engine.run("list its host's addresses", id);
        writeRecord(engine.path("addresses.json"), {
          at: Date.now(),
          own: localAddresses(found),
          hasIpv6: /^ipv6$/m.test(found),
        });
      })
      .finally(() => {
        this.#surveying = undefined;
      });
    await this.#surveying;
  }

  #surveyed(): { at: number; own: string[]; hasIpv6: boolean } | undefined {
    return readRecord(this.#engine.path("addresses.json"));
  }

  #enforcing(egress: Egress, open: boolean): Order["enforce"] {
    const { opened, proxy } = this.#engine.host.network;
    const interfaces = Object.values(networkInterfaces()).flat();
    const ofDaemon = interfaces.flatMap((it) => (it?.family === "IPv4" ? `${it.address}/32` : []));
    const own = [...new Set([...(this.#surveyed()?.own ?? []), ...ofDaemon])].sort();
    return {
      policy: policyOf(egress, { opened, own, reserved: [gatewayRange] }),
      proxy: proxy && fromEngine(proxy),
      open,
    };
  }

  /** `begin` runs once the gateway's words can be heard. */
  async #order(container: string, wanted: Omit<Order, "id">, begin?: () => Promise<unknown>): Promise<Receipt> {
    const id = randomUUID();
    const stream = await this.#engine.attach(container, { stdin: true });
    const ask = async (): Promise<Receipt> => {
      await begin?.();
      stream.write(`\n${JSON.stringify({ id, ...wanted })}\n`);
      for await (const line of createInterface({ input: stream })) {
        if (line.startsWith(`{"id":"${id}"`)) return receipt.parse(JSON.parse(line));
      }
      return { id, error: stream.complaint.trim() || "it ended" };
    };
    const answer = await this.#engine
      .call("reach a gateway", ask, { deadlineMs: 60_000 })
      .finally(() => stream.destroy());
    if (answer.error === undefined) return answer;
    throw new BaseforkError("isolation_unavailable", `The sandbox's gateway failed: ${answer.error}`, {
      hint: "The engine's kernel needs veth and nftables with NAT, and `agent` under [images] needs Perl and Node.",
    });
  }
}

/** In a container, the daemon's loopback has this name, on an engine that offers one. */
function fromEngine(proxy: HostProxy): HostProxy {
  const moved = (text: string | undefined) => {
    const url = text ? new URL(text) : undefined;
    if (url && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) url.hostname = "host.docker.internal";
    return url?.href;
  };
  return { ...proxy, http: moved(proxy.http), https: moved(proxy.https) };
}
