import { readFileSync } from "node:fs";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { hasErrno } from "../../protocol/errors.ts";
import { layout } from "../../protocol/layout.ts";
import { folderOf } from "../private-proc.ts";
import { listenersOf } from "../services/supervisor.ts";

/** A dev server whose file watcher can be shown to have caught up. */
export interface DevServer {
  framework: "next" | "vite";
  /** Its project's folder. */
  root: string;
  port: number;
}

/** What listens in a service, if all of that is Next.js or Vite. Otherwise, or if nothing listens yet, undefined. */
export function findDevServers(service: string): DevServer[] | undefined {
  const servers = listenersOf(service).map(({ pid, ports }) => {
    try {
      const command = readFileSync(`/proc/${pid}/cmdline`, "utf8");
      const root = folderOf(pid);
      const framework = /^next-server\b/.test(command) ? "next" : /\/vite(\.js)?\0/.test(command) ? "vite" : undefined;
      // Its other ports, for debuggers and workers, are higher.
      return (
        framework && `${root}/`.startsWith(`${layout.workspace}/`) && { framework, root, port: Math.min(...ports) }
      );
    } catch {
      return undefined;
    }
  });
  return servers.length > 0 && servers.every(Boolean) ? (servers as DevServer[]) : undefined;
}

export interface Answer {
  status: number;
  body: string;
  /** Where it came from, after a redirect. */
  path: string;
}

/** Requests a path, following one redirect within the server. */
export async function ask(server: DevServer, path: string, signal: AbortSignal, mayFollow = true): Promise<Answer> {
  const headers = { host: `localhost:${server.port}`, accept: "*/*" };
  const from = (host: string) =>
    new Promise<import("node:http").IncomingMessage>((resolve, reject) => {
      get({ host, port: server.port, path, headers, signal, agent: false }, resolve).on("error", reject);
    });
  const response = await from("127.0.0.1").catch((error) =>
    hasErrno(error, "ECONNREFUSED") ? from("::1") : Promise.reject(error),
  );
  const body = await text(response);
  const { location } = response.headers;
  if (mayFollow && location?.startsWith("/")) return ask(server, location, signal, false);
  return { status: response.statusCode ?? 0, body, path };
}
