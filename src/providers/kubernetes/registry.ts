import type { Readable } from "node:stream";
import { EnvHttpProxyAgent, request } from "undici";
import { BaseforkError } from "../../protocol/errors.ts";
import { authorizationIn, parseBearer, tokenUrl } from "../bearer.ts";
import { credentialsFor } from "../docker/credentials.ts";
import type { Settings } from "./settings.ts";

const answerMs = 30_000;
/** A registry may check or move a large layer before it answers. */
const uploadMs = 10 * 60_000;
const mostReplyBytes = 16 * 2 ** 20;

export const manifestType = "application/vnd.oci.image.manifest.v1+json";

export interface Blob {
  digest: string;
  size: number;
  /** Called again if the registry first asks for credentials. */
  bytes(): Buffer | Readable;
}

interface Call {
  method: "GET" | "POST" | "PUT" | "DELETE";
  /** Relative to the repository. */
  path: string;
  body?: Omit<Blob, "digest"> & { type: string };
}

interface Reply {
  status: number;
  text: string;
}

/** The little of the OCI distribution API that checkpoints need, on one repository, with `docker login`'s credentials. */
export class Repository {
  /** As an image's name starts. */
  readonly name: string;
  readonly #url: URL;
  readonly #path: string;
  readonly #dispatcher: EnvHttpProxyAgent;
  #authorization: string | undefined;

  /** `address` is `[http://]HOST/PATH`. */
  constructor(address: string) {
    this.name = address.replace(/^https?:\/\//, "");
    const [host = "", ...path] = this.name.split("/");
    const isLoopback = /^(localhost|127(\.\d+){3})(:|$)/.test(host);
    const scheme = /^(https?):\/\//.exec(address)?.[1] ?? (isLoopback ? "http" : "https");
    this.#path = path.join("/");
    this.#url = new URL(`${scheme}://${host === "docker.io" ? "registry-1.docker.io" : host}/v2/${this.#path}/`);
    this.#dispatcher = new EnvHttpProxyAgent({ maxResponseSize: mostReplyBytes, ...(isLoopback && { noProxy: "*" }) });
  }

  async tags(): Promise<string[]> {
    const tags: string[] = [];
    for (let path: string | undefined = "tags/list?n=1000"; path; ) {
      const page = await this.#send({ method: "GET", path }, "NAME_UNKNOWN");
      tags.push(...((page && JSON.parse(page.text).tags) ?? []));
      path = /<([^>]+)>;\s*rel="?next/.exec(String(page?.headers.link))?.[1];
    }
    return tags;
  }

  async manifest(tag: string): Promise<string | undefined> {
    return (await this.#send({ method: "GET", path: `manifests/${tag}` }, "_UNKNOWN"))?.text;
  }

  async putManifest(tag: string, manifest: string): Promise<void> {
    const bytes = Buffer.from(manifest);
    const body = { type: manifestType, size: bytes.length, bytes: () => bytes };
    await this.#send({ method: "PUT", path: `manifests/${tag}`, body });
  }

  async deleteManifest(digest: string): Promise<void> {
    await this.#send({ method: "DELETE", path: `manifests/${digest}` }, "_UNKNOWN");
  }

  async putBlob({ digest, ...body }: Blob): Promise<void> {
    const upload = await this.#send({ method: "POST", path: "blobs/uploads/" });
    const url = new URL(String(upload?.headers.location), this.#url);
    url.searchParams.set("digest", digest);
    await this.#send({ method: "PUT", path: url.href, body: { ...body, type: "application/octet-stream" } });
  }

  /** Tries to list, push and delete, and changes nothing. */
  async tryAccess(): Promise<void> {
    await this.tags();
    const upload = await this.#send({ method: "POST", path: "blobs/uploads/" });
    // Not every registry can cancel an upload, and all drop an unfinished one in time.
    await this.#send({ method: "DELETE", path: String(upload?.headers.location) }).catch(() => {});
    await this.deleteManifest(`sha256:${"0".repeat(64)}`);
  }

  /** Undefined for a 404 whose text holds `absent`: one from a proxy in between says nothing of what exists. */
  async #send({ method, path, body }: Call, absent?: string) {
    const url = new URL(path, this.#url);
    const attempt = () => {
      const authorization = url.host === this.#url.host ? this.#authorization : undefined;
      const sized = body && { "content-type": body.type, "content-length": String(body.size) };
      return this.#fetch(url, method, { accept: manifestType, authorization, ...sized }, body?.bytes());
    };
    let reply = await attempt();
    const challenge = reply.headers["www-authenticate"];
    if (reply.status === 401 && challenge && url.host === this.#url.host) {
      this.#authorization = await this.#answer(String(challenge));
      reply = await attempt();
    }
    if (reply.status === 404 && absent && reply.text.includes(absent)) return undefined;
    if (reply.status >= 300) throw this.#failure(reply);
    return reply;
  }

  async #answer(header: string): Promise<string | undefined> {
    const { username, password, identitytoken } = (await credentialsFor(this.name, process.env)) ?? {};
    const basic = username && `Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;
    const challenge = parseBearer(header);
    if (!challenge) return basic;
    const { realm, service, scope = `repository:${this.#path}:pull` } = challenge;
    let reply: Reply;
    if (identitytoken) {
      const form = { service, scope, grant_type: "refresh_token", refresh_token: identitytoken, client_id: "basefork" };
      const headers = { "content-type": "application/x-www-form-urlencoded" };
      reply = await this.#fetch(realm, "POST", headers, Buffer.from(String(new URLSearchParams(form))));
    } else {
      reply = await this.#fetch(tokenUrl(challenge, scope), "GET", { authorization: basic });
    }
    if (reply.status !== 200) throw this.#failure(reply);
    return authorizationIn(reply.text);
  }

  async #fetch(
    url: URL,
    method: Call["method"],
    headers: Record<string, string | undefined>,
    body?: Buffer | Readable,
  ) {
    const timeouts = { headersTimeout: method === "PUT" ? uploadMs : answerMs, bodyTimeout: answerMs };
    try {
      const response = await request(url, { dispatcher: this.#dispatcher, method, headers, body, ...timeouts });
      return { status: response.statusCode, headers: response.headers, text: await response.body.text() };
    } catch (cause) {
      const { message, code } = cause as NodeJS.ErrnoException;
      throw new BaseforkError("provider_unavailable", `Can't reach the registry at ${url.host}: ${message || code}`, {
        hint: "Check `registry` under [kubernetes] in config.toml. One with no TLS is written with http:// in front.",
        cause,
      });
    }
  }

  #failure({ status, text }: Reply): BaseforkError {
    const { host } = this.#url;
    const said = /"message":\s*"(.*?)"/.exec(text)?.[1] ?? text.trim().slice(0, 300);
    const hints: Record<number, string> = {
      401: `Run \`docker login ${host}\` as the daemon's user, or point its DOCKER_CONFIG to a folder with a config.json.`,
      403: `The daemon must be allowed to pull, push and delete in ${this.name}.`,
      405: "The registry must allow deletion. For Distribution, set REGISTRY_STORAGE_DELETE_ENABLED=true.",
    };
    const code = status === 401 || status === 429 || status >= 500 ? "provider_unavailable" : "provider_refused";
    return new BaseforkError(code, `The registry at ${host} answered ${status}: ${said}`, {
      hint:
        hints[status] ?? "Check the registry's log and free space, and `registry` under [kubernetes] in config.toml.",
    });
  }
}

/** The home's own repository. */
export function repositoryOf({ registry }: Settings, homeId: string): Repository {
  if (registry) return new Repository(`${registry}/${homeId}`);
  throw new BaseforkError("provider_unavailable", "The kubernetes provider has no registry to keep checkpoints in.", {
    hint: 'Set `registry = "registry.example.com/basefork"` under [kubernetes] in config.toml.',
  });
}
