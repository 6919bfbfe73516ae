import type { Warning } from "../api/warning.ts";
import { isRemote } from "../api/worktree.ts";
import type { WantedBase } from "../bases/bases.ts";
import { planBase, taskStepHashes } from "../bases/plan.ts";
import { scopeOf } from "../bases/scope.ts";
import { type LoadedProfile, loadProfile } from "../profile/load.ts";
import type { Manifest } from "../protocol/manifest.ts";
import { asPublic } from "../providers/public-image.ts";
import type { Binding, ProjectRow, Recipe } from "../store/rows.ts";
import { sharedAccount } from "../usage/accounts.ts";
import { readBound } from "./binding.ts";
import type { TaskContext } from "./context.ts";
import type { HeldTask } from "./held-task.ts";
import { refuseUnsupported } from "./provider-fit.ts";
import { secretsFor } from "./secrets.ts";
import { digestInputs } from "./stale-steps.ts";

/** What a worktree or a template asks for at this moment. */
export interface Inputs extends WantedBase {
  loaded: LoadedProfile;
  commit: string | null;
  warnings: Warning[];
}

/** What a task is to become. */
export type Target = Inputs & { wanted: Manifest; recipe: Recipe };

export async function readTarget(
  { context, key, operation }: HeldTask,
  { worktree, ...options }: Binding,
): Promise<Target> {
  const inputs = await readInputs(context, key.project, worktree, options);
  const { plan, profile, source } = inputs;
  operation.warn(...inputs.warnings);
  // This also refuses a source past the limits, before anything is made.
  const wanted = await source.manifest();
  const madeFrom = await digestInputs(context, profile, { source, wanted });
  return { ...inputs, wanted, recipe: { profile, stepHashes: taskStepHashes(plan, profile, wanted), madeFrom } };
}

/** Reads the source, the profile and the granted names, and plans the base that they call for. It changes nothing. */
export async function readInputs(
  context: TaskContext,
  project: ProjectRow,
  worktree: string | null,
  { ref, withGrant }: Omit<Binding, "worktree"> = { ref: null, withGrant: true },
): Promise<Inputs> {
  const { source: whole, commit } = await readBound(context, project, { worktree, ref });
  const loaded = await loadProfile(whole, context.limits);
  const { profile } = loaded;
  const isTrusted = withGrant && !isRemote(worktree);
  if (profile.compose && !isTrusted) profile.compose.withoutHostImages = true;
  const source = whole.without(profile.exclude);
  const provider = context.provider(project.provider);
  refuseUnsupported(context, provider, profile);
  const resolveSecrets = () => secretsFor(context, project, { worktree, withGrant }, profile);

  const resolved = resolveSecrets();
  using granted = resolved.delivery;
  const chosen = await provider.resolveImage(profile.tools, profile.image);
  const image = profile.image && !isTrusted ? asPublic(chosen, profile.image, context.publicRegistries) : chosen;
  const plan = await planBase({ scope: scopeOf(project), image, profile, source, grantedNames: granted.names });
  return {
    provider,
    plan,
    profile,
    source,
    account: () => sharedAccount("bases", context.store.projects.get(project.id) ?? project),
    secrets: () => resolveSecrets().delivery,
    loaded,
    commit,
    warnings: [...loaded.warnings, ...whole.warnings, ...resolved.warnings],
  };
}
