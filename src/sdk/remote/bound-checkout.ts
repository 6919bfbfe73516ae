import { tmpdir } from "node:os";
import type { PullRequest, PullResult, SyncResult } from "../../api/changes.ts";
import { defaultLimits } from "../../api/limits.ts";
import { type Frame, frameJson, writeTo } from "../../protocol/frames.ts";
import type { RawPath } from "../../protocol/manifest.ts";
import type { SpooledFile } from "../../source/spool.ts";
import { WatchLoop } from "../../source/watch-loop.ts";
import { readWorktree } from "../../source/worktree.ts";
import { lostDaemon } from "../endpoint.ts";
import type { OperationOptions, Transport } from "../transport.ts";
import { checkoutAt, folderOf, requireCheckout } from "./checkout.ts";
import { upload } from "./upload.ts";

interface Binding {
  project: string;
  name: string;
  worktree: string;
  ref: string | null;
}

const pathsAtOnce = 1000;

/** For a task that was uploaded: what the daemon does in a worktree on its own host, done in the client's. */
export class BoundCheckout {
  readonly #transport: Transport;
  readonly #task: Binding;

  constructor(transport: Transport, task: Binding) {
    this.#transport = transport;
    this.#task = task;
  }

  /** A task that runs a revision keeps its commit, which the daemon has. With `ifHere`, so does another machine's. */
  async send(options: OperationOptions, { ifHere = false } = {}): Promise<void> {
    if (this.#task.ref === null && (!ifHere || (await checkoutAt(this.#task.worktree)))) await this.#upload(options);
  }

  /** `sync` has the daemon send the last upload to the task. */
  async *watch(sync: () => Promise<SyncResult>, { onProgress, signal }: OperationOptions): AsyncGenerator<SyncResult> {
    using loop = new WatchLoop(folderOf(this.#task), (warning) => onProgress?.({ type: "warning", ...warning }));
    let listed: ReadonlySet<RawPath> | undefined;
    let synced: string | undefined;
    for (let isFirst = true; ; isFirst = false) {
      const watched = listed;
      const result = await loop.attempt(async () => {
        const { source, digest, isNew } = await loop.look(() => this.#upload({ signal }));
        listed = source.paths;
        const sent = isNew || digest !== synced || loop.isHeldUp ? await sync() : undefined;
        synced = digest;
        return sent;
      });
      if (result || isFirst) yield result ?? { files: [] };
      // What changed before its folder was watched is seen by looking once more.
      if (listed === watched) await loop.next(signal);
    }
  }

  async pull(taskPath: string, request: PullRequest, options: OperationOptions): Promise<PullResult> {
    const root = folderOf(await requireCheckout(`Task ${this.#task.name}`, this.#task.worktree));
    const { Parcels, pullOrder } = await import("../../source/pull/parcels.ts");
    const { landOnBranch } = await import("../../source/pull/landing.ts");
    const { writeIntoWorktree } = await import("../../source/pull/working-files.ts");
    const { Spool } = await import("../../source/spool.ts");
    await using spool = new Spool(tmpdir(), defaultLimits.sourceBytes);
    using socket = await this.#transport.socket(`${taskPath}/pull/socket`, { query: request, ...options });

    let result: PullResult | undefined;
    async function* untilResult(): AsyncGenerator<Frame> {
      for await (const frame of socket.frames()) {
        if (frame.kind === "result") result = frameJson(frame) as PullResult;
        else yield frame;
      }
    }
    const daemon = new Parcels("daemon", untilResult(), (frame) => writeTo(socket.stream, frame));
    const order = await daemon.receive(pullOrder, spool);
    if (order) {
      const { value, files } = order;
      const changes = { paths: value.paths, before: new Map(value.before), files };
      if (value.into === "worktree") {
        writeIntoWorktree(root, changes, new Map(value.saved));
        await this.#upload({});
        await daemon.send({ landed: null });
      } else {
        const source = value.terms.isRef ? undefined : await readWorktree(root, defaultLimits);
        const fromSandbox = async (want: readonly RawPath[]) => {
          const files = new Map<RawPath, SpooledFile>();
          for (let at = 0; at < want.length; at += pathsAtOnce) {
            await daemon.send({ want: want.slice(at, at + pathsAtOnce) });
            const sent = await daemon.receiveFiles(spool);
            if (!sent) throw lostDaemon();
            for (const [path, file] of sent) files.set(path, file);
          }
          return files;
        };
        await daemon.send({
          landed: await landOnBranch({ root, source }, changes, value.terms, { spool, fromSandbox }),
        });
      }
      await daemon.receiveFiles(spool);
    }
    return result ?? Promise.reject(lostDaemon());
  }

  async #upload(options: OperationOptions) {
    const { project, name, worktree } = this.#task;
    return upload(
      this.#transport,
      { project, checkout: await requireCheckout(`Task ${name}`, worktree) },
      null,
      options,
    );
  }
}
