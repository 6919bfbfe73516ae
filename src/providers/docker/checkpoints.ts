import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { text } from "node:stream/consumers";
import type Docker from "dockerode";
import { BaseforkError } from "../../protocol/errors.ts";
import type { CreateOptions, Origin } from "../contract.ts";
import { except } from "./client.ts";
import { type Engine, labels } from "./engine.ts";

/** The engine mounts about 125. */
const mostLayers = 100;
const copyMs = 3_600_000;

/** What a sandbox's container is made from. */
export interface Root {
  image: string;
  /** The variables that the image would set, had it not been flattened. */
  env: string[];
}

export const notFound = (kind: string, id: string) =>
  new BaseforkError("not_found", `Docker has no ${kind} ${id}.`, {
    hint: "It may have been deleted, as `docker system prune --all` does. Make it again.",
  });

/**
 * Checkpoints are images, tagged with their ids. Each is made first and tagged afterwards, so one that the engine
 * finishes for a dead daemon is only garbage.
 */
export class Checkpoints {
  readonly #engine: Engine;
  /** How many calls have an untagged image in hand, by the id on its label. */
  readonly #busy = new Map<string, number>();
  readonly #flattening = new Map<string, Promise<string>>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  async #find(id: string): Promise<Docker.ImageInspectInfo | undefined> {
    await this.#engine.facts();
    return this.#engine.client.image(`${this.#engine.prefix}:${id}`);
  }

  async has(id: string): Promise<boolean> {
    return (await this.#find(id)) !== undefined;
  }

  /** This home's images, those that only others stand on too. */
  async images(): Promise<(Docker.ImageInfo & { checkpoints: string[] })[]> {
    const { prefix, ofHome, call } = this.#engine;
    const all = await call("list images", (api) => api.listImages({ all: true, filters: ofHome }));
    const idIn = (tag: string) => (tag.startsWith(`${prefix}:`) ? tag.slice(prefix.length + 1) : []);
    return all.map((image) => ({ ...image, checkpoints: image.RepoTags?.flatMap(idIn) ?? [] }));
  }

  /** The container must be paused or stopped. */
  save(container: Docker.ContainerInspectInfo, id: string): Promise<void> {
    const engine = this.#engine;
    mkdirSync(engine.path("checkpoints"), { recursive: true });
    writeFileSync(engine.path("checkpoints", id), "");
    return this.#holding(id, async () => {
      const request = {
        _query: { container: container.Id, pause: false },
        _body: { Labels: { ...engine.labelsFor(id), [labels.parent]: container.Image } },
      };
      const commit = (api: Docker) => api.getContainer(container.Id).commit(request);
      await this.#tag((await engine.call("save a checkpoint", commit, { deadlineMs: copyMs })).Id, id);
    });
  }

  /** Gives `use` the root for a new sandbox. */
  withRoot(
    sandboxId: string,
    origin: Origin,
    options: CreateOptions,
    use: (root: Root) => Promise<void>,
  ): Promise<void> {
    const checkpoint = "checkpoint" in origin ? origin.checkpoint : undefined;
    return this.#holding(checkpoint ?? sandboxId, async () => {
      const found =
        "checkpoint" in origin
          ? await this.#find(origin.checkpoint)
          : await this.#engine.client.ensureImage(origin.image.reference ?? "", options);
      if (!found) throw notFound("checkpoint", `${checkpoint}`);
      const earlier = Buffer.from(found.Config.Labels?.[labels.env] ?? "", "base64url").toString();
      const env: string[] = found.Config.Env?.length ? found.Config.Env : JSON.parse(earlier || "[]");
      // No commit saves a volume. In a flattened image, what was declared one is a folder like any other.
      const hasVolumes = Object.keys(found.Config.Volumes ?? {}).length > 0;
      if (!hasVolumes && (found.RootFS.Layers?.length ?? 0) < mostLayers) return use({ image: found.Id, env });

      options.onProgress?.("Flattening the image");
      const owner = checkpoint ?? sandboxId;
      const flat = this.#flattening.get(owner) ?? this.#flatten(found.Id, env, owner, options);
      this.#flattening.set(owner, flat);
      const image = await flat.finally(() => this.#flattening.delete(owner));
      if (checkpoint) await this.#tag(image, checkpoint);
      return use({ image, env });
    });
  }

  async delete(id: string): Promise<void> {
    const { prefix, call } = this.#engine;
    // Forced, the tag goes even though containers use the image, which then stays.
    const untag = (api: Docker) => api.getImage(`${prefix}:${id}`).remove({ force: true, noprune: true });
    await call("delete a checkpoint", untag, { deadlineMs: copyMs }).catch(except(404));
    rmSync(this.#engine.path("checkpoints", id), { force: true });
  }

  /** Deletes this home's images that no checkpoint or container needs. `used` are those of its containers. */
  async collect(used: string[]): Promise<void> {
    const { call, client } = this.#engine;
    const isUntagged = (tags: string[] | undefined) => (tags ?? []).every((tag) => tag === "<none>:<none>");
    for (let images = await this.images(), count = -1; count !== images.length; ) {
      count = images.length;
      const needed = new Set([...used, ...images.map((image) => image.Labels[labels.parent])]);
      for (const { Id, RepoTags, Labels } of images) {
        if (needed.has(Id) || !isUntagged(RepoTags) || this.#busy.has(Labels[labels.id] ?? "")) continue;
        // It may have got its tag since it was listed.
        if (!isUntagged((await client.image(Id))?.RepoTags)) continue;
        const remove = (api: Docker) => api.getImage(Id).remove({ noprune: true });
        if (await call("delete an image", remove, { deadlineMs: copyMs }).catch(except(404, 409))) {
          images = images.filter((image) => image.Id !== Id);
        }
      }
    }
  }

  #flatten(Image: string, env: string[], id: string, { signal }: CreateOptions): Promise<string> {
    const engine = this.#engine;
    const marks = { ...engine.labelsFor(id), [labels.env]: Buffer.from(JSON.stringify(env)).toString("base64url") };
    const changes = Object.entries(marks).map(([key, value]) => `LABEL ${key}=${value}`);
    return engine.withHelper({ Image, Entrypoint: ["never-started"] }, async (helper) => {
      const copy = async (api: Docker, abortSignal: AbortSignal) => {
        const files = await api.getContainer(helper).export({ abortSignal });
        const lines = (await text(await api.importImage(files, { changes, abortSignal }))).trim().split("\n");
        const { status, error } = JSON.parse(lines.at(-1) ?? "");
        if (error) throw Object.assign(new Error(error), { statusCode: 500 });
        return status as string;
      };
      return engine.call("flatten an image", copy, { signal, deadlineMs: copyMs });
    });
  }

  async #tag(image: string, tag: string): Promise<void> {
    await this.#engine.call("tag an image", (api) => api.getImage(image).tag({ repo: this.#engine.prefix, tag }));
  }

  async #holding(id: string, work: () => Promise<void>): Promise<void> {
    this.#busy.set(id, (this.#busy.get(id) ?? 0) + 1);
    try {
      await work();
    } finally {
      const others = (this.#busy.get(id) ?? 1) - 1;
      if (others > 0) this.#busy.set(id, others);
      else this.#busy.delete(id);
    }
  }
}
