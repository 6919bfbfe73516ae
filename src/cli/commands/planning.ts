import type { Command } from "@commander-js/extra-typings";
import { listNames } from "../../api/wording.ts";
import type { AgentSetup, PlanReport, ProfileProposal } from "../../sdk/index.ts";
import { examples, noWaitOption, providerOption } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { operateResuming, resumeOption } from "../resuming.ts";
import { printable, table } from "../text.ts";

export function addPlanning(program: Command, invocation: Invocation): void {
  program
    .command("init")
    .description("Write the detected profile to .basefork/sandbox.toml")
    .option("--agents", "also give coding agents instructions and the MCP server; a profile that exists is kept")
    .addHelpText("after", examples("basefork init", "basefork init --agents"))
    .action(async ({ agents }) => {
      const basefork = await invocation.client();
      if (agents) invocation.print(await basefork.initAgents(invocation.scope), describeSetup);
      else invocation.print(await basefork.init(invocation.scope), describeProfile);
    });

  program
    .command("plan")
    .description("Show what was detected, and which setup steps would run and why")
    .option(...providerOption)
    .addHelpText("after", examples("basefork plan", "basefork plan --json"))
    .action(async (flags) => {
      const plan = await (await invocation.client()).plan({ ...invocation.scope, ...flags });
      const warnings = plan.warnings.map(({ message }) => printable(`Warning: ${message}`));
      invocation.print(plan, () => [summary(plan), ...composeTables(plan), ...steps(plan), ...warnings].join("\n\n"));
    });

  program
    .command("provision")
    .description("Build the project's base ahead of its first task")
    .option(...providerOption)
    .option(...resumeOption)
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork provision", "basefork provision --resume"))
    .action(async (flags) => {
      const basefork = await invocation.client();
      const plan = await operateResuming(invocation, (options) =>
        basefork.provision({ ...invocation.scope, ...flags, ...options }),
      );
      invocation.print(plan, () =>
        [...steps(plan), printable(`The base of ${plan.project} is ${plan.base.state}.`)].join("\n\n"),
      );
    });
}

const describeProfile = ({ path, text }: ProfileProposal) => printable(`${text}\nWrote ${path}`);

function describeSetup({ profile, files }: AgentSetup): string {
  const skipped = "a link takes it out of the repository";
  const rows = files.map(({ change, path }) => [change, path, change === "skipped" ? skipped : ""]);
  return (profile ? `${describeProfile(profile)}\n\n` : "") + table(rows);
}

function summary({ project, profile, profileFile, detected, compose, image, tools, base }: PlanReport): string {
  const { start, service = [] } = profile as { start?: string; service?: { command?: string; preset?: string }[] };
  const runs = [...service.flatMap(({ command, preset }) => command ?? preset ?? []), ...(start ? [start] : [])];
  const rows = [
    ["Project", project],
    ["Profile", profileFile ?? "detected (`basefork init` writes it down)"],
    ["Stack", detected.stack],
    ["Runtime", detected.runtime],
    ["Image", image ?? ""],
    ["Toolchain", tools.map(({ name, version, origin }) => `${name} ${version} (${origin})`).join(", ")],
    ["Package manager", detected.packageManager ?? ""],
    [
      "Runs",
      listNames(
        runs.map((command) => command.trim().replace(/\n.*/s, "…")),
        5,
      ) || (compose ? "" : "nothing"),
    ],
    ["Ports", detected.ports.join(", ")],
    ["Base", base.state === "none" ? "not provisioned yet" : base.state],
  ];
  return table(rows.filter(([, value]) => value)) + (base.error ? `\n\n${printable(base.error)}` : "");
}

function composeTables({ compose }: PlanReport): string[] {
  const services = (compose?.services ?? []).map(({ name, image, built, ports, file, line }) => [
    name,
    built ? "(built)" : (image ?? ""),
    listNames(
      ports.map(({ published, target, protocol }) => `${published ? `${published}:` : ""}${target}/${protocol}`),
      5,
    ),
    `${file}:${line}`,
  ]);
  const candidates = (compose?.previewCandidates ?? []).map(({ service, port, file, line }) => [
    service,
    String(port),
    `${file}:${line}`,
  ]);
  return [
    [["COMPOSE SERVICE", "IMAGE", "PORTS", "AT"], ...services],
    [["PREVIEW CANDIDATE", "PORT", "AT"], ...candidates],
  ].flatMap((rows) => (rows.length > 1 ? table(rows) : []));
}

const steps = (plan: PlanReport) =>
  plan.steps.length > 0
    ? [table([["STEP", "STATE", "WHY"], ...plan.steps.map(({ id, state, reason }) => [id, state, reason])])]
    : [];
