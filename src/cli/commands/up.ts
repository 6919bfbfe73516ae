import type { Command } from "@commander-js/extra-typings";
import { listNames } from "../../api/wording.ts";
import { examples, forceOption, labelOption, noWaitOption, providerOption } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { operateResuming, resumeOption } from "../resuming.ts";
import { taskSummary } from "../task-text.ts";
import { keepSyncing } from "./sync.ts";

export function addUp(program: Command, invocation: Invocation): void {
  program
    .command("up")
    .description("Bring this worktree up as a task, or sync the task if it exists")
    .argument("[task]", "the task's name; by default the branch's")
    .option("--ref <ref>", "run this branch, tag or commit instead of the working files")
    .option("--grant", "give a task made with --ref the project's granted secrets")
    .option("--watch", "then keep syncing, until Ctrl-C")
    .option("--rebase", "move the task to the base that its source now calls for")
    .option(...providerOption)
    .option(...forceOption)
    .option(...labelOption("label the task"))
    .option(...resumeOption)
    .option(...noWaitOption)
    .addHelpText(
      "after",
      examples(
        "basefork up",
        "basefork up --watch",
        "basefork up fix-login -C ../fix-login",
        "basefork up review --ref origin/fix",
      ),
    )
    .action(async (name, { watch, label: labels, ...given }) => {
      const flags = { ...given, labels };
      const basefork = await invocation.client();
      if (invocation.interactive && flags.ref === undefined) await offerGrant(invocation);
      const task = await operateResuming(invocation, (options) =>
        basefork.up({ ...invocation.scope, name, ...flags, ...options }),
      );
      invocation.print(task, taskSummary);
      if (watch) await keepSyncing(invocation, task, flags.force);
    });

  program
    .command("new")
    .description("Make an app from a template, and start it")
    .argument("<name>", "the app's name")
    .option("--template <name>", "the template (default: nextjs)")
    .option("--no-start", "only record the app; its first use starts it")
    .option(...providerOption)
    .option(...labelOption("label the app"))
    .option(...resumeOption)
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork new hello", "basefork new blog --no-start --label owner=ada"))
    .action(async (name, { label: labels, ...given }) => {
      const flags = { ...given, labels };
      const basefork = await invocation.client();
      invocation.print(
        await operateResuming(invocation, (options) => basefork.create({ name, ...flags, ...options })),
        taskSummary,
      );
    });
}

async function offerGrant(invocation: Invocation): Promise<void> {
  const { secrets } = await invocation.client();
  // If the project can't be read, `up` itself says why.
  const report = await secrets.list(invocation.scope).catch(() => undefined);
  const names =
    report?.secrets.filter(({ granted, needsShared }) => !granted && !needsShared).map(({ name }) => name) ?? [];
  if (names.length === 0) return;
  const question = `The profile asks for ${listNames(names, 50)}. Let this project's sandboxes have them?`;
  if (await invocation.confirm(question, { byDefault: false })) {
    await invocation.operate((options) => secrets.grant({ ...invocation.scope, ...options }));
  }
}
