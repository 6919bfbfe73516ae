import { defaultLimits } from "../../src/api/limits.ts";
import { loadProfile } from "../../src/profile/load.ts";
import { readWorktree } from "../../src/source/worktree.ts";
import { repositoryWith } from "./source-repository.ts";

/** A repository that tracks these files. A value that is neither text nor bytes is written as JSON. */
export function sourceOf(files) {
  const texts = Object.entries(files).map(([path, value]) => [
    path,
    typeof value === "string" || Buffer.isBuffer(value) ? value : JSON.stringify(value),
  ]);
  return readWorktree(repositoryWith(Object.fromEntries(texts)).root, defaultLimits);
}

/** Loads a project of these files, with `profile` as its profile file if there is one. */
export async function profileOf(files, profile?) {
  return loadProfile(
    await sourceOf({ ...files, ...(profile !== undefined && { ".basefork/sandbox.toml": profile }) }),
    defaultLimits,
  );
}
