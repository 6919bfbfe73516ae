import { createHash, randomUUID } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import type Docker from "dockerode";
import { injected } from "../../protocol/layout.ts";
import { takingTurns } from "../../protocol/turns.ts";
import type { CreateOptions } from "../contract.ts";
import { copyRuntime, runtimeImage } from "../guest/agent.ts";
import { type HostFiles, hostFiles } from "../guest/host-files.ts";
import { readRecord, writeRecord } from "../guest/state-files.ts";
import { except } from "./client.ts";
import { type Engine, labels } from "./engine.ts";

export const gatewayBundle = "gateway.cjs";

/** Each file takes its place in one step, since sandboxes may be running the one before it. */
const install = `${copyRuntime}
mkdir -p /share/lib
for file in "$1"/lib/* "$1"/node /incoming/*; do
  case $file in "$1"/lib/*) place=/share/lib ;; *) place=/share ;; esac
  mv "$file" "$place/.new"
  mv -f "$place/.new" "$place/\${file##*/}"
done
rm -r "$1"
sync -f /share || :`;

/** What is ready in the engine. */
export interface Shared {
  /** The id of the image with the agent's Node. */
  runtime: string;
  mount: Docker.MountSettings;
  env: HostFiles["env"];
}

/** The volume that all of a home's containers read at `injected.folder`: the agent, its Node, and certificates. */
export class Share {
  readonly #engine: Engine;
  #files: (HostFiles & { digest: string }) | undefined;
  readonly #inTurn = takingTurns();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Fills the volume, unless it holds this version's files. */
  ensure(options: Pick<CreateOptions, "signal" | "onProgress"> = {}): Promise<Shared> {
    return this.#inTurn(() => this.#ensure(options));
  }

  /** False if a container uses the volume. One that is made just afterwards has it filled as it starts. */
  remove(): Promise<boolean> {
    const engine = this.#engine;
    return this.#inTurn(async () => {
      const remove = (api: Docker) =>
        api
          .getVolume(engine.shareVolume)
          .remove()
          .then(() => true);
      if (!(await engine.call("delete a volume", remove).catch(except(404, 409)))) return false;
      rmSync(engine.path("share.json"), { force: true });
      return true;
    });
  }

  async #ensure(options: Pick<CreateOptions, "signal" | "onProgress">): Promise<Shared> {
    const engine = this.#engine;
    const { architecture } = await engine.facts();
    if (!this.#files) {
      const { agentPath } = engine.host;
      const { files, env } = hostFiles(agentPath, architecture);
      files.set(gatewayBundle, readFileSync(join(dirname(agentPath), gatewayBundle)));
      const hash = createHash("sha256").update(install);
      for (const [name, content] of files) hash.update(`${name} ${content.length} `).update(content);
      this.#files = { files, env, digest: hash.digest("hex") };
    }
    const { files, env, digest } = this.#files;
    const Name = engine.shareVolume;
    const [image, found] = await Promise.all([
      engine.client.ensureImage(runtimeImage(engine.host), options),
      engine.call("inspect a volume", (api) => api.getVolume(Name).inspect()).catch(except(404)),
    ]);
    // The label tells a volume that was filled from an empty one of the same name.
    const birth = found ? found.Labels?.[labels.id] : `share-${randomUUID()}`;
    if (!found)
      await engine.call("make a volume", (api) => api.createVolume({ Name, Labels: engine.labelsFor(`${birth}`) }));
    const volume = { Type: "volume", Source: Name } as const;
    const state = [birth, image.Id, digest].join(" ");
    if (readRecord(engine.path("share.json")) !== state) {
      const helper = {
        Image: image.Id,
        Entrypoint: ["/bin/sh", "-c", install, "install", "/share/.staging"],
        HostConfig: { Mounts: [{ ...volume, Target: "/share" }] },
      };
      // One may still be writing there.
      await engine.removeLeftHelpers();
      await engine.withHelper(helper, async (id) => {
        const archive = await archiveOf(files);
        await engine.call("copy the agent", (api) => api.getContainer(id).putArchive(archive, { path: "/" }));
        await engine.run(`take Node from ${runtimeImage(engine.host)}`, id);
      });
      writeRecord(engine.path("share.json"), state);
    }
    return { runtime: image.Id, mount: { ...volume, Target: injected.folder, ReadOnly: true }, env };
  }
}

async function archiveOf(files: Map<string, Buffer>): Promise<Buffer> {
  const { Header } = await import("tar/header");
  const blocks = [...files].flatMap(([name, content]) => {
    const header = Buffer.alloc(512);
    const entry = { path: `incoming/${name}`, size: content.length, mode: 0o644, uid: 0, gid: 0, mtime: new Date() };
    new Header({ ...entry, type: "File" }).encode(header);
    return [header, content, Buffer.alloc(-content.length & 511)];
  });
  return Buffer.concat([...blocks, Buffer.alloc(1024)]);
}
