import { liveStates } from "../api/task.ts";
import { listNames } from "../api/wording.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { type HeldTask, isOwned } from "./held-task.ts";

/** Call it in the transaction that makes the task `creating`, so that two tasks can't take the last lane. */
export function assertFreeLane({ context, key }: HeldTask, lanes: number | undefined): void {
  if (lanes === undefined) return;
  const holders = context.store.tasks
    .list({ projectId: key.project.id })
    .filter(({ name, state }) => name !== key.name && liveStates.includes(state));
  if (holders.length < lanes) return;
  const names = holders.flatMap((task) => (isOwned(context, key.owner, task) ? task.name : []));
  if (names.length < holders.length) names.push("other owners' tasks");
  throw new BaseforkError(
    "lanes_full",
    `All of ${key.project.name}'s lanes (${lanes}) are held, by ${listNames(names)}.`,
    {
      hint: "Stop or remove one of them, or raise `lanes` in the profile.",
    },
  );
}
