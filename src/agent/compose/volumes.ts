import { ask, filters } from "../engine/api.ts";
import type { Stack } from "./stack.ts";

const mirrorLabel = "basefork.mirrors-image";

/** Makes the volumes that stand in for these services' anonymous ones, each with its image's files. */
export async function makeVolumes({ services }: Stack, names: string[]): Promise<void> {
  for (const { image, volumes } of names.flatMap((name) => services.get(name) ?? [])) {
    for (const { name, target, mirrorsImage } of volumes) {
      if (await ask("GET", `/volumes/${name}`)) continue;
      await ask("POST", "/volumes/create", { body: { Name: name, Labels: mirrorsImage ? { [mirrorLabel]: "" } : {} } });
      if (!mirrorsImage || !image) continue;
      // The engine fills a volume as it creates the first container that mounts it.
      const HostConfig = { Mounts: [{ Type: "volume", Source: name, Target: target }] };
      const body = { Image: image.Id, Cmd: ["true"], HostConfig };
      const container = await ask<{ Id: string }>("POST", "/containers/create", { body });
      await ask("DELETE", `/containers/${container?.Id}?v=1`);
    }
  }
}

/** Removes the copies of files from images that have since been built again. */
export async function removeOldMirrors({ services }: Stack): Promise<void> {
  const current = [...services.values()].flatMap(({ volumes }) => volumes.map(({ name }) => name));
  if (current.length === 0) return;
  const unused = filters({ label: [mirrorLabel], dangling: ["true"] });
  for (const { Name } of (await ask<{ Volumes: { Name: string }[] | null }>("GET", `/volumes?${unused}`))?.Volumes ??
    []) {
    if (!current.includes(Name)) await ask("DELETE", `/volumes/${Name}`);
  }
}
