import { definitions } from "../../src/providers/catalog.ts";
import type { Capabilities } from "../../src/providers/contract.ts";
import { code, table } from "./markdown.ts";

const abilities: Record<string, (capabilities: Capabilities) => boolean> = {
  'Enforces `egress = "public"`': ({ egress }) => egress.includes("public"),
  'Enforces `egress = "none"`': ({ egress }) => egress.includes("none"),
  "Enforces an egress list": ({ egress }) => egress.includes("list"),
  "Runs Compose": ({ engine }) => engine,
  "Pauses a task": ({ pause }) => pause,
  "Gives previews a `publicUrl`": ({ publicUrl }) => publicUrl,
  "Shares a package cache among a project's bases": ({ packageCache }) => packageCache,
  "Keeps a checkpoint after every setup step": ({ cheapCheckpoints }) => cheapCheckpoints,
  "Checkpoints keep nanoseconds, sparse files and sockets": ({ exactFiles }) => exactFiles,
};

/** What each provider can do with its default settings. */
export function capabilityTable(): string {
  const all = definitions.map((it) => it.capabilities(it.settings.parse(undefined)));
  return table(
    ["Can", ...definitions.map(({ name }) => code(name))],
    Object.entries(abilities).map(([title, has]) => [title, ...all.map((each) => (has(each) ? "yes" : "no"))]),
  );
}
