import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { ask, inspectContainer } from "../engine/api.ts";
import { awaitsSignal, listProcesses, signalProcess } from "../processes.ts";

/** Docker's own default, and the most that a service may ask for. */
const graceSeconds = 10;

/**
 * Stops a container as Docker does, but without waiting out the grace period for a first process that can't get the
 * signal: the kernel drops those that the first process of a namespace doesn't handle, as with `node` or `sh -c`.
 */
export async function stopContainer(id: string): Promise<void> {
  const record = await inspectContainer(id);
  if (!record?.State.Running) return;
  const { StopSignal = "SIGTERM", StopTimeout = graceSeconds } = record.Config;
  const name = `SIG${StopSignal.replace(/^SIG/, "")}` as NodeJS.Signals;
  const number: number | undefined = constants.signals[name];
  const { Pid } = record.State;
  let isStopped = false;
  const stopping = ask("POST", `/containers/${id}/stop?t=${Math.min(StopTimeout, graceSeconds)}`).finally(() => {
    isStopped = true;
  });

  const hasten = async () => {
    const childrenNow = () => listProcesses().filter(({ parent }) => parent === Pid);
    let children: number[] | undefined;
    for (await sleep(30); !isStopped && Pid > 0 && number; await sleep(10)) {
      if (!children && awaitsSignal(Pid, number)) continue;
      if (!children) {
        children = childrenNow().map(({ pid }) => pid);
        for (const pid of children) signalProcess(pid, name);
      }
      if (!childrenNow().some(({ pid }) => children?.includes(pid))) return void signalProcess(Pid, "SIGKILL");
    }
  };
  await Promise.all([stopping, hasten()]);
}
