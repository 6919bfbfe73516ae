import * as fs from "node:fs";
import { basename, dirname, join, posix, resolve } from "node:path";
import { BaseforkError, hasErrno } from "../api/errors.ts";
import type { Frame } from "../protocol/frames.ts";

/** Marks a folder as a published site, and lists what the next `publish` may replace. */
const siteMarker = ".basefork-site";

const cantWrite = (path: string, cause: unknown) =>
  hasErrno(cause, "EACCES", "EISDIR", "ENOTDIR", "EEXIST", "EROFS", "EBUSY")
    ? new BaseforkError("invalid_argument", `${path} can't be written: ${(cause as Error).message}`, {
        hint: "Choose another path.",
        cause,
      })
    : BaseforkError.from(cause);

const followed = (path: string) => (fs.existsSync(path) ? fs.realpathSync(path) : resolve(path));

/** Has `write` make a file or folder beside `path`, which takes that name only once it is whole. */
async function wholeOrNothing(path: string, write: (draft: string) => Promise<void>): Promise<void> {
  let scratch: string | undefined;
  try {
    fs.mkdirSync(dirname(path), { recursive: true });
    scratch = fs.mkdtempSync(join(dirname(path), `.${basename(path).slice(0, 100)}-`));
    const draft = join(scratch, "new");
    await write(draft);
    if (fs.statSync(draft).isDirectory() && fs.existsSync(path)) fs.renameSync(path, join(scratch, "old"));
    fs.renameSync(draft, path);
  } catch (cause) {
    throw cantWrite(path, cause);
  } finally {
    if (scratch) fs.rmSync(scratch, { recursive: true, force: true });
  }
}

export async function saveFile(file: string, chunks: AsyncIterable<Buffer>): Promise<{ path: string; bytes: number }> {
  if (fs.existsSync(file) && !fs.statSync(file).isFile()) {
    throw new BaseforkError("invalid_argument", `${resolve(file)} is a folder, a device or a pipe.`, {
      hint: "Give the name of the file to write.",
    });
  }
  const path = followed(file);
  await wholeOrNothing(path, (draft) => fs.promises.writeFile(draft, chunks));
  return { path, bytes: fs.statSync(path).size };
}

/** Writes a stream of regular files as the folder `dir`, which must be new, empty or an earlier site. */
export async function saveSite(dir: string, frames: AsyncIterable<Frame>): Promise<{ path: string; files: number }> {
  const path = followed(dir);
  const assertReplaceable = () => {
    if (!fs.existsSync(path) || fs.existsSync(join(path, siteMarker))) return;
    if (fs.statSync(path).isDirectory() && fs.readdirSync(path).length === 0) return;
    throw new BaseforkError("already_exists", `${path} holds files that no earlier publish wrote.`, {
      hint: "Publish to a new or empty folder.",
    });
  };
  assertReplaceable();
  const [{ decodeFiles, malformed }, { displayPath, isPlainPath, pathOnDisk }] = await Promise.all([
    import("../protocol/file-stream.ts"),
    import("../protocol/manifest.ts"),
  ]);
  let files = 0;
  await wholeOrNothing(path, async (draft) => {
    fs.mkdirSync(draft);
    for await (const file of decodeFiles(beforeResult(frames))) {
      if (!isPlainPath(file.path)) throw malformed(`it holds ${JSON.stringify(displayPath(file.path))}`);
      fs.mkdirSync(pathOnDisk(draft, posix.dirname(file.path) as typeof file.path), { recursive: true });
      await fs.promises.writeFile(pathOnDisk(draft, file.path), file.content);
      files++;
    }
    const published = fs.readdirSync(draft, { recursive: true });
    fs.writeFileSync(join(draft, siteMarker), `${JSON.stringify(published)}\n`);
    assertReplaceable();
    if (fs.existsSync(join(path, siteMarker))) keepAdditions(path, draft);
  });
  return { path, files };
}

/** Copies to the new site what someone added to the old one, such as a `.git` or a `CNAME`. */
function keepAdditions(site: string, draft: string): void {
  const refusal = (message: string) =>
    new BaseforkError("already_exists", message, { hint: "Remove it, or publish to a new or empty folder." });
  let published: Set<string>;
  try {
    published = new Set([siteMarker, ...JSON.parse(fs.readFileSync(join(site, siteMarker), "utf8"))]);
  } catch {
    throw refusal(`${site} has a damaged ${siteMarker}, so its files can't be told from anyone else's.`);
  }
  const visit = (folder: string) => {
    for (const entry of fs.readdirSync(join(site, folder), { withFileTypes: true })) {
      const name = join(folder, entry.name);
      const rival = fs.lstatSync(join(draft, name), { throwIfNoEntry: false });
      if (entry.isDirectory() && (published.has(name) || rival?.isDirectory())) visit(name);
      else if (published.has(name)) continue;
      else if (rival) throw refusal(`The site has ${name}, and so has ${site}, where no publish wrote it.`);
      else fs.cpSync(join(site, name), join(draft, name), { recursive: true, verbatimSymlinks: true });
    }
  };
  visit("");
}

async function* beforeResult(frames: AsyncIterable<Frame>): AsyncGenerator<Frame> {
  for await (const frame of frames) if (frame.kind !== "result") yield frame;
}
