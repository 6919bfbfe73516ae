import { posix } from "node:path";
import picomatch from "picomatch";
import { displayPath, type RawPath, toRawPath } from "../protocol/manifest.ts";

/**
 * The paths that these globs match, sorted. Globs start at the project's root and match dot files. One that matches a
 * folder matches everything below it, and one that starts with `!` takes back what the earlier ones matched.
 */
export function matchPaths(paths: ReadonlySet<RawPath>, globs: readonly string[]): RawPath[] {
  const matched = new Set<RawPath>();
  for (const glob of globs) {
    if (glob.startsWith("!")) for (const path of matchGlob(matched, glob.slice(1))) matched.delete(path);
    else for (const path of matchGlob(paths, glob)) matched.add(path);
  }
  return [...matched].sort();
}

function matchGlob(paths: ReadonlySet<RawPath>, written: string): RawPath[] {
  if (written === "") return [];
  const glob = posix.normalize(`./${written}/.`);
  if (glob === ".") return [...paths];
  // As a name first, because brackets are common in names: app/[id]/page.tsx.
  const name = toRawPath(glob);
  if (paths.has(name)) return [name];
  const below = pathsBelow(paths, name);
  if (below.length > 0 || !/[*?[{(\\]/.test(glob)) return below;

  // Parentheses are part of a name, as in app/(shop)/**, unless the glob has an extended form such as @(a|b).
  const escaped = /[@!+*?]\(/.test(glob) ? glob : glob.replace(/(?<!\\)[()]/g, "[$&]");
  const pattern = picomatch.makeRe(`${escaped}{,/**}`, { dot: true, nonegate: true, flags: "s" });
  const matched: RawPath[] = [];
  for (const path of paths) if (pattern.test(/[\x80-\xff]/.test(path) ? displayPath(path) : path)) matched.push(path);
  return matched;
}

function pathsBelow(paths: ReadonlySet<RawPath>, folder: RawPath): RawPath[] {
  const below: RawPath[] = [];
  for (const path of paths) if (path[folder.length] === "/" && path.startsWith(folder)) below.push(path);
  return below;
}

/** What a `cache_key` matches. An entry that starts with `!` takes files back. `onMiss` hears of any other that matches none. */
export function keyedPaths(paths: ReadonlySet<RawPath>, keys: string[], onMiss?: (index: number) => void): RawPath[] {
  const files = new Set<RawPath>();
  for (const [index, key] of keys.entries()) {
    if (key.startsWith("!")) {
      for (const path of matchPaths(files, [key.slice(1)])) files.delete(path);
      continue;
    }
    const matched = matchPaths(paths, [key]);
    if (matched.length === 0) onMiss?.(index);
    for (const path of matched) files.add(path);
  }
  return [...files];
}
