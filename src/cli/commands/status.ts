import type { Command } from "@commander-js/extra-typings";
import { examples, labelOption, parseDuration, taskArgument } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { spareText, taskDetails, taskList } from "../task-text.ts";
import { table } from "../text.ts";

export function addStatus(program: Command, invocation: Invocation): void {
  program
    .command("ls")
    .description("List this project's tasks, or from outside a project every task")
    .option("-a, --all", "list every project's tasks")
    .option(...labelOption("only those with this label"))
    .addHelpText("after", examples("basefork ls", "basefork ls --all --json"))
    .action(async ({ all, label: labels }) => {
      const tasks = await (await invocation.client()).list({
        ...(!all && { ...invocation.scope, dir: invocation.scope.dir ?? "." }),
        labels,
      });
      if (tasks.length > 0 || invocation.json) invocation.print(tasks, taskList);
      else invocation.note("No tasks. `basefork up` or `basefork new NAME` makes one.");
    });

  program
    .command("status")
    .description("Show a task's state, services and previews, and its project's spares")
    .argument(...taskArgument)
    .addHelpText("after", examples("basefork status", "basefork status fix-login --json"))
    .action(async (name) => {
      const task = await invocation.task(name);
      const [described, spares] = await Promise.all([
        task.status(),
        (await invocation.client()).spares({ project: task.project }),
      ]);
      invocation.print({ ...described, spares }, taskDetails);
    });

  program
    .command("spares")
    .description("List the forks that are started ahead of need, and what they cost")
    .addHelpText("after", examples("basefork spares"))
    .action(async () => {
      const spares = await (await invocation.client()).spares({ project: invocation.scope.project });
      const rows = spares.map((spare) => [spare.project ?? `template ${spare.template}`, spareText(spare)]);
      invocation.print(spares, () => (rows.length > 0 ? table(rows) : "No spares."));
    });

  program
    .command("open")
    .description("Print a preview's address, and open it in the browser")
    .argument(...taskArgument)
    .argument("[preview]", "the preview; by default the primary one")
    .option("--expires <duration>", "how long the link to a private preview lasts (default: 1h)", parseDuration)
    .addHelpText("after", examples("basefork open", "BROWSER=firefox basefork open fix-login admin"))
    .action(async (first, second, { expires }) => {
      const [task, wanted] = await invocation.taskAndOptional(first, second);
      const preview = await task.link({ preview: wanted, expiresInMs: expires });
      invocation.print(preview, ({ url }) => url);
      if (!invocation.json) (await import("../browser.ts")).openInBrowser(invocation, preview.url);
    });
}
