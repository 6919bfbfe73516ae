import type { Labels } from "../api/task.ts";
import { withRefusals } from "../network/refusals.ts";
import type { Profile } from "../profile/profile.ts";
import { BaseforkError, hasCode } from "../protocol/errors.ts";
import { windDown } from "../services/services.ts";
import { newId } from "../store/ids.ts";
import type { Binding, TaskRow } from "../store/rows.ts";
import { makingRoom } from "./capacity.ts";
import { findTask, type HeldTask } from "./held-task.ts";
import { assertFreeLane } from "./lanes.ts";
import { halt, settle } from "./machine.ts";
import { refuseUnsupported } from "./provider-fit.ts";
import { refusalsOf } from "./refusals.ts";
import { erase } from "./removal.ts";

interface Terms {
  /** What the task is to run. */
  profile: Profile;
  /** Each of these is kept as it is unless it is given. */
  binding?: Binding;
  labels?: Labels;
  secrets?: Record<string, string>;
}

/** Stores a task as `none`, unless it exists, and applies the terms. Call it inside a transaction. */
export function recordTask(held: HeldTask, { binding, labels, secrets }: Omit<Terms, "profile">): void {
  const { store, supplied } = held.context;
  const { project, name } = held.key;
  if ((store.projects.get(project.id) ?? project).provider !== project.provider) {
    throw new BaseforkError("provider_fixed", `${project.name} was put on another provider meanwhile.`, {
      hint: "Run the command again.",
    });
  }
  if (!findTask(held.context, held.key)) {
    if (!store.projects.get(project.id)) store.projects.insert(project);
    const now = Date.now();
    store.tasks.insert({ ...blankTask, id: newId("t"), projectId: project.id, name, activeAt: now, createdAt: now });
  }
  const { id, labels: had } = held.row;
  held.update({ ...binding, labels: { ...had, ...labels }, suppliedSecrets: secrets && Object.keys(secrets) });
  if (labels && project.template !== null) store.projects.update(project.id, { labels: held.row.labels });
  if (secrets) supplied.set(id, secrets);
}

/** Call it just before the transaction that stores or starts the task, with nothing awaited in between. */
export function assertWithinQuotas(held: HeldTask, labels: Labels | undefined, { starts }: { starts: boolean }): void {
  const makesTask = !findTask(held.context, held.key);
  held.context.usage.quotas.assert(held.accountWith(labels), { makesTask, starts });
}

/** One try at making a task `running`: the changes of state around the work, and the rollback if it fails. */
export class Attempt {
  readonly #held: HeldTask;
  readonly #terms: Terms;
  #before: TaskRow | undefined;
  #committed = false;

  constructor(held: HeldTask, terms: Terms) {
    this.#held = held;
    this.#terms = terms;
  }

  /** Says that steps and services are about to be touched. Until then, a task that was running is left running. */
  commit(): void {
    this.#committed = true;
  }

  async run(work: (attempt: Attempt) => Promise<void>): Promise<void> {
    const { context, key } = this.#held;
    // `boot` would refuse it too, but only after the task had been stopped or changed.
    refuseUnsupported(context, context.provider(key.project.provider), this.#terms.profile);
    if (findTask(context, key)) await settle(this.#held);
    this.#before = findTask(context, key);
    await makingRoom(this.#held, (assertRoom) => this.#begin(assertRoom));
    // Its labels may have changed.
    void context.usage.meters.assign(this.#held.row.sandboxId ?? "", this.#held.account);
    const since = Date.now();
    using _refills = context.spares.giveWay();
    using _ = context.activity.begin(this.#held.row.id);
    try {
      await work(this);
      this.#held.update({ state: "running", hasRun: true, failure: null });
    } catch (error) {
      const explained = await withRefusals(error, since, () => refusalsOf(context, key, this.#held.row));
      // A worker that lost its lease writes nothing more, not even its own failure.
      this.#held.lease.check();
      throw await this.#rollBack(BaseforkError.from(explained));
    }
    if (this.#before?.state !== "running") context.usage.recordActivation(this.#held.account);
  }

  #begin(assertRoom: () => void): void {
    const held = this.#held;
    const running = this.#before?.state === "running";
    if (!running) assertWithinQuotas(held, this.#terms.labels, { starts: true });
    held.lease.write(() => {
      if (!running) assertFreeLane(held, this.#terms.profile.lanes);
      if (!running) assertRoom();
      recordTask(held, this.#terms);
      held.context.store.projects.update(held.key.project.id, { archived: false });
      held.update({ state: running ? "running" : "creating", failure: null });
    });
  }

  /** Returns the error to report. */
  async #rollBack(error: BaseforkError): Promise<BaseforkError> {
    const held = this.#held;
    const before = this.#before;
    if (before?.state === "running" && !this.#committed) return error;

    // These say nothing against the task, which goes back to what it was.
    if (hasCode(error, "cancelled", "busy", "base_interrupted", "conflict")) {
      if (!before) await erase(held);
      else
        await this.#stop({
          state:
            before.state === "running" || (before.state === "none" && held.row.sandboxId) ? "stopped" : before.state,
          failure: before.failure,
        });
      return error;
    }
    const failure = new BaseforkError(error.code, error.message, {
      hint: error.hint,
      cause: error.cause,
      failedState: held.row.state,
    });
    await this.#stop({ state: "error", failure: failure.toJSON() });
    return failure;
  }

  async #stop(outcome: Partial<TaskRow>): Promise<void> {
    const held = this.#held;
    const { id, sandboxId, recipe, hasRun } = held.row;
    const connection = held.context.connections.get(sandboxId);
    try {
      // Commands that are under way go on; the last of them stops the sandbox.
      if (connection?.borrowers) await windDown(connection.agent, recipe?.profile.services ?? []);
      else await halt(held);
      if (!hasRun) await held.context.addresses.release(id);
    } finally {
      held.update(outcome);
    }
  }
}

const blankTask = {
  state: "none",
  failure: null,
  hasRun: false,
  stoppedByUser: false,
  labels: {},
  worktree: null,
  ref: null,
  withGrant: true,
  recipe: null,
  sandboxId: null,
  imageId: null,
  doneSteps: {},
  suppliedSecrets: [],
  synced: null,
  generated: null,
  saved: null,
  hostCommit: null,
  pulls: [],
  expires: false,
} satisfies Partial<TaskRow>;
