import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { engineLayout } from "../../protocol/layout.ts";
import { unlessGone } from "../../protocol/walk.ts";

const { data, store, earlierStores, adoptedMark, originLink } = engineLayout;
const containerLayers = `${data}/image/overlay2/layerdb/mounts`;

const namesIn = (folder: string) => unlessGone(() => readdirSync(folder)) ?? [];
const textOf = (path: string) => unlessGone(() => readFileSync(path, "latin1"));
const layersIn = (folder: string) => namesIn(folder).filter((name) => /^[a-z0-9]{20,64}(-init)?$/.test(name));
const originOf = (folder: string) => unlessGone(() => readlinkSync(`${folder}/${originLink}`));

/**
 * Makes the engine's overlay2 folder ready for a start. It drops the layers of the last run's containers, and takes
 * over the other layers of the store named `newest`. Each of those gets a folder of its own, where the engine keeps
 * notes, and its files stay where they are. Returns the mounts that put them in place, as lines of an fstab.
 */
export function prepareStore(newest: string | undefined): string[] {
  const dropped = new Set(
    namesIn(containerLayers).flatMap((id) =>
      ["mount-id", "init-id"].map((name) => textOf(`${containerLayers}/${id}/${name}`)),
    ),
  );
  mkdirSync(`${store}/l`, { recursive: true });
  if (!existsSync(`${store}/${adoptedMark}`)) {
    for (const id of newest ? layersIn(`${earlierStores}/${newest}`) : []) {
      if (dropped.has(id) || originOf(`${store}/${id}`)) continue;
      mkdirSync(`${store}/${id}`, { recursive: true });
      symlinkSync(originOf(`${earlierStores}/${newest}/${id}`) ?? String(newest), `${store}/${id}/${originLink}`);
    }
    writeFileSync(`${store}/${adoptedMark}`, "");
  }
  for (const id of layersIn(store).filter((id) => dropped.has(id))) {
    const link = textOf(`${store}/${id}/link`);
    if (link) rmSync(`${store}/l/${link}`, { force: true });
    rmSync(`${store}/${id}`, { recursive: true });
  }
  // The engine renames the last two as it starts, which a normal user's overlay refuses for a checkpoint's folders.
  for (const path of [containerLayers, `${data}/runtimes`, `${data}/tmp`])
    rmSync(path, { recursive: true, force: true });
  return layersIn(store).flatMap(furnish);
}

/** Gives an adopted layer the small files that overlay2 expects beside `diff`. */
function furnish(id: string): string[] {
  const own = `${store}/${id}`;
  const origin = originOf(own);
  const shared = `${earlierStores}/${origin}/${id}`;
  // A checkpoint can catch a layer that is being made or deleted.
  const link = origin && existsSync(`${shared}/diff`) && textOf(`${shared}/link`);
  if (!link) return [];
  if (textOf(`${own}/link`) !== link) {
    const lower = textOf(`${shared}/lower`);
    if (lower) writeFileSync(`${own}/lower`, lower);
    for (const name of ["diff", "work"]) mkdirSync(`${own}/${name}`, { recursive: true });
    // With this mark the engine mounts the layer read-only.
    writeFileSync(`${own}/committed`, "");
    rmSync(`${store}/l/${link}`, { force: true });
    symlinkSync(`../${id}/diff`, `${store}/l/${link}`);
    writeFileSync(`${own}/link`, link);
  }
  // Not a link: the engine compares layers by walking them, and would take a link for an empty layer.
  return [`${shared}/diff ${own}/diff none bind\n`];
}
