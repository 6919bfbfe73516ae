import type { IncomingMessage } from "node:http";
import { type HttpHandlers, hostnameOf, listenOnLoopback } from "../network/loopback.ts";
import { BaseforkError, hasErrno } from "../protocol/errors.ts";
import type { Daemon } from "./wiring.ts";

const defaultPort = 4099;

/** One port serves both: a name under `.localhost` or the custom domain is a preview, and any other is the API. */
export function onTcp(daemon: Daemon, api: HttpHandlers, recovered: Promise<void>): HttpHandlers {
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
export async function takePort(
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
