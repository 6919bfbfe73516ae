import type { PublishRequest } from "../../api/changes.ts";
import { listNames, withOutput } from "../../api/wording.ts";
import type { Operation } from "../../operations/operation.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import { displayPath, isPlainPath, type RawPath } from "../../protocol/manifest.ts";
import type { AgentClient } from "../../sandbox/agent-client.ts";
import { streamCommand } from "../../sandbox/commands.ts";
import { OutputBuffer } from "../../sandbox/output-buffer.ts";
import type { Run } from "../../services/run.ts";
import { Services } from "../../services/services.ts";
import type { Spool, SpooledFiles } from "../../source/spool.ts";
import { newId } from "../../store/ids.ts";
import { assertNoSecrets } from "../../sync/secret-check.ts";
import { spoolFromSandbox } from "../../sync/spool-from-sandbox.ts";
import { configure } from "../configure.ts";
import { sandboxOf } from "../contents.ts";
import type { TaskContext, TaskKey } from "../context.ts";
import { HeldTask, holdTask } from "../held-task.ts";
import { boot } from "../machine.ts";
import { secretsOf } from "../secrets.ts";

/** The project's own build. Next.js's configuration is wrapped to make that a static export. */
const defaultBuild = `
if grep -qs '"next"' package.json; then
  wrapper=next.config.mjs own='const own = {};'
  for kind in ts mts mjs js; do
    [ -f next.config.$kind ] || continue
    mv next.config.$kind own.next.config.$kind
    case $kind in
      *ts) wrapper=next.config.$kind own='import own from "./own.next.config";' ;;
      *) wrapper=next.config.mjs own="import own from './own.next.config.$kind';" ;;
    esac
  done
  cat >$wrapper <<END
// @ts-nocheck
$own
export default async (...given) => {
  const config = await (typeof own === "function" ? own(...given) : own);
  return { ...config, output: "export", distDir: ".next", images: { ...config.images, unoptimized: true } };
};
END
fi
if [ -f .pnp.cjs ]; then yarn run build; else npm run build; fi`;

/** Prints the first of the folders in which the build wrote something, then its files, and its links after an @. Each ends with a NUL. */
const listSite = `
for folder; do
  [ -d "$folder" ] && [ -n "$(find "$folder/" -cnewer /tmp/basefork-build -print -quit)" ] || continue
  printf '%s\\0' "$folder"
  cd "$folder" && exec find . -type f -print0 -o -type l -printf '@%P\\0'
done`;

/**
 * Builds the task's site in a fork that is thrown away, so nothing is left in the workspace and the dev server goes on
 * undisturbed. The site's files are in `spool`.
 */
export function buildSite(
  context: TaskContext,
  key: TaskKey,
  request: PublishRequest,
  spool: Spool,
  operation: Operation,
) {
  const resource = newId("copy:");
  return context.leases.hold(resource, resource, operation, async (lease): Promise<SpooledFiles> => {
    const held = new HeldTask(context, key, operation, lease);
    const { provider } = held;
    // The task itself is held only while it is copied.
    const { copy, contents } = await holdTask(context, key, operation, async (original) => {
      const { sandboxId, contents } = sandboxOf(original.row);
      const checkpoint = await operation.step("checkpoint", `Copying ${key.name}`, () =>
        original.provider.checkpoint(sandboxId),
      );
      return {
        contents,
        copy: await provider.create({ checkpoint }).finally(() => provider.discard("checkpoint", checkpoint)),
      };
    });
    try {
      await provider.setResources(copy, contents.recipe.profile.resources ?? {});
      const { agent } = await boot(held, copy, contents.recipe.profile);
      const run = await configure(held, agent, contents.recipe.profile);
      await new Services(run).start(run.profile.services.filter(({ preset }) => preset).map(({ name }) => name));
      await build(run, request.command ?? defaultBuild);
      const { root, paths } = await findSite(agent, request.folder ? [request.folder] : ["out", "dist", "build"], run);
      const files = await spoolFromSandbox(spool, agent, paths, { root, signal: operation.signal });
      await assertNoSecrets(files, secretsOf(context, key.project, held.row));
      return files;
    } finally {
      context.connections.close(copy);
      await provider.discard("sandbox", copy);
    }
  });
}

function build({ agent, limits, operation }: Run, command: string): Promise<void> {
  return operation.step("build", "Building the site", async (show) => {
    const tail = new OutputBuffer({ head: 0, tail: limits.logTailCharacters });
    const onOutput = (_: string, bytes: Buffer) => {
      tail.push(bytes);
      show(bytes.toString());
    };
    // The pause is longer than a tick of the clock that stamps files.
    const spec = { command: `touch /tmp/basefork-build; sleep 0.02\n${command}`, timeoutMs: limits.stepMs };
    const { exitCode, timedOut } = await streamCommand(agent, spec, onOutput, { signal: operation.signal });
    if (exitCode === 0) return;
    const message = timedOut
      ? "The build took too long, and was killed."
      : `The build failed with exit code ${exitCode}.`;
    throw new BaseforkError("build_failed", withOutput(message, tail.finish().text), {
      hint: "Fix what it reports. A static site can't have pages that need a server.",
    });
  });
}

async function findSite(agent: AgentClient, folders: string[], { limits, operation }: Run) {
  const chunks: Buffer[] = [];
  let room = limits.sourceFiles * 200;
  const onOutput = (stream: string, bytes: Buffer) => {
    room -= bytes.length;
    if (room < 0) throw new BaseforkError("too_large", "The site has too many files.", { hint: "Check --folder." });
    if (stream === "stdout") chunks.push(bytes);
  };
  const spec = { command: ["/bin/sh", "-c", listSite, "sh", ...folders], raw: true, timeoutMs: limits.commandMs };
  await streamCommand(agent, spec, onOutput, { signal: operation.signal });
  const [found, ...listed] = Buffer.concat(chunks).toString("latin1").split("\0").slice(0, -1);
  const root = folders.find((folder) => Buffer.from(folder).toString("latin1") === found);
  const after = (mark: string) =>
    listed.flatMap((path) => (path.startsWith(mark) ? [path.slice(mark.length) as RawPath] : []));
  const links = after("@").map(displayPath);
  if (links.length > 0)
    operation.warn({
      code: "links_skipped",
      message: `A site holds no links, so these are left out: ${listNames(links)}.`,
    });
  if (root !== undefined) return { root, paths: after("./").filter(isPlainPath) };
  throw new BaseforkError("build_failed", `The build wrote nothing to ${folders.join(", ")}.`, {
    hint: "Name the folder that holds the site with --folder.",
  });
}
