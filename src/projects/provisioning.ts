import { join } from "node:path";
import type { PlanReport, ProfileProposal, StepLogs } from "../api/plan.ts";
import type { Operation } from "../operations/operation.ts";
import { detectedProfileText } from "../profile/load.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { profileFiles } from "../protocol/layout.ts";
import type { TaskContext } from "../tasks/context.ts";
import { type Inputs, readInputs } from "../tasks/inputs.ts";
import { keepSpares } from "../tasks/spares/wanted.ts";
import type { Place } from "./projects.ts";

export async function plan(context: TaskContext, place: Place): Promise<PlanReport> {
  return report(context, place, await readInputs(context, place.project, place.worktree));
}

export async function readStepLogs(context: TaskContext, place: Place): Promise<StepLogs> {
  return context.bases.logs((await readInputs(context, place.project, place.worktree)).plan);
}

export async function provision(
  context: TaskContext,
  place: Place,
  options: { resume?: boolean },
  operation: Operation,
) {
  const inputs = await readInputs(context, place.project, place.worktree);
  operation.warn(...inputs.warnings);
  await context.bases.forgetMissing(inputs);
  const { steps, checkpoint } = await context.bases.ensure(inputs, operation, options);
  keepSpares(context, place.project, { ...inputs, base: checkpoint });
  return { ...report(context, place, inputs), steps };
}

function report(context: TaskContext, { project }: Place, { loaded, plan, warnings }: Inputs): PlanReport {
  const { base, steps } = context.bases.report(plan);
  return {
    project: project.name,
    detected: loaded.detected,
    compose: loaded.compose,
    profile: loaded.document,
    profileFile: loaded.file,
    image: plan.image.reference ?? null,
    tools: plan.image.tools.map(({ name, version, origin }) => ({ name, version, origin })),
    warnings,
    base: base.state === "ready" && !context.spares.has(plan.scope, plan.id) ? { ...base, state: "sleeping" } : base,
    steps,
  };
}

/** What `init` writes. It never replaces a profile. */
export async function proposeProfile(context: TaskContext, { project, worktree }: Place): Promise<ProfileProposal> {
  if (worktree === null) {
    throw new BaseforkError("invalid_argument", `${project.name} is an app, and has no folder on the host.`, {
      hint: "Run `basefork init` in a repository.",
    });
  }
  const source = await context.readSource(project, worktree);
  for (const file of profileFiles) {
    if ((await source.readText(file, context.limits.documentBytes)) === undefined) continue;
    throw new BaseforkError("already_exists", `${join(worktree, file)} already exists.`, {
      hint: "Edit it, or delete it to have it written afresh.",
    });
  }
  return { path: join(worktree, profileFiles[0]), text: await detectedProfileText(source, context.limits) };
}
