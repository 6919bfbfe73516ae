import { createServer, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import type { CallName } from "../protocol/calls.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { decodeFrames, frameJson, jsonFrame, writeTo } from "../protocol/frames.ts";
import { flowControl, protocolVersion } from "../protocol/handshake.ts";
import type { Handlers } from "./call.ts";
import { exec } from "./commands/exec.ts";
import { checkHealth, removeContainers } from "./compose/containers.ts";
import { forgetBuilds, loadImages, makeImages, missingImages, outdatedImages } from "./compose/images.ts";
import { dial } from "./dial.ts";
import { configure, currentMasker } from "./environment.ts";
import { passFence } from "./fence.ts";
import { fetchPage } from "./fetch-page.ts";
import { editFile } from "./files/edit.ts";
import { listFiles } from "./files/list.ts";
import { moveFile, removeFile } from "./files/move.ts";
import { readFile, readText } from "./files/read.ts";
import { copyOut, readPaths } from "./files/read-many.ts";
import { searchFiles } from "./files/search.ts";
import { watchFiles } from "./files/watch.ts";
import { copyIn, writeFile, writeMany } from "./files/write.ts";
import { catchUp, noChanges } from "./freshness/catch-up.ts";
import { endPriming, prime } from "./freshness/priming.ts";
import { recoverSentinels, removeRetiredSentinels } from "./freshness/sentinel.ts";
import { clearLogs, readLog } from "./logs.ts";
import { meter } from "./meter.ts";
import { memoryInUse } from "./processes.ts";
import { startContainer, startService, status, stopService } from "./services/supervisor.ts";
import { applySource } from "./source/apply.ts";
import { removeStaleLocks } from "./source/git.ts";
import { scanSource } from "./source/scan.ts";
import { terminal } from "./terminal/terminal.ts";
import { recoverCommit, resumeCommit } from "./workspace/commit.ts";
import { makeRenamable, recoverFolders } from "./workspace/renamable-folders.ts";

const handlers: Handlers = {
  hello: () => ({ version: protocolVersion }),
  configure,
  exec,
  terminal,
  startService,
  startContainer,
  checkHealth,
  removeContainers,
  outdatedImages,
  makeImages,
  forgetBuilds,
  missingImages,
  loadImages,
  stopService,
  status,
  readLog,
  clearLogs,
  readFile,
  readPaths,
  readText,
  writeFile,
  editFile,
  fetchPage,
  writeMany,
  copyIn,
  copyOut,
  listFiles,
  searchFiles,
  moveFile,
  removeFile,
  watchFiles,
  applySource,
  scanSource,
  makeRenamable,
  catchUp: (watchers) => catchUp(watchers, noChanges).then(() => ({})),
  prime,
  endPriming,
  memory: () => ({ bytes: memoryInUse() }),
  meter,
};

const seeEveryFile: CallName[] = ["exec", "terminal", "copyOut", "moveFile"];

export function serve(address: { fd: number } | { path: string }): void {
  recoverFolders();
  recoverCommit();
  recoverSentinels();
  removeStaleLocks();
  createServer(flowControl.options)
    .on("session", (session) => session.setLocalWindowSize(flowControl.connectionWindowBytes))
    .on("stream", (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) => {
      // A broken stream also closes, which is what ends its work.
      stream.on("error", () => {});
      if (headers[":method"] === "CONNECT") dial(stream, headers);
      else void answer(stream, headers);
    })
    .listen(address);
}

async function answer(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
  const gone = new AbortController();
  const abort = () => gone.abort();
  stream.once("close", abort).once("aborted", abort);
  let last: Buffer;
  try {
    stream.respond({ ":status": 200 });
    passFence(stream, headers);
    const frames = decodeFrames(stream.iterator({ destroyOnReturn: false }));
    const first = await frames.next();
    if (first.done) throw new Error("The call has no request.");
    resumeCommit();
    const name = headers[":path"]?.slice(1) as CallName;
    if (seeEveryFile.includes(name)) removeRetiredSentinels();
    const handler = handlers[name];
    const send = (frame: Buffer) => writeTo(stream, frame);
    last = jsonFrame("result", await handler(frameJson(first.value) as never, { frames, send, signal: gone.signal }));
  } catch (error) {
    const { code, message, hint } = BaseforkError.from(error);
    last = jsonFrame("error", { code, message: currentMasker().mask(message), hint: currentMasker().mask(hint) });
  }
  stream.off("close", abort).off("aborted", abort);
  if (stream.writable) stream.end(last).resume();
}
