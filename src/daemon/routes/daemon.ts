import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { z } from "zod";
import { type DaemonInfo, daemonInfo } from "../../api/daemon.ts";
import { diagnosis } from "../../api/doctor.ts";
import { version } from "../../api/version.ts";
import { diagnoseAll } from "../../providers/diagnosis.ts";
import type { Daemon } from "../wiring.ts";
import { type Api, jsonResponses, responses } from "./route.ts";

const doctorQuery = z.object({ provider: z.string().optional().describe("Tries this provider alone") });

function providersFor({ context, settings }: Daemon, { provider }: z.infer<typeof doctorQuery>) {
  const inUse = [settings.defaultProvider, ...context.store.projects.list().map((project) => project.provider)];
  return [...new Set(provider === undefined ? inUse : [provider])].map(context.provider);
}

export function addDaemonRoutes(api: Api, daemon: Daemon, shutDown: () => void): void {
  api.openapi(
    {
      method: "get",
      path: "/v1/daemon",
      summary: "Describe the daemon",
      responses: jsonResponses("The daemon", daemonInfo),
    },
    (c) => {
      const url = daemon.settings.publicUrl?.origin ?? `http://127.0.0.1:${daemon.port()}`;
      return c.json({ pid: process.pid, url, port: daemon.port(), version } satisfies DaemonInfo);
    },
  );

  // For a load balancer, so it needs no token, and is no part of the API's description.
  api.get("/healthz", (c) => (daemon.context.store.isWorker ? c.text("ok\n") : c.text("replaced\n", 503)));

  api.openapi(
    {
      method: "get",
      path: "/metrics",
      summary: "Read the metrics, in Prometheus's text format",
      responses: responses("The metrics", { "text/plain": z.string() }),
    },
    async (c) => {
      const { registry } = daemon.metrics;
      return c.text(await registry.metrics(), 200, { "content-type": registry.contentType });
    },
  );

  api.openapi(
    {
      method: "delete",
      path: "/v1/daemon",
      summary: "Cancel the operations and stop the daemon. Tasks keep running",
      responses: responses("Empty. The connection closes when the daemon has exited", { "text/plain": z.string() }),
    },
    (c) => {
      c.env.outgoing.writeHead(200, { "content-type": "text/plain" }).write("\n", shutDown);
      return RESPONSE_ALREADY_SENT;
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/doctor",
      summary: "Try what sandboxes need from one provider, or from those in use",
      request: { query: doctorQuery },
      responses: jsonResponses("Each check, and what would install the missing packages", diagnosis),
    },
    async (c) => c.json(await diagnoseAll(providersFor(daemon, c.req.valid("query")), {})),
  );

  api.openapi(
    {
      method: "post",
      path: "/v1/doctor",
      summary: "Install the missing tools that belong in the home, then try what sandboxes need",
      request: { query: doctorQuery },
      responses: jsonResponses("Each check, and what would install the missing packages", diagnosis),
    },
    async (c) => c.json(await diagnoseAll(providersFor(daemon, c.req.valid("query")), { fix: true })),
  );
}
