import { request } from "node:http";
import type { Socket } from "node:net";
import type { Preview } from "../profile/profile.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import type { Run } from "./run.ts";

export interface Probe {
  healthy: boolean;
  /** Undefined if no HTTP answer came. */
  status: number | undefined;
}

/** A health path must answer 2xx or 3xx. Without one, `/` must answer below 500. */
export async function probe(
  agent: AgentClient,
  preview: Preview,
  port: number,
  signal: AbortSignal,
  hostname = "localhost",
): Promise<Probe> {
  const channel = await agent.dial(port);
  const status =
    channel &&
    (await new Promise<number | undefined>((resolve) => {
      const { pathname, search } = new URL(preview.healthPath ?? "/", "http://localhost");
      request({
        createConnection: () => channel as Socket,
        path: pathname + search,
        headers: { host: `${hostname}:${port}`, accept: "text/html,*/*", "user-agent": "basefork-health" },
        signal,
      })
        .on("response", (response) => {
          resolve(response.statusCode);
          // The rest is read, so that the server sees no broken pipe, until the signal cuts off an endless body.
          response.on("error", () => {}).resume();
        })
        .on("error", () => resolve(undefined))
        .end();
    }));
  return { status, healthy: status !== undefined && status < (preview.healthPath ? 400 : 500) };
}

/**
 * Asks under a name like a preview's, and warns if the server refuses it: Django with 400, Rails and Vite with 403. A
 * refusal says nothing of the app's health, so the server is then asked as `localhost`.
 */
export async function probeByName(run: Run, preview: Preview, port: number, signal: AbortSignal): Promise<Probe> {
  const named = await probe(run.agent, preview, port, signal, "preview.localhost");
  if (named.status === undefined || named.status < 400 || named.status >= 500) return named;
  const plain = await probe(run.agent, preview, port, signal);
  if (plain.healthy && (named.status === 400 || (named.status === 403 && plain.status !== 403))) {
    run.operation.warn({
      code: "host_refused",
      message: `Preview ${preview.name} answers ${named.status}, so its server may refuse the preview's host name. Allow the names under localhost: in Django, add ".localhost" to ALLOWED_HOSTS.`,
    });
  }
  return plain;
}
