import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { BaseforkError } from "../../protocol/errors.ts";
import { layout } from "../../protocol/layout.ts";

/* The parts of the Docker Engine API that the agent uses. */

export interface ImageRecord {
  Id: string;
  Config: {
    Env?: string[] | null;
    Entrypoint?: string[] | null;
    WorkingDir?: string;
    Volumes?: Record<string, unknown> | null;
  } | null;
}

export interface ContainerRecord {
  Id: string;
  Name: string;
  RestartCount: number;
  State: {
    Running: boolean;
    Restarting: boolean;
    Pid: number;
    ExitCode: number;
    StartedAt: string;
    Health?: { Status: "starting" | "healthy" | "unhealthy"; Log: { Output: string }[] | null };
  };
  Config: {
    Tty: boolean;
    WorkingDir: string;
    StopSignal?: string;
    StopTimeout?: number;
    ExposedPorts?: Record<string, unknown>;
    /** `Timeout` is in nanoseconds. */
    Healthcheck?: { Test?: string[]; Timeout?: number };
  };
  HostConfig: { NetworkMode: string };
  NetworkSettings: {
    Ports: Record<string, { HostPort: string }[] | null> | null;
    Networks: Record<string, { IPAddress: string; Aliases: string[] | null }> | null;
  };
}

interface Sending {
  /** JSON, or an archive's bytes. */
  body?: object | AsyncIterable<Buffer>;
  signal?: AbortSignal;
}

export function open(method: string, path: string, { body, signal }: Sending = {}): Promise<IncomingMessage> {
  const isArchive = body !== undefined && Symbol.asyncIterator in body;
  const headers = { "content-type": isArchive ? "application/x-tar" : "application/json" };
  return new Promise((resolve, reject) => {
    const call = request({ socketPath: layout.engineSocket, method, path, headers, signal, agent: false }, resolve);
    call.on("error", reject);
    if (isArchive) pipeline(body, call).catch(reject);
    else call.end(JSON.stringify(body));
  });
}

/** The engine's answer; undefined if it has no such thing, or nothing to say. */
export async function ask<Answer>(method: string, path: string, sending?: Sending): Promise<Answer | undefined> {
  const response = await open(method, path, sending);
  const answer = await text(response);
  const { statusCode = 0 } = response;
  if (statusCode === 404 || (statusCode < 400 && answer === "")) return undefined;
  if (statusCode < 400) return JSON.parse(answer);
  throw new BaseforkError("sandbox_failed", `The task's Docker engine refused a request: ${answer.trim()}`, {
    hint: "Stop the task and start it again. Its files and volumes are kept.",
  });
}

export const inspectImage = (name: string) =>
  ask<ImageRecord>("GET", `/images/${encodeURIComponent(name)}/json`).catch(() => undefined);

export const inspectContainer = (id: string) => ask<ContainerRecord>("GET", `/containers/${id}/json`);

export const filters = (wanted: Record<string, string[] | Record<string, true>>) =>
  `filters=${encodeURIComponent(JSON.stringify(wanted))}`;

/** The ids of the containers, running or not, that have all these labels. */
export async function containersWith(...label: string[]): Promise<string[]> {
  const found = await ask<{ Id: string }[]>("GET", `/containers/json?all=1&${filters({ label })}`);
  return (found ?? []).map(({ Id }) => Id);
}
