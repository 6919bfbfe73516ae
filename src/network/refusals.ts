import { BaseforkError } from "../protocol/errors.ts";
import { Masker } from "../protocol/masker.ts";
import { isListed, type Policy, standing } from "./policy.ts";
import type { Destination } from "./rules.ts";

/** Something that a sandbox tried to reach and couldn't. */
export interface Refusal {
  /** When it last happened, in milliseconds since 1970. */
  at: number;
  /** One line: what was refused, and what would allow it. */
  text: string;
}

const withPort = (host: string | undefined, port: number | undefined) => (port ? `${host}:${port}` : `${host}`);

export const destinationText = ({ name, address, port }: Destination) =>
  withPort(name ?? address, port) + (name && address ? ` (${address})` : "");

export function explainRefusal(policy: Policy, protocol: "TCP" | "UDP" | "DNS", destination: Destination): string {
  const { name, address, port } = destination;
  const refused = `Refused ${protocol === "DNS" ? "the lookup of" : `${protocol} to`} ${destinationText(destination)}.`;
  const ofHost = address ? standing(policy, address, port) : "public";
  if (ofHost === "reserved") return `${refused} No rule allows that address.`;
  const additions = [
    ...(isListed(policy, destination) ? [] : [`"${withPort(name ?? address, port)}" to network.egress in the profile`]),
    ...(ofHost === "closed" ? [`"${withPort(address, port)}" to network.allow_private in the host's config.toml`] : []),
  ];
  if (additions.length > 0) return `${refused} To allow it, add ${additions.join(", and ")}.`;
  // The name is allowed, so its address was dialled before the name had been looked up.
  return name && address ? explainRefusal(policy, protocol, { address, port }) : refused;
}

/** A name that was looked up may hold a secret, in lower case. */
export function masked(refusals: Refusal[], secrets: string[]): Refusal[] {
  const masker = new Masker(secrets.flatMap((value) => [value, value.toLowerCase()]));
  return refusals.map(({ at, text }) => ({ at, text: masker.mask(text) }));
}

const mostInError = 5;

/** A step or a service often fails because of a refusal, which its own output rarely shows. */
export async function withRefusals(error: unknown, since: number, read: () => Promise<Refusal[]>): Promise<unknown> {
  if (!(error instanceof BaseforkError) || !/^(step|service|preview|compose|image|build)_/.test(error.code))
    return error;
  const recent = (await read().catch(() => [])).filter(({ at }) => at >= since).slice(-mostInError);
  if (recent.length === 0) return error;
  const message = [error.message, "", ...recent.map(({ text }) => text)].join("\n");
  return new BaseforkError(error.code, message, { hint: error.hint, cause: error.cause });
}
