import { type CommandUnknownOpts, Help } from "@commander-js/extra-typings";
import { Invocation } from "../../src/cli/invocation.ts";
import { createProgram } from "../../src/cli/program.ts";
import { code, fenced, link, paragraphs, sentence, table } from "./markdown.ts";

const help = new Help();

/** Every command that acts, with its whole name and the examples that end its help. */
export async function cliCommands() {
  const leaves = (command: CommandUnknownOpts, path: string[]): { name: string; command: CommandUnknownOpts }[] =>
    command.commands.length === 0
      ? [{ name: path.join(" "), command }]
      : help
          .visibleCommands(command)
          .filter((it) => it.name() !== "help")
          .flatMap((it) => leaves(it, [...path, it.name()]));
  return leaves(await createProgram(new Invocation([])), []).map((it) => ({ ...it, examples: examplesOf(it.command) }));
}

function examplesOf(command: CommandUnknownOpts): string[] {
  let text = "";
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  const [, examples] = text.split("\nExamples:\n");
  if (!examples) throw new Error(`The help of \`${command.name()}\` has no example.`);
  return examples.trim().split(/\n\s*/);
}

export async function cliReference(): Promise<string> {
  const commands = await cliCommands();
  const sections = commands.map(({ name, command, examples }) =>
    paragraphs(
      `### ${name}`,
      code(`basefork ${name} ${command.usage().replace("[options]", "").trim()}`.trim()),
      sentence(command.description()),
      table(
        ["Argument or option", "Meaning"],
        [
          ...command.registeredArguments.map((it) => [code(it.name()), help.argumentDescription(it)]),
          ...command.options.map((it) => [code(it.flags), help.optionDescription(it)]),
        ],
      ),
      fenced("sh", examples.join("\n")),
    ),
  );
  return paragraphs(commands.map(({ name }) => link(name)).join(" · "), ...sections);
}
