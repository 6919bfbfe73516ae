import type { Command } from "@commander-js/extra-typings";
import { LocalDaemon } from "../../sdk/index.ts";
import { examples } from "../help.ts";
import type { Invocation } from "../invocation.ts";

export function addDaemon(program: Command, invocation: Invocation): void {
  const group = program.command("daemon").description("Look after the daemon, which otherwise starts on first use");

  group
    .command("run")
    .description("Run the daemon in the foreground")
    .option("--replace", "take over from one that is running, or stuck")
    .addHelpText("after", examples("basefork daemon run"))
    .action(async ({ replace }) => {
      const stopping = new AbortController();
      for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stopping.abort());
      await new LocalDaemon().run({ replace, signal: stopping.signal });
    });

  group
    .command("status")
    .description("Show the daemon's process id and address, without starting it")
    .addHelpText("after", examples("basefork daemon status --json"))
    .action(async () => {
      const running = process.env.BASEFORK_URL
        ? await (await invocation.client()).describeDaemon()
        : await new LocalDaemon().status();
      invocation.print(running ?? { pid: null, url: null }, ({ pid, url }) =>
        pid === null ? "The daemon is not running." : `The daemon is running, as process ${pid}, at ${url}`,
      );
    });

  group
    .command("stop")
    .description("Stop the daemon. Tasks keep running, and their previews answer again once it is back")
    .addHelpText("after", examples("basefork daemon stop"))
    .action(async () => {
      invocation.refuseRemote("daemon stop");
      const stopped = await new LocalDaemon().stop();
      invocation.print({ stopped }, () => (stopped ? "Stopped the daemon." : "The daemon is not running."));
    });
}
