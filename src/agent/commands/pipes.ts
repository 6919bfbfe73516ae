import { spawn } from "node:child_process";
import { closeSync, constants, fchownSync, openSync } from "node:fs";
import { Socket } from "node:net";
import type { Duplex } from "node:stream";
import { layout } from "../../protocol/layout.ts";

// Node gives its children sockets, on which `> /dev/stderr` and `< /dev/stdin` fail, and it has no pipe(2). So a shell
// runs a pipeline whose stages only name themselves and wait, and the agent takes the pipes between them.
const stage = "{ exec 4<&0; read pid _ </proc/self/stat; echo $pid >&3; read _ <&3; }";
const spare: number[] = [];
let batchSize = 6;
let refilling: Promise<void> | undefined;

async function makePipes(count: number): Promise<void> {
  const shell = spawn("/bin/sh", ["-c", `:${` | ${stage}`.repeat(count)}`], {
    stdio: ["ignore", "ignore", "ignore", "pipe"],
    env: {},
  });
  const failed = new Promise<never>((_, reject) => {
    shell.once("error", reject).once("exit", () => reject(new Error("The sandbox can't start any more processes.")));
  });
  const control = shell.stdio[3] as Duplex;
  const take = async () => {
    let pids: string[] = [];
    // Each stage's line is one short write, so none is split.
    for await (const lines of control.iterator({ destroyOnReturn: false })) {
      pids = pids.concat(String(lines).trim().split("\n"));
      if (pids.length === count) break;
    }
    for (const pid of pids) {
      const pipe = openSync(`/proc/${pid}/fd/4`, constants.O_RDONLY | constants.O_NONBLOCK);
      fchownSync(pipe, layout.user.uid, layout.user.gid);
      made.push(pipe);
    }
  };
  const made: number[] = [];
  await Promise.race([take(), failed]).finally(() => control.end().resume());
  // Only once the stages are gone does closing our end of a pipe mean anything.
  await failed.catch(() => {});
  spare.push(...made);
}

function refill(): Promise<void> {
  refilling ??= makePipes(batchSize).finally(() => {
    batchSize = Math.min(batchSize * 2, 24);
    refilling = undefined;
  });
  return refilling;
}

/** Makes pipes ahead of need. A failure shows when one is asked for. */
export function preparePipes(): void {
  if (spare.length < 4) refill().catch(() => {});
}

/** A real pipe: a descriptor for a child, which the caller closes once the child has it, and the agent's end. */
export async function openPipe(childEnd: "reads" | "writes"): Promise<{ childFd: number; socket: Socket }> {
  let pipe = spare.pop();
  for (; pipe === undefined; pipe = spare.pop()) await refill();
  const path = `/proc/self/fd/${pipe}`;
  const writeFd = openSync(path, constants.O_WRONLY);
  if (childEnd === "writes") return { childFd: writeFd, socket: new Socket({ fd: pipe, writable: false }) };
  const childFd = openSync(path, constants.O_RDONLY);
  closeSync(pipe);
  // A child may exit without reading its input.
  return { childFd, socket: new Socket({ fd: writeFd, readable: false }).on("error", () => {}) };
}
