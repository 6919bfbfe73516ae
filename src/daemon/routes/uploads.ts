import type { Context } from "hono";
import { z } from "zod";
import { type UploadTerms, uploadHead, uploadResult, uploadTarget, uploadTerms } from "../../api/uploads.ts";
import { excludedBy } from "../../profile/load.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { malformed } from "../../protocol/file-stream.ts";
import { parentsOf } from "../../protocol/file-tree.ts";
import { decodeFrames, type Frame } from "../../protocol/frames.ts";
import { type FileId, isPlainPath, type Manifest, mostManifestBytes, type RawPath } from "../../protocol/manifest.ts";
import { manifestDigest } from "../../source/digest.ts";
import { inSlices } from "../../source/slices.ts";
import type { Contents } from "../../source/uploads/contents.ts";
import type { Daemon } from "../wiring.ts";
import { projectsOf } from "./access.ts";
import { requestBody } from "./file-access.ts";
import { readMessage } from "./message.ts";
import { type Api, bytes, type Env, jsonBody, jsonResponses } from "./route.ts";
import { frameStream } from "./stream-body.ts";

const body = { content: { [frameStream]: { schema: bytes } } };
const entries = z.array(
  z.tuple([
    z.string().max(4096).refine(isPlainPath, "Not a path inside a project"),
    z.string().regex(/^(link|[0-7]{1,3}):[\w-]{43}$/, "Not a file's id"),
  ]),
) as unknown as z.ZodType<[RawPath, FileId][]>;

/** How a client on another machine sends its source. The SDK does it before each call that reads the source. */
export function addUploadRoutes(api: Api, daemon: Daemon): void {
  const { uploads, limits } = daemon.context;

  async function projectFor(c: Context<Env>, target: z.infer<typeof uploadTarget>) {
    const { project, branch, worktree } = await projectsOf(daemon, c).locate(target);
    if (branch !== null && worktree === target.checkout.worktree) return project;
    throw new BaseforkError("source_mismatch", `${target.checkout.worktree} is not a clone of ${project.name}.`, {
      hint: "Run the command in one, or leave out --project.",
    });
  }

  api.openapi(
    {
      method: "post",
      path: "/v1/uploads",
      summary: "Ask what to upload of a checkout",
      request: { body: jsonBody(uploadTarget) },
      responses: jsonResponses("What to leave out, and what the daemon has", uploadTerms),
    },
    async (c) => {
      const target = c.req.valid("json");
      const { checkout, profile } = target;
      const project = await projectFor(c, target);
      const known = uploads.find(project.id, checkout.worktree, null);
      const tasks = projectsOf(daemon, c).tasksOf(project);
      return c.json({
        ...(profile ? excludedBy(profile.file, profile.text) : { exclude: [], secretFiles: [] }),
        digest: known ? manifestDigest(known.manifest) : null,
        pulls: tasks.flatMap((task) => (task.worktree === checkout.worktree ? task.pulls.map((it) => it.commit) : [])),
        sourceFiles: limits.sourceFiles,
        sourceBytes: limits.sourceBytes,
      } satisfies UploadTerms);
    },
  );

  api.openapi(
    {
      method: "put",
      path: "/v1/uploads/manifest",
      summary: "Say what a checkout holds now. It counts once no content is missing",
      description:
        "Frames, as for `exec/stream`: a message with the checkout, `ref`, `commit`, `merged` and `warnings`; messages " +
        'that list `[path, "MODE:SHA-256"]`; then a result.',
      request: { body },
      responses: jsonResponses("What must be sent first", uploadResult),
    },
    async (c) => {
      const frames = decodeFrames(requestBody(c));
      const head = readMessage(uploadHead, (await frames.next()).value?.payload);
      const project = await projectFor(c, head);
      return c.json(await uploads.put(project.id, head, await readManifest(frames, limits.sourceFiles)));
    },
  );

  api.openapi(
    {
      method: "put",
      path: "/v1/uploads/contents",
      summary: "Send the contents of a checkout's files",
      description: "Frames: a message with the checkout; then for each file its data frames, and a result frame.",
      request: { body },
      responses: jsonResponses("They are stored", z.object({})),
    },
    async (c) => {
      const frames = decodeFrames(requestBody(c));
      const project = await projectFor(c, readMessage(uploadTarget, (await frames.next()).value?.payload));
      await readContents(frames, uploads.contents(project.id), limits);
      return c.json({});
    },
  );
}

const tooMuch = (what: string) =>
  new BaseforkError("too_large", `The upload has more than ${what}.`, {
    hint: "Add large folders to `exclude` in the profile, or raise the limit under [limits] in the daemon's config.toml.",
  });

async function readManifest(frames: AsyncIterable<Frame>, mostFiles: number): Promise<Manifest> {
  const manifest = new Map<RawPath, FileId>();
  let received = 0;
  for await (const { kind, payload } of frames) {
    if (kind === "result") {
      await inSlices(manifest.keys(), (path) => {
        if (parentsOf(path).some((parent) => manifest.has(parent))) throw malformed("a file lies inside another");
      });
      return manifest;
    }
    received += payload.length;
    for (const [path, id] of readMessage(entries, payload)) manifest.set(path, id);
    if (manifest.size > mostFiles || received > mostManifestBytes(mostFiles)) throw tooMuch(`${mostFiles} files`);
  }
  throw malformed("it was cut off");
}

async function readContents(
  frames: AsyncIterator<Frame>,
  contents: Contents,
  { sourceFiles, sourceBytes }: { sourceFiles: number; sourceBytes: number },
): Promise<void> {
  let [files, received] = [0, 0];
  for (let next = await frames.next(); !next.done; next = await frames.next()) {
    if (++files > sourceFiles) throw tooMuch(`${sourceFiles} files`);
    using draft = contents.begin();
    for (; next.done || next.value.kind !== "result"; next = await frames.next()) {
      if (next.done || next.value.kind !== "data") throw malformed("a file was cut off");
      received += next.value.payload.length;
      if (received > sourceBytes) throw tooMuch(`${sourceBytes} bytes`);
      draft.write(next.value.payload);
    }
    draft.finish();
  }
}
