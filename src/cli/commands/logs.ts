import { once } from "node:events";
import { type Command, InvalidArgumentError } from "@commander-js/extra-typings";
import { examples, taskArgument } from "../help.ts";
import type { Invocation } from "../invocation.ts";

function parseTail(text: string): number | "all" {
  if (/^(\d+|all)$/.test(text)) return text === "all" ? text : Number(text);
  throw new InvalidArgumentError("Give a number of characters, or all.");
}

export function addLogs(program: Command, invocation: Invocation): void {
  program
    .command("logs")
    .description("Show the end of a task's logs")
    .argument(...taskArgument)
    .argument("[service]", "one service, `setup` for the task's steps, or `network` for what it was refused")
    .option("-f, --follow", "keep printing what is added; with --json, an object a line")
    .option("--tail <characters>", "how much of each log, or `all` (default: 6000)", parseTail)
    .addHelpText("after", examples("basefork logs", "basefork logs fix-login db -f"))
    .action(async (first, second, { follow, tail }) => {
      const [task, service] = await invocation.taskAndOptional(first, second);
      const texts = follow ? task.followLogs({ service, tail }) : [await task.logs({ service, tail })];
      for await (const text of texts) {
        if (!process.stdout.write(invocation.json ? `${JSON.stringify({ text })}\n` : text))
          await once(process.stdout, "drain");
      }
    });
}
