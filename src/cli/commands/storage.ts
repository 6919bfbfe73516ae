import type { Command } from "@commander-js/extra-typings";
import { BaseforkError, type DiskUsage, type GcReport } from "../../sdk/index.ts";
import { examples } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { ownerName, size, table } from "../text.ts";

const dfText = ({ rows, totalBytes }: DiskUsage) =>
  table([
    ...rows.map((row) => [size(row.bytes), row.kind, ownerName(row), row.provider ?? ""]),
    [size(totalBytes), "in all"],
  ]);

function gcText({ dryRun, removed, freedBytes, orphans }: GcReport): string {
  const lines = table(removed.map((row) => [size(row.bytes), row.kind, ownerName(row), row.name]));
  const orphaned = size(orphans.reduce((sum, { bytes }) => sum + bytes, 0));
  return [
    removed.length > 0 ? `${lines}\n${dryRun ? "Would free" : "Freed"} ${size(freedBytes)}.` : "Nothing to delete.",
    ...(orphans.length > 0 ? [`Orphans kept: ${orphans.length}, with ${orphaned}. --orphans deletes them.`] : []),
  ].join("\n");
}

export function addStorage(program: Command, invocation: Invocation): void {
  program
    .command("df")
    .description("Show the storage of the whole home, with shared layers counted once")
    .addHelpText("after", examples("basefork df"))
    .action(async () => {
      const usage = await (await invocation.client()).df();
      for (const { message } of usage.warnings) invocation.note(message);
      invocation.print(usage, dfText);
    });

  program
    .command("gc")
    .description("Delete old automatic checkpoints, and the bases, caches and toolchains that nothing uses")
    .option("--dry-run", "say what would go, and delete nothing")
    .option("--orphans", "also delete the sandboxes and checkpoints that no record names, files and all")
    .option("--force", "also delete old automatic checkpoints with changes that were never pulled")
    .addHelpText("after", examples("basefork gc --dry-run", "basefork gc --orphans"))
    .action(async (request) => {
      if (invocation.scope.project !== undefined) {
        throw new BaseforkError("invalid_argument", "`gc` prunes the whole home, and can't keep to one project.", {
          hint: "Leave out --project. `basefork project rm` deletes one project.",
        });
      }
      const basefork = await invocation.client();
      const report = await invocation.operate((options) => basefork.gc({ ...request, ...options }));
      for (const { message } of report.warnings) invocation.note(message);
      invocation.print(report, gcText);
    });
}
