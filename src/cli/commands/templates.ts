import type { Command } from "@commander-js/extra-typings";
import { examples } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { table } from "../text.ts";

export function addTemplates(program: Command, invocation: Invocation): void {
  const group = program.command("template").description("Choose what `new` can start an app from");
  const templates = async () => (await invocation.client()).templates;

  group
    .command("add")
    .description("Add a copy of a folder as a template, or replace one that was added")
    .argument("<name>", "the template's name")
    .argument("<dir>", "the folder, with a profile or a stack that is detected")
    .option("--spares <count>", "how many apps to start ahead of need (default: its profile's, or 1)", Number)
    .addHelpText("after", examples("basefork template add landing ../starters/landing"))
    .action(async (name, dir, flags) => {
      const added = await invocation.operate(async (options) =>
        (await templates()).add(name, invocation.path(dir), { ...flags, ...options }),
      );
      invocation.print(added, () => `Added template ${name}.`);
    });

  group
    .command("ls")
    .description("List the templates")
    .addHelpText("after", examples("basefork template ls"))
    .action(async () => {
      invocation.print(await (await templates()).list(), (all) =>
        table(all.map(({ name, builtIn }) => [name, builtIn ? "built in" : ""])),
      );
    });

  group
    .command("rm")
    .description("Remove an added template. Apps that were started keep working")
    .argument("<name>", "the template's name")
    .addHelpText("after", examples("basefork template rm landing"))
    .action(async (name) => {
      const removed = await invocation.operate(async (options) => (await templates()).remove(name, options));
      invocation.print(removed, () => `Removed template ${name}.`);
    });
}
