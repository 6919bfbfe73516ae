import type Docker from "dockerode";
import type { Holding, Meter } from "../contract.ts";
import type { Checkpoints } from "./checkpoints.ts";
import { except } from "./client.ts";
import { type Engine, labels } from "./engine.ts";
import { findRunning } from "./runs.ts";

export async function readMeter(engine: Engine, id: string): Promise<Meter | undefined> {
  const read = (name: string) =>
    engine
      .call("read counters", (api) => api.getContainer(name).stats({ stream: false, "one-shot": true }))
      .catch(except(404, 409));
  const [own, gateway] = await Promise.all([read(engine.nameOf(id)), read(engine.nameOf(id, "gateway"))]);
  // Asked last, so that the counters are not those of a later run. Those of a container that is ending are all zero.
  if (!own?.cpu_stats.cpu_usage.total_usage || !(await findRunning(engine, id))) return undefined;
  const { usage = 0, stats = {} } = own.memory_stats as { usage?: number; stats?: Record<string, number> };
  // Cgroup v1's names, then v2's.
  const cache =
    (stats.total_inactive_file ?? stats.inactive_file ?? 0) + (stats.total_active_file ?? stats.active_file ?? 0);
  return {
    cpuSeconds: own.cpu_stats.cpu_usage.total_usage / 1e9,
    memoryBytes: Math.max(0, usage - cache),
    egressBytes: gateway?.networks?.eth0?.tx_bytes ?? 0,
    sleepsWithHost: engine.client.endpoint.address.startsWith("unix://"),
  };
}

/** Each container's layer, each image's own layer, the pulled images under them, and the volumes. */
export async function readHoldings(engine: Engine, checkpoints: Checkpoints): Promise<Holding[]> {
  const [containers, images, volumes] = await Promise.all([
    engine.containers({ size: true }),
    checkpoints.images(),
    volumeSizes(engine),
  ]);
  const sandboxes = containers.filter(({ name, id }) => name === engine.nameOf(id));
  const own = new Map(images.map(({ Id, Size, Labels }) => [Id, { Size, parent: Labels[labels.parent] }]));
  const holders = new Map<string, string[]>();
  const hold = (image: string | undefined, holder: string) => {
    for (let at = image; at; at = own.get(at)?.parent) {
      if (!holders.get(at)?.push(holder)) holders.set(at, [holder]);
    }
  };
  for (const { ImageID, id } of sandboxes) hold(ImageID, id);
  for (const { Id, checkpoints } of images) for (const id of checkpoints) hold(Id, id);

  const pulled = new Map<string, number>();
  for (const id of holders.keys()) if (!own.has(id)) pulled.set(id, (await engine.client.image(id))?.Size ?? 0);
  const sizeOf = (id = "") => own.get(id)?.Size ?? pulled.get(id) ?? 0;
  return [
    ...sandboxes.map((found) => ({ bytes: (found as { SizeRw?: number }).SizeRw ?? 0, holders: [found.id] })),
    ...[...own].map(([id, { Size, parent }]) => ({
      bytes: Math.max(0, Size - sizeOf(parent)),
      holders: holders.get(id) ?? [],
    })),
    ...[...pulled.values()].map((bytes) => ({ bytes, holders: [] })),
    ...volumes,
  ];
}

export async function volumeSizes(engine: Engine): Promise<Holding[]> {
  // dockerode's `df` passes no query, and so has the engine measure every image and container too.
  const request = { path: "/system/df?", method: "GET", options: { type: "volume" }, statusCodes: { 200: true } };
  const read = (api: Docker) =>
    new Promise<unknown>((resolve, reject) =>
      api.modem.dial(request, (error, data) => (error ? reject(error) : resolve(data))),
    );
  const { Volumes } = (await engine.call("measure its volumes", read, { deadlineMs: 600_000 })) as {
    Volumes: Docker.VolumeInspectInfo[] | null;
  };
  return (Volumes ?? [])
    .filter(({ Labels }) => Labels?.[labels.home] === engine.host.homeId)
    .map(({ Name, Labels, UsageData }) => ({
      bytes: Math.max(0, UsageData?.Size ?? 0),
      holders: Name === engine.shareVolume ? [] : [Labels[labels.id] ?? ""],
    }));
}
