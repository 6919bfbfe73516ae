import { createHash } from "node:crypto";
import { z } from "zod";
import { listNames } from "../api/wording.ts";
import { dockerHub, fullName, type ImageReference, isOnLoopback, parseReference } from "../profile/image-reference.ts";
import { withDeadline } from "../protocol/deadline.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { authorizationIn, parseBearer, tokenUrl } from "./bearer.ts";
import type { Image } from "./contract.ts";

/*
 * Whoever pulls for a provider (skopeo, an engine, a cluster's node, a cloud) has images and credentials of its own, and
 * goes wherever a registry sends it. So an untrusted profile may name only a registry that the host trusts, and the
 * provider is given only a digest that this registry showed to a caller with no credentials.
 */

const answerMs = 30_000;
const mostBytes = 4 * 2 ** 20;
const mostManifests = 16;

const withheld =
  "A remote client's project gets neither the host's images nor its credentials, and a task made with --ref needs --grant.";

/** The image for a profile that isn't trusted. It shares no base with the same image for one that is. */
export function asPublic(image: Image, name: string, registries: readonly string[]): Image {
  const registry = parseReference(name)?.registry ?? name;
  if (registries.includes(registry)) return { ...image, id: `${image.id}-public`, anonymous: true };
  throw new BaseforkError("forbidden", `This project can't take its image from ${registry}.`, {
    hint: `A remote client's project, or --ref without --grant, may use public_registries in the host's config.toml: ${listNames([...registries]) || "none"}.`,
  });
}

/** The image to give to `create`: as it is, or for an anonymous one, with the digest that anybody can pull now. */
export async function pinnedIfPublic(image: Image, signal: AbortSignal): Promise<Image> {
  const reference = image.anonymous && parseReference(image.reference ?? "");
  if (!reference) return image;
  const { EnvHttpProxyAgent, fetch } = await import("undici");
  const dispatcher = new EnvHttpProxyAgent({
    maxResponseSize: mostBytes,
    ...(isOnLoopback(reference) && { noProxy: "*" }),
  });
  const options = { dispatcher, signal: withDeadline(signal, answerMs) };
  try {
    const version = await checkedDigest(reference, (url, headers) => fetch(url, { ...options, headers }));
    return { ...image, reference: fullName({ ...reference, version }) };
  } catch (cause) {
    signal.throwIfAborted();
    const { message } = ((cause as Error).cause ?? cause) as Error;
    throw new BaseforkError("image_unavailable", `The image ${image.reference} could not be fetched: ${message}.`, {
      hint: `Check the name, and that the host can reach ${reference.registry}. ${withheld}`,
      cause,
    });
  } finally {
    await dispatcher.destroy();
  }
}

type Get = (url: string | URL, headers?: Record<string, string>) => ReturnType<typeof import("undici").fetch>;

const accept = [
  "application/vnd.oci.image.index.v1+json",
  "application/vnd.oci.image.manifest.v1+json",
  "application/vnd.docker.distribution.manifest.list.v2+json",
  "application/vnd.docker.distribution.manifest.v2+json",
].join(", ");

/** Reads the image's manifest, and those that it lists for the machines that a sandbox may run on. */
async function checkedDigest(reference: ImageReference, get: Get): Promise<string> {
  const host = reference.registry === dockerHub ? `registry-1.${dockerHub}` : reference.registry;
  const base = `${isOnLoopback(reference) ? "http" : "https"}://${host}/v2/${reference.repository}/manifests`;
  const headers: Record<string, string> = { accept };
  const digests: string[] = [];
  const versions = [reference.version];
  for (const version of versions) {
    let response = await get(`${base}/${version}`, headers);
    const challenge = parseBearer(response.headers.get("www-authenticate") ?? "");
    if (response.status === 401 && challenge) {
      const granted = await get(tokenUrl(challenge, `repository:${reference.repository}:pull`));
      headers.authorization = authorizationIn(await succeeded(granted).text());
      response = await get(`${base}/${version}`, headers);
    }
    const bytes = Buffer.from(await succeeded(response).arrayBuffer());
    const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
    if (version.includes(":") && version !== digest) throw new Error("its manifest has another digest");
    digests.push(digest);
    if (versions.push(...listedIn(bytes.toString())) > mostManifests) throw new Error("it lists too many manifests");
  }
  return String(digests[0]);
}

function succeeded(response: Awaited<ReturnType<Get>>) {
  if (!response.ok) throw new Error(`the registry answered ${response.status} ${response.statusText}`);
  return response;
}

const ignored = (...keys: string[]) => Object.fromEntries(keys.map((key) => [key, z.unknown().optional()]));

// Strict, since Go matches keys in any case. `urls` is left out: an engine would fetch from those addresses.
const descriptorKeys = ignored("mediaType", "size", "annotations", "artifactType", "data");
const descriptor = z.strictObject({ ...descriptorKeys, digest: z.string().regex(/^sha256:[0-9a-f]{64}$/) });
const platform = z.strictObject({
  ...ignored("variant", "os.version", "os.features", "features"),
  os: z.string(),
  architecture: z.string(),
});
const manifest = z.strictObject({
  ...ignored("mediaType", "artifactType", "annotations", "subject"),
  schemaVersion: z.literal(2),
  config: descriptor.optional(),
  layers: z.array(descriptor).optional(),
  manifests: z.array(descriptor.extend({ platform: platform.optional() })).optional(),
});

const isElsewhere = ({ os, architecture }: z.output<typeof platform>) =>
  /^(windows|unknown)$/.test(os) || /^(ppc64le|s390x|riscv64|mips64le|loong64)$/.test(architecture);

const stringsIn = (json: string) => json.replace(/\\./g, "").split('"').length;

/** The digests of the manifests that this one lists. Throws for one that an engine might read in another way. */
function listedIn(text: string): string[] {
  const value = JSON.parse(text);
  const { data } = manifest.safeParse(value);
  const repeatsKey = stringsIn(text) !== stringsIn(JSON.stringify(value));
  if (!data || repeatsKey) throw new Error("its manifest names files outside the registry, or has unknown keys");
  return (data.manifests ?? []).flatMap(({ digest, platform }) => (platform && isElsewhere(platform) ? [] : digest));
}
