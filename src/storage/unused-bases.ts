import { stepHashesOf } from "../bases/plan.ts";
import { scopeOf, templateScope } from "../bases/scope.ts";
import { templateSparesKey } from "../tasks/spares/wanted.ts";
import { dayMs } from "../usage/amounts.ts";
import type { Collection, Garbage } from "./collection.ts";
import { basesAccount } from "./owners.ts";

/** A package cache that no provisioning has used for this long is stale. */
const cacheKeptMs = 30 * dayMs;

/** Deletes the bases and package caches that nothing uses, and the spares of templates that have no app. */
export async function removeUnusedBases(collection: Collection): Promise<void> {
  const { context, operation, survey } = collection;
  const { store, leases } = context;
  for (const scope of scopesOn(collection)) {
    if (isAbandoned(collection, scope)) await endSpares(collection, scope);
    // A provisioning that begins meanwhile waits for this lease.
    await leases.hold(`cache:${scope}`, "The package cache", operation, async (lease) => {
      const needed = neededHashes(collection, scope);
      const account = basesAccount(context, scope);
      const checkpoints = store.checkpoints.list({ scope }).filter(({ hash }) => !needed.has(hash));
      const bases = store.bases.list({ scope }).filter(({ id }) => !needed.has(id));

      const garbage: Garbage[] = [];
      if (checkpoints.length > 0) {
        const name = bases.map(({ id }) => id.slice(0, 8)).join(" ");
        garbage.push({
          kind: "base",
          name,
          account,
          resources: checkpoints.map(({ id }) => ({ kind: "checkpoint", id })),
        });
      }
      const hasCache = survey.provider.holdings
        ? survey.holdings.some(({ holders }) => holders.includes(scope))
        : survey.provider.capabilities.packageCache && needed.size === 0 && checkpoints.length > 0;
      if (hasCache && isCacheStale(collection, scope, needed)) {
        garbage.push({ kind: "cache", name: "packages", account, resources: [{ kind: "cache", id: scope }] });
      }
      await collection.remove(lease, garbage, () => {
        for (const { id } of bases) store.bases.delete(id);
        store.forgetCheckpoints("checkpoints", checkpoints);
      });
    });
  }
}

/** The scopes that have bases on this provider. No scope has any on two. */
function scopesOn({ context: { store, templateNames }, survey: { provider } }: Collection): Set<string> {
  const possible = new Set([
    ...store.projects.list({ provider: provider.name }).map(scopeOf),
    ...templateNames().map((name) => templateScope(name, provider.name)),
  ]);
  const bases = store.bases.list().filter(({ scope }) => possible.has(scope));
  return new Set([...bases, ...store.checkpoints.list({ provider: provider.name })].map(({ scope }) => scope));
}

const projectsIn = ({ context }: Collection, scope: string) =>
  context.store.projects.list().filter((project) => scopeOf(project) === scope);

/** Whether no project has the scope. A template that was added with spares is waiting for its first app. */
function isAbandoned(collection: Collection, scope: string): boolean {
  const { template } = basesAccount(collection.context, scope);
  const wantsSpares = template !== null && Number(collection.context.store.recall(templateSparesKey(template))) > 0;
  return !wantsSpares && projectsIn(collection, scope).length === 0;
}

async function endSpares(collection: Collection, scope: string): Promise<void> {
  const { context, survey, isDry } = collection;
  if (!context.spares.has(scope)) return;
  const account = basesAccount(context, scope);
  const resources = [...survey.owners]
    .filter(([, owner]) => owner.kind === "spares" && owner.account?.template === account.template)
    .filter(([id]) => context.store.journal.get(id)?.provider === survey.provider.name)
    .map(([id]) => ({ kind: "sandbox", id }) as const);
  if (!isDry) await context.spares.end(scope);
  if (resources.length > 0) collection.note([{ kind: "spares", name: String(resources.length), account, resources }]);
}

/** The hashes of the checkpoints that something stands on, or is about to, with those of their earlier steps. */
function neededHashes(collection: Collection, scope: string): Set<string> {
  const { context, gone, isDry } = collection;
  const { store, spares } = context;
  const abandoned = isAbandoned(collection, scope);
  const mould = abandoned && isDry ? undefined : spares.mouldOf(scope);
  const plans = [...context.bases.plansInUse(scope), ...(mould ? [mould.plan] : [])];

  const byNeed = abandoned ? [] : store.bases.list({ scope }).sort((a, b) => b.wantedAt - a.wantedAt);
  // The last that worked stays too, in case the change that broke its successor is taken back.
  const current = [byNeed[0], byNeed.find(({ state }) => state === "ready")].flatMap((base) => base ?? []);

  const tasks = projectsIn(collection, scope).flatMap(({ id }) => store.tasks.list({ projectId: id }));
  const saved = tasks.flatMap(({ id }) => store.taskCheckpoints.list({ taskId: id })).filter(({ id }) => !gone.has(id));
  return new Set([
    ...[...plans, ...current].flatMap(({ id, fingerprint }) => [id, ...stepHashesOf(scope, fingerprint)]),
    ...[...tasks, ...saved].flatMap(({ recipe }) => Object.values(recipe?.stepHashes ?? {})),
  ]);
}

function isCacheStale({ context }: Collection, scope: string, needed: Set<string>): boolean {
  if (context.bases.plansInUse(scope).length > 0) return false;
  const bases = context.store.bases.list({ scope });
  const staleBefore = context.usage.ledger.now() - cacheKeptMs;
  return !bases.some(({ id }) => needed.has(id)) || bases.every(({ startedAt }) => startedAt < staleBefore);
}
