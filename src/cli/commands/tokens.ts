import type { Command } from "@commander-js/extra-typings";
import type { TokenInfo } from "../../sdk/index.ts";
import { examples, labelOption, parseDuration } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { table } from "../text.ts";

function scopeOf({ project, labels, metrics }: TokenInfo): string {
  const limits = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
  if (project !== null) limits.unshift(`project ${project}`);
  return metrics ? "metrics" : limits.join(", ") || "everything";
}

const endOf = ({ expiresAt }: TokenInfo) =>
  expiresAt === null ? "never expires" : `${new Date(expiresAt) > new Date() ? "expires" : "expired"} ${expiresAt}`;

export function addTokens(program: Command, invocation: Invocation): void {
  const group = program.command("token").description("Look after the tokens that remote clients use");

  group
    .command("create")
    .description("Make a token, and print it once. --project limits it to one project")
    .argument("[name]", "what it is for")
    .option(...labelOption("limit it to what has this label, and give the label to all that it makes"))
    .option("--metrics", "limit it to reading /metrics")
    .option("--expires <duration>", "how long it lasts, or never (default: 30d)", (text) =>
      text === "never" ? ("never" as const) : parseDuration(text),
    )
    .addHelpText(
      "after",
      examples("basefork token create ada --label owner=ada", "basefork token create ci --project shop --expires 90d"),
    )
    .action(async (name, { label: labels, metrics, expires }) => {
      const { tokens } = await invocation.client();
      const expiresInMs = expires === "never" ? null : expires;
      const made = await tokens.create({ name, project: invocation.scope.project, labels, metrics, expiresInMs });
      invocation.print(made, ({ token }) => token);
      if (!invocation.json) invocation.note(`Token ${made.id} covers ${scopeOf(made)}, and ${endOf(made)}.`);
    });

  group
    .command("ls")
    .description("List the tokens")
    .addHelpText("after", examples("basefork token ls"))
    .action(async () => {
      const all = await (await invocation.client()).tokens.list();
      const rows = all.map((token) => [token.id, token.name ?? "", scopeOf(token), endOf(token)]);
      invocation.print(all, () => (rows.length > 0 ? table(rows) : "No tokens."));
    });

  group
    .command("revoke")
    .description("Revoke a token, which ends its open calls and its links to previews")
    .argument("<id>", "its id, as `token ls` shows it")
    .addHelpText("after", examples('basefork token revoke "$TOKEN_ID"'))
    .action(async (id) => {
      invocation.print(await (await invocation.client()).tokens.revoke(id), () => `Revoked ${id}.`);
    });
}
