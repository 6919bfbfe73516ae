import type { Command } from "@commander-js/extra-typings";
import type { ProjectInfo } from "../../sdk/index.ts";
import { examples, labelOption, noWaitOption } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { printable, table } from "../text.ts";

export function addProjects(program: Command, invocation: Invocation): void {
  const group = program.command("project").description("List, archive and remove projects");
  const projects = async () => (await invocation.client()).projects;
  const projectArgument = ["[project]", "by default this folder's"] as const;

  group
    .command("ls")
    .description("List the projects")
    .option(...labelOption("only those with this label"))
    .addHelpText("after", examples("basefork project ls --label owner=ada"))
    .action(async ({ label: labels }) => invocation.print(await (await projects()).list({ labels }), describe));

  group
    .command("archive")
    .description("Stop all of a project's tasks, and keep every file")
    .argument(...projectArgument)
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork project archive hello"))
    .action(async (name, flags) => {
      const project = await invocation.operate(async (options) =>
        (await projects()).archive(name ?? invocation.scope, { ...flags, ...options }),
      );
      invocation.print(project, () => printable(`Archived ${project.name}.`));
    });

  group
    .command("rm")
    .description("Delete a project's tasks, bases and grant. Its repository is untouched")
    .argument(...projectArgument)
    .option("-f, --force", "delete them even if a task holds changes that exist nowhere else")
    .option(...noWaitOption)
    .addHelpText("after", examples("basefork project rm blog"))
    .action(async (name, flags) => {
      const project = await invocation.operate(async (options) =>
        (await projects()).remove(name ?? invocation.scope, { ...flags, ...options }),
      );
      invocation.print(project, () => printable(`Removed ${project.name}.`));
    });
}

function describe(projects: ProjectInfo[]): string {
  const rows = projects.map(({ name, tasks, root, template, archived }) => [
    name,
    `${tasks.length}${archived ? " (archived)" : ""}`,
    root ?? `template ${template}`,
  ]);
  return table([["PROJECT", "TASKS", "SOURCE"], ...rows]);
}
