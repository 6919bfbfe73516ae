import { statSync } from "node:fs";
import { droppedLimits } from "../../protocol/compose.ts";
import { contentHash } from "../../protocol/manifest.ts";
import type { ImageRecord } from "../engine/api.ts";

/** The files that take the place of secrets and configs, by their names. */
export type SecretFiles = Record<"secrets" | "configs", Record<string, string>>;

/** What `docker compose config` prints, as far as it is read here. It may hold secrets. */
export interface Model {
  name: string;
  services?: Record<string, ServiceModel>;
  networks?: Record<string, { external?: boolean }>;
  volumes?: Record<string, { external?: boolean }>;
  secrets?: Record<string, { environment?: string; content?: string }>;
  configs?: Model["secrets"];
}

interface ServiceModel {
  image?: string;
  build?: object;
  pull_policy?: string;
  init?: boolean;
  network_mode?: string;
  working_dir?: string;
  scale?: number;
  deploy?: { replicas?: number };
  extra_hosts?: string[];
  tmpfs?: string[];
  volumes_from?: string[];
  secrets?: { source: string; uid?: string; gid?: string; mode?: string | number }[];
  configs?: ServiceModel["secrets"];
  env_file?: { path: string }[];
  ports?: { host_ip?: string }[];
  volumes?: { type: string; source?: string; target: string }[];
}

/** Stands in for an anonymous volume, which would be lost with its container's record. */
export interface NamedVolume {
  name: string;
  target: string;
  /** Whether it only shows the image's files through a bind mount, as `node_modules` often does. */
  mirrorsImage: boolean;
}

/** Folders that an install or a build fills. Any other volume may hold data, and is never replaced. */
const installedFolder = /\/(node_modules|vendor|\.?venv|\.bundle|deps|_?build|dist|target|bin|obj|\.next|\.nuxt)$/;

export function namedVolumes(name: string, service: ServiceModel, image: ImageRecord | undefined): NamedVolume[] {
  if ((service.scale ?? service.deploy?.replicas ?? 1) > 1 || service.volumes_from) return [];
  const mounts = service.volumes ?? [];
  const tidy = (path: string) => path.replace(/(?<=.)\/+$|:.*/g, "");
  const taken = [...mounts.map(({ target }) => target), ...(service.tmpfs ?? [])].map(tidy);
  const anonymous = mounts.filter(({ type, source }) => type === "volume" && !source).map(({ target }) => target);
  const declared = Object.keys(image?.Config?.Volumes ?? {}).filter((target) => !taken.includes(tidy(target)));
  return [...anonymous, ...declared].map((target) => {
    const isInside = mounts.some((mount) => mount.type === "bind" && target.startsWith(`${tidy(mount.target)}/`));
    const mirrorsImage = isInside && anonymous.includes(target) && installedFolder.test(tidy(target));
    const digest = contentHash().update(mirrorsImage ? `${target} ${image?.Id}` : tidy(target));
    return { name: `basefork-${name}-${digest.digest("hex").slice(0, 12)}`, target, mirrorsImage };
  });
}

/**
 * As a container's first process, PostgreSQL adopts what a killed command leaves, takes its end for a crash of its own, and
 * drops every connection. So it gets an init, unless the image has one.
 */
const startsPostgres = (image: ImageRecord | undefined) =>
  image?.Config?.Env?.some((variable) => variable.startsWith("PGDATA=")) && image.Config.Entrypoint?.[0] !== "/init";

interface Additions {
  /** An `env_file` that names the task's variables, and so passes their values on without holding them. */
  placeholder: string;
  env: Record<string, Record<string, string>>;
  secretFiles: SecretFiles;
  services: ReadonlyMap<string, { image: ImageRecord | undefined; volumes: NamedVolume[] }>;
}

/** The text of `compose.sandbox.yaml`. Every key and value is written as JSON, so none can be read as YAML's syntax. */
export function overrideText(model: Model, { placeholder, env, services, secretFiles }: Additions): string {
  const lines: string[] = [];
  const set = (depth: number, key: string, value = "") =>
    lines.push(`${"  ".repeat(depth)}${JSON.stringify(key)}: ${value}`.trimEnd());
  // Compose has doubled each `$` in the model already.
  const literal = (value: unknown) => JSON.stringify(value).replaceAll("$", "$$$$");

  set(0, "services", Object.keys(model.services ?? {}).length > 0 ? "" : "{}");
  for (const [name, service] of Object.entries(model.services ?? {})) {
    set(1, name);
    const isMissing = (path: string) => !statSync(path.replaceAll("$$", "$"), { throwIfNoEntry: false })?.isFile();
    const files = [{ path: placeholder }, ...(service.env_file ?? [])].map((file, index) =>
      // Compose drops a path that is listed twice.
      isMissing(file.path) ? { path: `${placeholder}.${index}` } : file,
    );
    set(2, "env_file", `!override ${JSON.stringify(files)}`);
    set(2, "environment", literal(env[name] ?? {}));
    // The engine keeps its logs in memory, and the agent copies them, masked, to the task's own.
    set(2, "logging", `!override ${literal({ driver: "json-file", options: { "max-size": "2m", "max-file": "2" } })}`);
    set(2, "privileged", "false");
    for (const [key, inner] of droppedLimits) {
      if (!Object.hasOwn(service, key)) continue;
      set(2, key, inner ? `{${JSON.stringify(inner)}: !reset null}` : "!reset null");
    }
    if (!service.network_mode && !service.extra_hosts?.some((host) => host.startsWith("host.docker.internal"))) {
      set(2, "extra_hosts", literal(["host.docker.internal:host-gateway"]));
    }
    if (service.ports?.some(({ host_ip }) => host_ip)) {
      // The sandbox has none of the host's addresses, and nobody else on its network.
      set(2, "ports", `!override ${JSON.stringify(service.ports.map(({ host_ip: _, ...port }) => port))}`);
    }
    const { image, volumes: named = [] } = services.get(name) ?? {};
    if (service.init === undefined && startsPostgres(image)) set(2, "init", "true");
    set(2, "volumes", JSON.stringify(named.map(({ name, target }) => ({ type: "volume", source: name, target }))));
  }

  // A task's engine starts empty, so Compose has to make what the user would have made by hand.
  const madeHere = (resources: Model["networks"] = {}) =>
    Object.keys(resources).flatMap((name) => (resources[name]?.external ? [[name, { external: false }]] : []));
  const ours = [...services.values()]
    .flatMap(({ volumes }) => volumes)
    .map(({ name }) => [name, { name, external: true }]);
  set(0, "networks", JSON.stringify(Object.fromEntries(madeHere(model.networks))));
  set(0, "volumes", JSON.stringify(Object.fromEntries([...madeHere(model.volumes), ...ours])));
  for (const [kind, files] of Object.entries(secretFiles)) {
    if (Object.keys(files).length > 0) set(0, kind);
    for (const [name, file] of Object.entries(files)) set(1, name, `!override ${literal({ file })}`);
  }
  return `${lines.join("\n")}\n`;
}
