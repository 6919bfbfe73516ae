import { once } from "node:events";
import { chmodSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { homeFiles } from "../api/home.ts";
import { httpServer, listenOnLoopback } from "../network/loopback.ts";
import { sweepUploads } from "../projects/upload-upkeep.ts";
import { atMost } from "../protocol/deadline.ts";
import { Expiry } from "../tasks/expiry.ts";
import { deleteStranded, recover } from "../tasks/recovery.ts";
import { createApi } from "./api.ts";
import { requireToken } from "./authorization.ts";
import { withDashboard } from "./dashboard.ts";
import { log, logger, rotateLog } from "./log.ts";
import { onTcp, takePort } from "./tcp.ts";
import { withWebSockets } from "./websocket.ts";
import type { Daemon } from "./wiring.ts";

const upkeepMs = 1_000;
const uploadSweepMs = 15 * 60_000;
const recoveryMs = 5_000;
const strandedSweepMs = 60_000;
const shutdownGraceMs = 10_000;

/** Recovers, then serves the API on the socket, and the API and the previews on TCP, until the process ends. */
export async function serve(home: string, daemon: Daemon, { replace }: { replace: boolean }): Promise<void> {
  const { store } = daemon.context;
  const shutDown = async () => {
    const { spares, bases } = daemon.context;
    const deleted = atMost(shutdownGraceMs, Promise.all([spares.close(), bases.purged()]));
    await Promise.all([daemon.operations.cancelAll(shutdownGraceMs), deleted]);
    // Tasks go on. The socket's file stays, since by now it may be a successor's.
    process.exit(0);
  };
  const api = withWebSockets(getRequestListener(createApi(daemon, shutDown).fetch));
  const withToken = withWebSockets(withDashboard(requireToken(api.request, daemon), daemon));

  let recovered = () => {};
  const tcp = onTcp(daemon, withToken, new Promise((resolve) => (recovered = resolve)));
  // A daemon that was replaced holds its ports until it wakes and exits, and the addresses must not change.
  let hasPort = await takePort(daemon, tcp, { waitForIt: replace });
  const report = (error: unknown) => log("Recovery:", error);
  // A provider that doesn't answer must not keep the others' tasks waiting.
  await atMost(recoveryMs, recover(daemon.context, report));
  let hasPreviewPorts = await daemon.addresses.listenOnAll();
  recovered();

  rmSync(homeFiles.socket, { force: true });
  await once(httpServer(api).listen(homeFiles.socket), "listening");
  chmodSync(homeFiles.socket, 0o600);
  const socketId = () => statSync(join(home, homeFiles.socket), { throwIfNoEntry: false })?.ino;
  const ownSocket = socketId();

  const expiry = new Expiry(daemon.context);
  setInterval(async () => {
    if (socketId() !== ownSocket || !store.isWorker) process.exit(0);
    daemon.context.spares.upkeep();
    daemon.admissions.sweep();
    daemon.context.usage.upkeep().catch((error) => log("Usage:", error));
    daemon.storageMeter.upkeep();
    rotateLog(home, daemon.context.limits.logBytes);
    expiry.sweep().catch((error) => log("Expiry:", error));
    if (!hasPort) hasPort = (await listenOnLoopback(daemon.port(), tcp, daemon.settings.listen)) !== undefined;
    if (!hasPreviewPorts) hasPreviewPorts = await daemon.addresses.listenOnAll();
  }, upkeepMs);
  setInterval(() => sweepUploads(daemon.context).catch((error) => log("Uploads:", error)), uploadSweepMs);
  setInterval(() => deleteStranded(daemon.context, report), strandedSweepMs);
  for (const signal of ["SIGTERM", "SIGINT"]) process.once(signal, shutDown);
  logger.info({ home, listen: daemon.settings.listen ?? "loopback", port: daemon.port() }, "Serving");
}
