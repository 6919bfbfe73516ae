import * as fs from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Limits } from "../../api/limits.ts";
import type { UploadHead, UploadResult } from "../../api/uploads.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { malformed } from "../../protocol/file-stream.ts";
import { type FileId, hashIn, type Manifest, type RawPath } from "../../protocol/manifest.ts";
import { replaceFile } from "../../protocol/replace-file.ts";
import { digestOf } from "../../store/ids.ts";
import { manifestDigest } from "../digest.ts";
import { keepRecent } from "../recent.ts";
import { inSlices } from "../slices.ts";
import type { Source } from "../source.ts";
import { tooLarge } from "../too-large.ts";
import { Contents } from "./contents.ts";
import { uploadedSource } from "./uploaded-source.ts";

/** The last upload of a worktree's files, or of one of its revisions. */
export interface Upload extends Pick<UploadHead, "commit" | "merged"> {
  source: Source;
  manifest: Manifest;
}

/** What must stay of a project's uploads. */
export interface Needed {
  sources: { worktree: string; ref: string | null }[];
  manifests: Manifest[];
}

type Stored = Pick<UploadHead, "commit" | "merged" | "profile" | "warnings"> & { entries: [RawPath, FileId][] };

const mostRecent = 16;
const longestLink = 4095;

/** The source that remote clients have sent: for each project, its contents and a manifest for each worktree. */
export class Uploads {
  readonly #folder: string;
  readonly #limits: Limits;
  readonly #recent = new Map<string, Upload>();
  /** What the last sweep found to be of no use. */
  #doomed = new Set<string>();

  constructor(folder: string, limits: Limits) {
    this.#folder = folder;
    this.#limits = limits;
    fs.mkdirSync(folder, { recursive: true });
  }

  contents(projectId: string): Contents {
    return new Contents(join(this.#folder, projectId));
  }

  /** `ref` is a revision's name as it was last uploaded, or its commit. */
  find(projectId: string, worktree: string, ref: string | null): Upload | undefined {
    const file = this.#fileOf(projectId, worktree, ref);
    let upload = this.#recent.get(file);
    if (!upload) {
      const stored = readStored(file);
      upload = stored && this.#open(projectId, stored, new Map(stored.entries));
    }
    return upload && keepRecent(this.#recent, mostRecent, file, upload);
  }

  read(projectId: string, worktree: string, ref: string | null): Upload {
    const upload = this.find(projectId, worktree, ref);
    if (upload) return upload;
    throw new BaseforkError("source_unreadable", `The daemon doesn't have the files of ${ref ?? worktree}.`, {
      hint: "Run the command in that checkout, with BASEFORK_URL set.",
    });
  }

  /** Those files of `manifest` whose contents are still here. */
  holding(projectId: string, manifest: Manifest): Source {
    const contents = this.contents(projectId);
    const held = new Map([...manifest].filter(([, id]) => contents.sizeOf(hashIn(id)) !== undefined));
    return uploadedSource(contents, held, { warnings: [] });
  }

  /** Stores a manifest, unless contents are missing. With `sameAs`, it is the one that is stored already. */
  async put(projectId: string, head: UploadHead, sent: Manifest): Promise<UploadResult> {
    const { checkout, ref, commit, merged, profile, warnings, sameAs } = head;
    const manifest = sameAs === undefined ? sent : this.find(projectId, checkout.worktree, null)?.manifest;
    if (!manifest || (sameAs !== undefined && manifestDigest(manifest) !== sameAs)) return { missing: [], stale: true };
    const missing = await this.#check(this.contents(projectId), manifest);
    if (missing.length > 0) return { missing, stale: false };

    const stored: Stored = { commit, merged, profile, warnings, entries: [...manifest] };
    const text = JSON.stringify(stored);
    const upload = this.#open(projectId, stored, manifest);
    fs.mkdirSync(join(this.#folder, projectId), { recursive: true });
    for (const name of ref === null ? [null] : [ref, commit ?? ref]) {
      const file = this.#fileOf(projectId, checkout.worktree, name);
      replaceFile(file, text);
      this.#doomed.delete(file);
      keepRecent(this.#recent, mostRecent, file, upload);
    }
    return { missing: [], stale: false };
  }

  async remove(projectId: string): Promise<void> {
    this.#recent.clear();
    await rm(join(this.#folder, projectId), { recursive: true, force: true });
  }

  /** Deletes what was of no use at the last sweep too, which leaves time for the work that is still reading it. */
  async sweep(neededBy: (projectId: string) => Needed): Promise<void> {
    const unused = new Set<string>();
    for (const projectId of fs.readdirSync(this.#folder)) {
      const folder = join(this.#folder, projectId);
      if (!fs.existsSync(folder)) continue;
      const { sources, manifests } = neededBy(projectId);
      const kept = new Set(sources.map(({ worktree, ref }) => this.#fileOf(projectId, worktree, ref)));
      const ids = sources.map(({ worktree, ref }) => this.find(projectId, worktree, ref)?.manifest ?? new Map());
      const names = fs.readdirSync(folder);
      if (names.length === 0) fs.rmdirSync(folder);
      for (const manifest of new Set([...manifests, ...ids])) {
        await inSlices(manifest.values(), (id) => kept.add(join(folder, hashIn(id))));
      }
      await inSlices(names, (name) => {
        const file = join(folder, name);
        if (kept.has(file)) return;
        if (!this.#doomed.has(file)) return unused.add(file);
        this.#recent.delete(file);
        return fs.rmSync(file, { force: true });
      });
    }
    this.#doomed = unused;
  }

  /** Returns the hashes of the missing contents. */
  async #check(contents: Contents, manifest: Manifest): Promise<string[]> {
    const missing = new Set<string>();
    const sizeOf = (path: RawPath) => contents.sizeOf(hashIn(manifest.get(path) as FileId)) ?? 0;
    let bytes = 0;
    await inSlices(manifest.values(), (id) => {
      const size = contents.sizeOf(hashIn(id));
      if (size === undefined) return missing.add(hashIn(id));
      if (id.startsWith("link:") && size > longestLink) throw malformed("a link's text is too long");
      bytes += size;
      return this.#doomed.delete(join(contents.folder, hashIn(id)));
    });
    const { sourceBytes } = this.#limits;
    if (bytes > sourceBytes) throw await tooLarge(new Set(manifest.keys()), sizeOf, sourceBytes, "bytes");
    return [...missing];
  }

  #open(projectId: string, stored: Stored, manifest: Manifest): Upload {
    const { commit, merged, profile, warnings } = stored;
    const source = uploadedSource(this.contents(projectId), manifest, { profile, warnings });
    return { commit, merged, manifest, source };
  }

  #fileOf(projectId: string, worktree: string, ref: string | null): string {
    return join(this.#folder, projectId, `${digestOf(worktree, ref)}.json`);
  }
}

/** One that a power cut left unfinished counts as never sent. */
function readStored(file: string): Stored | undefined {
  try {
    return JSON.parse(fs.readFileSync(file, "utf8"));
  } catch {
    return undefined;
  }
}
