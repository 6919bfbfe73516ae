import { z } from "zod";
import type { Warning } from "../api/warning.ts";
import { ruleText } from "./rule-text.ts";
import { parseRules, type Rule } from "./rules.ts";

/** What the host decides about its sandboxes' egress. No profile can change it. */
export interface HostNetwork {
  /** Private addresses, or the host's own, that count as public. */
  opened: Rule[];
  proxy?: HostProxy;
}

/** The host's HTTP proxy. Its URLs may hold a password. */
export interface HostProxy {
  /** For port 80. */
  http?: string;
  /** For every other port. */
  https?: string;
  /** What is reached without it. */
  bypass: Rule[];
  /** Whether it is given the address that the host resolved and checked, in place of the name. */
  byAddress: boolean;
}

/** Extra certificates slow Node's start, so only a gateway that speaks TLS to the proxy gets the `certificates` file. */
export function gatewayTrust({ proxy }: HostNetwork, certificates = ""): string {
  const speaksTls = [proxy?.http, proxy?.https].some((url) => url?.toLowerCase().startsWith("https:"));
  return `NODE_EXTRA_CA_CERTS=${speaksTls ? certificates : ""}`;
}

const opening = ruleText(({ range }) => {
  if (range === undefined) return "is a name: give the address or range that it resolves to";
  return range.startsWith("127.") ? "is a sandbox's own loopback: give another address of the host" : undefined;
});

/** As for curl, a proxy with no scheme speaks HTTP. */
function proxyUrl(text: string): string | undefined {
  const url = text.includes("://") ? text : `http://${text}`;
  return URL.canParse(url) && /^https?:$/.test(new URL(url).protocol) ? url : undefined;
}

const expectedProxy = 'must be a URL such as "http://proxy.example.com:3128", or false';

/** The `[network]` table of config.toml. */
export const networkSettings = z
  .strictObject({
    allow_private: z.array(opening).default([]),
    proxy: z.union([z.literal(false), z.string().refine(proxyUrl, expectedProxy)], expectedProxy).optional(),
    proxy_by_address: z.boolean().default(false),
  })
  .prefault({});

export function hostNetwork(
  table: z.output<typeof networkSettings>,
  env: NodeJS.ProcessEnv,
  warnings: Warning[],
): HostNetwork {
  const variable = (name: string) => (env[name.toLowerCase()] || env[name] || "").trim();
  const [http, https] = ["HTTP_PROXY", "HTTPS_PROXY"].map((name) => {
    const text = table.proxy ?? variable(name);
    const url = text ? proxyUrl(text) : undefined;
    if (text && !url) {
      warnings.push({ code: "proxy_ignored", message: `${name} is no HTTP proxy's URL, so sandboxes don't use it.` });
    }
    return url;
  });
  const exceptions = variable("NO_PROXY").split(/[\s,]+/);
  const opened = parseRules(table.allow_private);
  if ((!http && !https) || exceptions.includes("*")) return { opened };
  // A name there stands for those below it too, with or without a leading dot.
  const bypass = parseRules(
    exceptions.map((text) => text.replace(/^\*?\./, "")).flatMap((text) => [text, `*.${text}`]),
  );
  return { opened, proxy: { http, https, bypass, byAddress: table.proxy_by_address } };
}
