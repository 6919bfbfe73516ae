import { realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import { BaseforkError } from "../protocol/errors.ts";
import { type RawPath, toRawPath } from "../protocol/manifest.ts";
import { decode } from "./decoding.ts";
import { DiskView, unlessVanished } from "./disk.ts";

/** `Source.readText`. `root` has no link on it. */
export function readText(root: string, path: string, maxBytes: number): string | undefined {
  const inside = (absolute: string): RawPath => {
    const fromRoot = relative(root, absolute);
    if (fromRoot !== ".." && !fromRoot.startsWith("../")) return toRawPath(fromRoot);
    throw pathEscapes(path);
  };
  const named = resolve(root, path);
  const real = unlessVanished(inside(named), () => realpathSync.native(named));
  const file = real === undefined ? undefined : new DiskView(root).open(inside(real));
  return file && decodeText(file.content, path, maxBytes);
}

export const pathEscapes = (path: string) =>
  new BaseforkError("path_escapes", `Path escapes the project: ${path}`, {
    hint: "Name a file inside the project, with no link on the way that leads out of it.",
  });

export function decodeText(content: Iterable<Buffer>, path: string, maxBytes: number): string {
  const chunks: Buffer[] = [];
  let size = 0;
  for (const chunk of content) {
    size += chunk.length;
    if (size > maxBytes) {
      throw new BaseforkError("too_large", `${path} is larger than ${maxBytes.toLocaleString("en")} bytes.`, {
        hint: "Check that it is the right file, or raise the limit under [limits] in config.toml.",
      });
    }
    chunks.push(chunk);
  }
  return decode(Buffer.concat(chunks));
}
