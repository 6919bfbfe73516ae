import type { Command } from "@commander-js/extra-typings";
import { examples, noWaitOption, taskArgument } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { taskSummary } from "../task-text.ts";
import { printable } from "../text.ts";

export function addLifecycle(program: Command, invocation: Invocation): void {
  const transitions = [
    ["stop", "End a task's processes, and keep its files and addresses"],
    ["start", "Start a task with the files that it has"],
    ["pause", "Freeze a task until a request, a command or a file call wakes it"],
  ] as const;
  for (const [verb, description] of transitions) {
    program
      .command(verb)
      .description(description)
      .argument(...taskArgument)
      .option(...noWaitOption)
      .addHelpText("after", examples(`basefork ${verb} fix-login`))
      .action(async (name, flags) => {
        const task = await invocation.task(name);
        invocation.print(await invocation.operate((options) => task[verb]({ ...flags, ...options })), taskSummary);
      });
  }

  program
    .command("restart")
    .description("Restart a task's services, or one of them")
    .argument(...taskArgument)
    .argument("[service]", "by default every service")
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork restart", "basefork restart fix-login db"))
    .action(async (first, second, flags) => {
      const [task, service] = await invocation.taskAndOptional(first, second);
      invocation.print(
        await invocation.operate((options) => task.restart(service, { ...flags, ...options })),
        taskSummary,
      );
    });

  program
    .command("rm")
    .description("Delete a task and its files")
    .argument(...taskArgument)
    .option("-f, --force", "delete it even if it holds changes that exist nowhere else")
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork rm fix-login", "basefork rm hello --force"))
    .action(async (name, flags) => {
      const task = await invocation.task(name);
      await invocation.operate((options) => task.remove({ ...flags, ...options }));
      invocation.print({ name: task.name, project: task.project }, () => printable(`Removed ${task.name}.`));
    });
}
