import type { PreviewRequest, PreviewResponse } from "../api/previews.ts";
import { listNames } from "../api/wording.ts";
import type { Operation } from "../operations/operation.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { previewPort, previewsOf } from "../services/preview-port.ts";
import { watchersAmong } from "../services/services.ts";
import { withAgent } from "../tasks/access.ts";
import { sandboxOf } from "../tasks/contents.ts";
import type { TaskContext, TaskKey } from "../tasks/context.ts";
import { requireTask } from "../tasks/held-task.ts";
import { notListening } from "./upstream.ts";

/** How long after its own limit the agent may take to answer. */
const graceMs = 30_000;

/** The one that is named, or else the primary one. */
export function choosePreview<Named extends { name: string }>(
  task: string,
  wanted: string | undefined,
  previews: readonly Named[],
): Named {
  const preview = previews.find(({ name }) => name === (wanted ?? name));
  if (preview) return preview;
  const names = previews.map(({ name }) => name);
  throw new BaseforkError("not_found", `Task ${task} has no preview${wanted ? ` named ${wanted}` : ""}.`, {
    hint: names.length > 0 ? `Its previews: ${listNames(names)}.` : "`basefork status` shows what runs in it.",
  });
}

/** One request to a preview's own server. The agent makes it, since the agent knows every value to mask. */
export function fetchPreview(
  context: TaskContext,
  key: TaskKey,
  { preview: wanted, path = "/", method = "GET", length = Infinity, timeoutMs = 60_000, ...rest }: PreviewRequest,
  operation: Operation,
): Promise<PreviewResponse> {
  const { signal } = operation;
  return withAgent(context, key, { wake: true, operation }, async (agent) => {
    const { profile } = sandboxOf(requireTask(context, key)).contents.recipe;
    const preview = choosePreview(key.name, wanted, previewsOf(profile));
    const port = previewPort(profile, preview, await agent.call("status", {}, { signal }));
    if (port === undefined) throw notListening(preview);
    const { pathname, search } = new URL(`http://localhost${path}`);
    const most = Math.min(length, context.limits.textCharacters);
    const watchers = watchersAmong(profile.services, { confirm: true })?.services ?? [];
    const request = { ...rest, watchers, port, method, path: pathname + search, most, timeoutMs };
    return agent.call("fetchPage", request, { signal, deadlineMs: timeoutMs + graceMs });
  });
}
