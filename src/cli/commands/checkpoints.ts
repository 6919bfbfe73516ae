import type { Command } from "@commander-js/extra-typings";
import type { CheckpointInfo } from "../../sdk/index.ts";
import { examples, noWaitOption, taskArgument } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { operateResuming, resumeOption } from "../resuming.ts";
import { taskSummary } from "../task-text.ts";
import { printable, table } from "../text.ts";

export function addCheckpoints(program: Command, invocation: Invocation): void {
  program
    .command("checkpoint")
    .description("Save a task's files and data as they are at this instant")
    .argument(...taskArgument)
    .argument("[name]", "by default checkpoint-1, checkpoint-2 and so on")
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork checkpoint", "basefork checkpoint fix-login before-migration"))
    .action(async (first, second, flags) => {
      const [task, name] = await invocation.taskAndOptional(first, second);
      const saved = await invocation.operate((options) => task.checkpoint(name, { ...flags, ...options }));
      invocation.print(saved, () => printable(`Saved checkpoint ${saved.name} of ${task.name}.`));
    });

  program
    .command("checkpoints")
    .description("List a task's checkpoints")
    .argument(...taskArgument)
    .addHelpText("after", examples("basefork checkpoints fix-login"))
    .action(async (name) => invocation.print(await (await invocation.task(name)).checkpoints(), describe));

  program
    .command("restore")
    .description("Take a task back to a checkpoint, after saving what it holds")
    .usage("[options] [task] <checkpoint>")
    .argument("<task>", "the task; may be left out inside its worktree")
    .argument("[checkpoint]", "the checkpoint's name")
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork restore fix-login before-migration"))
    .action(async (first, second, flags) => {
      const [task, name] = await invocation.taskAnd(first, second);
      invocation.print(
        await invocation.operate((options) => task.restore(name, { ...flags, ...options })),
        taskSummary,
      );
    });

  program
    .command("reset")
    .description("Make a task a new fork of its base, after saving what it holds")
    .argument(...taskArgument)
    .option(...resumeOption)
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork reset fix-login"))
    .action(async (name, flags) => {
      const task = await invocation.task(name);
      invocation.print(
        await operateResuming(invocation, (options) => task.reset({ ...flags, ...options })),
        taskSummary,
      );
    });

  program
    .command("fork")
    .description("Make a new task with all that this one holds")
    .usage("[options] [task] <new>")
    .argument("<task>", "the task; may be left out inside its worktree")
    .argument("[new]", "the new task's name")
    .option("--from <checkpoint>", "fork what the task held at this checkpoint")
    .option(...noWaitOption)
    .addHelpText(
      "after",
      examples("basefork fork fix-login other-idea", "basefork fork fix-login retry --from before-migration"),
    )
    .action(async (first, second, flags) => {
      const [task, name] = await invocation.taskAnd(first, second);
      invocation.print(await invocation.operate((options) => task.fork(name, { ...flags, ...options })), taskSummary);
    });
}

function describe(checkpoints: CheckpointInfo[]): string {
  if (checkpoints.length === 0) return "No checkpoints. `basefork checkpoint` takes one.";
  const rows = checkpoints.map(({ name, createdAt, automatic }) => [name, createdAt, automatic ? "automatic" : ""]);
  return table([["CHECKPOINT", "TAKEN", ""], ...rows]);
}
