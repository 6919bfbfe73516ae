import { once } from "node:events";
import { chmodSync, rmSync, statSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { join } from "node:path";
import { getRequestListener } from "@hono/node-server";
import { homeFiles } from "../api/home.ts";
import { type HttpHandlers, hostnameOf, httpServer, listenOnLoopback } from "../network/loopback.ts";
import { sweepUploads } from "../projects/upload-upkeep.ts";
import { atMost } from "../protocol/deadline.ts";
import { BaseforkError, hasErrno } from "../protocol/errors.ts";
import { Expiry } from "../tasks/expiry.ts";
import { deleteStranded, recover } from "../tasks/recovery.ts";
import { createApi } from "./api.ts";
import { requireToken } from "./authorization.ts";
import { withDashboard } from "./dashboard.ts";
import { log, logger, rotateLog } from "./log.ts";
import { withWebSockets } from "./websocket.ts";
import type { Daemon } from "./wiring.ts";

const defaultPort = 4099;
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

/** One port serves both: a name under `.localhost` or the custom domain is a preview, and any other is the API. */
function onTcp(daemon: Daemon, api: HttpHandlers, recovered: Promise<void>): HttpHandlers {
  const labelOf = ({ headers }: IncomingMessage) => {
    const name = hostnameOf(headers.host);
    return name === daemon.settings.publicUrl?.hostname ? undefined : daemon.addresses.labelIn(name);
  };
  const previews = daemon.proxy.handlers((request) => labelOf(request) ?? "");
  const pick = (request: IncomingMessage) => (labelOf(request) ? previews : api);
  return {
    request: (request, response) => recovered.then(() => pick(request).request(request, response)),
    upgrade: (request, socket, head) => {
      socket.on("error", () => socket.destroy());
      void recovered.then(() => pick(request).upgrade(request, socket, head));
    },
  };
}

/** A port that the user chose must be had. Otherwise it is the last one used, then the default, then any. */
async function takePort(
  daemon: Daemon,
  handlers: HttpHandlers,
  { waitForIt }: { waitForIt: boolean },
): Promise<boolean> {
  const { store } = daemon.context;
  const { port: chosen, listen } = daemon.settings;
  const listenOn = (port: number) =>
    listenOnLoopback(port, handlers, listen).catch((cause) => {
      if (!hasErrno(cause, "EADDRNOTAVAIL", "EAFNOSUPPORT")) throw cause;
      throw new BaseforkError("invalid_settings", `${listen} is not an address of this machine.`, {
        hint: "Correct `listen` in config.toml.",
        cause,
      });
    });
  const wanted = chosen || daemon.port() || (chosen ?? defaultPort);
  let listener = await listenOn(wanted);
  if (!listener && !(waitForIt && wanted === daemon.port())) {
    if (chosen) {
      throw new BaseforkError(
        "port_in_use",
        `The daemon can't listen on port ${chosen}: it is taken, or reserved for root.`,
        {
          hint: "Set BASEFORK_PORT to another port, or to 0 for any free one.",
        },
      );
    }
    listener = await listenOn(0);
  }
  store.write(() => store.remember("port", String(listener?.port ?? wanted)));
  return listener !== undefined;
}
