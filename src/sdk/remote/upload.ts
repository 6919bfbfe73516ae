import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BaseforkError, hasCode } from "../../api/errors.ts";
import { defaultLimits } from "../../api/limits.ts";
import type { UploadHead, UploadResult, UploadTarget, UploadTerms } from "../../api/uploads.ts";
import { batched, endOfUpload } from "../../protocol/file-stream.ts";
import { encodeFrame, jsonFrame, listFrames } from "../../protocol/frames.ts";
import { profileFiles } from "../../protocol/layout.ts";
import { contentHash, type FileId, fileId, hashIn, type Manifest, type RawPath } from "../../protocol/manifest.ts";
import { headCommit } from "../../source/checkout.ts";
import { manifestDigest } from "../../source/digest.ts";
import { secretFileWarnings } from "../../source/listing.ts";
import { isAncestor, Revisions, requireCommit } from "../../source/revisions.ts";
import type { Source } from "../../source/source.ts";
import { readWorktree } from "../../source/worktree.ts";
import type { OperationOptions, Transport } from "../transport.ts";
import { folderOf } from "./checkout.ts";

const mostRounds = 4;

/** With the name of a project that this checkout is no clone of, the daemon goes by that name alone. */
export async function uploadIfClone(...job: Parameters<typeof upload>): Promise<void> {
  await upload(...job).catch((error) => {
    if (!hasCode(error, "source_mismatch")) throw error;
  });
}

/** Gives the daemon a checkout's working files, or a revision of it. Only contents that it lacks travel. */
export async function upload(
  transport: Transport,
  target: UploadTarget,
  ref: string | null,
  options: OperationOptions,
): Promise<{ source: Source; digest: string; isNew: boolean }> {
  const root = folderOf(target.checkout);
  const commit = ref === null ? await headCommit(root) : await requireCommit(root, ref);
  const scratch = ref === null ? undefined : mkdtempSync(join(tmpdir(), "basefork-"));
  using _ = { [Symbol.dispose]: () => scratch && rmSync(scratch, { recursive: true, force: true }) };
  // A source looks at its limits only when it is asked for a manifest, and by then these are the daemon's.
  const limits = { ...defaultLimits };
  const whole = await (scratch && commit
    ? new Revisions(scratch, limits).read(root, commit)
    : readWorktree(root, limits));

  const profile = await profileOf(whole);
  const json = { ...target, profile };
  const terms = await transport.json<UploadTerms>("POST", "/v1/uploads", { json, signal: options.signal });
  Object.assign(limits, { sourceFiles: terms.sourceFiles, sourceBytes: terms.sourceBytes });
  const source = whole.without(terms.exclude);
  const manifest = await source.manifest();
  const merged: string[] = [];
  for (const pulled of terms.pulls) {
    if (commit && /^\w+$/.test(pulled) && (await isAncestor(root, pulled, commit).catch(() => false)))
      merged.push(pulled);
  }
  const digest = manifestDigest(manifest);
  const isNew = digest !== terms.digest;
  const warnings = [...whole.warnings, ...secretFileWarnings(whole.paths, terms.secretFiles)];
  const head = { ...json, ref, commit, merged, warnings };
  await send(transport, { ...head, sameAs: isNew ? undefined : digest }, source, manifest, options);
  return { source, digest, isNew };
}

async function profileOf(source: Source): Promise<UploadTarget["profile"]> {
  for (const file of profileFiles) {
    const text = await source.readText(file, defaultLimits.documentBytes);
    if (text !== undefined) return { file, text };
  }
  return undefined;
}

async function send(
  transport: Transport,
  { sameAs, ...head }: UploadHead,
  source: Source,
  listed: Manifest,
  { onProgress, signal }: OperationOptions,
): Promise<void> {
  const manifest = new Map(listed);
  const put = <Result>(what: string, frames: Iterable<Buffer>) => {
    const body = (async function* () {
      yield* batched(frames);
    })();
    return transport.json<Result>("PUT", `/v1/uploads/${what}`, { body, signal });
  };
  for (let round = 0; round < mostRounds; round++) {
    const frames = manifestFrames({ ...head, sameAs: round === 0 ? sameAs : undefined }, manifest);
    const { missing, stale } = await put<UploadResult>("manifest", frames);
    if (stale) continue;
    if (missing.length === 0) return;

    const step = {
      type: "step",
      id: "upload",
      title: `Uploading ${missing.length} of ${manifest.size} files`,
    } as const;
    const startedAt = performance.now();
    onProgress?.({ ...step, state: "running" });
    const target = jsonFrame("message", { checkout: head.checkout, project: head.project });
    await put("contents", contentFrames(target, source, manifest, new Set(missing)));
    onProgress?.({ ...step, state: "done", ms: Math.round(performance.now() - startedAt) });
  }
  throw new BaseforkError("source_changed", "The files kept changing while they were uploaded.", {
    hint: "Run the command again once nothing is writing to them.",
  });
}

function* manifestFrames(head: UploadHead, manifest: Manifest): Generator<Buffer> {
  yield jsonFrame("message", head);
  if (head.sameAs === undefined) yield* listFrames([...manifest]);
  yield endOfUpload;
}

/** A file may have changed since it was listed, so `manifest` is corrected to the bytes that are really sent. */
function* contentFrames(first: Buffer, source: Source, manifest: Map<RawPath, FileId>, missing: Set<string>) {
  yield first;
  for (const [path, id] of manifest) {
    if (!missing.has(hashIn(id))) continue;
    const file = source.open(path);
    if (!file) {
      manifest.delete(path);
      continue;
    }
    const content = contentHash();
    for (const chunk of file.content) {
      content.update(chunk);
      yield encodeFrame("data", chunk);
    }
    yield endOfUpload;
    const sent = fileId(file.mode, content);
    manifest.set(path, sent);
    missing.delete(hashIn(sent));
  }
}
