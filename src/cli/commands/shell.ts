import type { Command } from "@commander-js/extra-typings";
import { userShell } from "../../api/shell.ts";
import { BaseforkError, type Terminal } from "../../sdk/index.ts";
import { examples, taskArgument } from "../help.ts";
import type { Invocation } from "../invocation.ts";
import { showProgress } from "../progress.ts";
import { takeTerminal, terminalSize } from "../raw-terminal.ts";
import { ownFailureExitCode, passThrough, redactedNote, writeTo } from "./exec.ts";

export function addShell(program: Command, invocation: Invocation): void {
  program
    .command("shell")
    .description("Open a shell in a task, or run the script on stdin")
    .usage("[options] [task] [service] [-- <command> [arguments...]]")
    .argument(...taskArgument)
    .argument("[service]", "start in this service's container or folder, with its variables")
    .option("--raw", "leave secrets in the output unmasked")
    .option("--no-sync", "don't first send this worktree's changes")
    .addHelpText(
      "after",
      examples("basefork shell", "basefork shell fix-login api", "basefork shell -- node", "basefork shell < seed.sh"),
    )
    .action(async (first, second, { raw, sync }) => {
      const command = invocation.passedOn?.length ? invocation.passedOn : undefined;
      if (process.stdin.isTTY && invocation.json) {
        throw new BaseforkError("invalid_argument", "A terminal's output can't be JSON.", {
          hint: "Leave out --json, or pipe a script in.",
        });
      }
      invocation.failureExitCode = ownFailureExitCode;
      const [{ name }, service] = await invocation.taskAndOptional(first, second);
      if (!process.stdin.isTTY) {
        return passThrough(invocation, name, command ?? userShell, {
          service,
          raw,
          sync,
          timeoutMs: 0,
          guarded: false,
        });
      }
      const { task, inWorktree } = await (await invocation.client()).find(name, invocation.scope);
      const open = async () => {
        using progress = showProgress(process.stderr);
        const request = { command, service, raw, sync: sync && inWorktree, env: terminalVariables() };
        return await task.terminal({ ...request, ...terminalSize(), onProgress: progress.show });
      };
      await using terminal = await open();
      const { exitCode, redacted } = await attach(terminal);
      if (redacted) invocation.note(redactedNote);
      process.exitCode = exitCode;
    });
}

/** A sandbox may lack the description of a newer terminal, and those all understand xterm's, which is the default. */
function terminalVariables(): Record<string, string> {
  const { TERM = "", COLORTERM } = process.env;
  const isEverywhere = /^(dumb|linux|vt\d+|xterm|screen(-256color)?)$/.test(TERM);
  return { ...(isEverywhere && { TERM }), ...(COLORTERM && { COLORTERM }) };
}

async function attach(terminal: Terminal) {
  const resize = () => {
    const { columns, rows } = terminalSize();
    terminal.resize(columns, rows);
  };
  using own = takeTerminal(resize);
  // It may have changed while the task started.
  resize();
  const type = async () => {
    for await (const keys of process.stdin) await terminal.write(keys);
  };
  // Input ends, or fails, when the user's terminal goes away.
  void type()
    .catch(() => {})
    .then(() => terminal.close());
  const show = writeTo(process.stdout);
  for await (const bytes of terminal.output) {
    own.notice(bytes);
    await show(bytes);
  }
  return await terminal.exit;
}
