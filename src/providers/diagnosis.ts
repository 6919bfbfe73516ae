import { randomBytes } from "node:crypto";
import type { Check, Diagnosis } from "../api/doctor.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { Provider } from "./contract.ts";

/** A check that passes with the words that `work` returns, or fails with its error's. */
export async function attempt(name: string, work: () => Promise<string>): Promise<Check> {
  try {
    return { name, ok: true, detail: await work() };
  } catch (error) {
    const { message, hint } = BaseforkError.from(error);
    return { name, ok: false, detail: message, fix: hint };
  }
}

const trialPrefix = "diagnose-trial-";
const trials = new Set<string>();

/** Whether the sandbox is one that a diagnosis started, and so the provider's own. */
export const isTrial = (id: string) => id.startsWith(trialPrefix);

/** Starts a sandbox and deletes it, with any trial among the `stored` ids that a crashed daemon left. */
export async function startTrial(provider: Provider, stored: () => string[], image?: string): Promise<void> {
  const id = trialPrefix + randomBytes(4).toString("hex");
  trials.add(id);
  try {
    await provider.create(id, { image: await provider.resolveImage([], image) });
    await provider.start(id);
    await provider.setResources(id, {});
  } finally {
    trials.delete(id);
    for (const trial of stored().filter(isTrial)) {
      if (!trials.has(trial)) await provider.destroy(trial);
    }
  }
}

/** One diagnosis of several providers. One that throws fails a check, and the others are still tried. */
export async function diagnoseAll(providers: readonly Provider[], options: { fix?: boolean }): Promise<Diagnosis> {
  const each = await Promise.all(
    providers.map(async (provider): Promise<Diagnosis> => {
      const diagnosis = await provider.diagnose(options).catch((cause): Diagnosis => {
        const { message, hint } = BaseforkError.from(cause);
        return { ok: false, checks: [{ name: "provider", ok: false, detail: message, fix: hint }], install: null };
      });
      return { ...diagnosis, checks: diagnosis.checks.map((check) => ({ ...check, provider: provider.name })) };
    }),
  );
  const installs = each.flatMap(({ install }) => install ?? []);
  return {
    ok: each.every(({ ok }) => ok),
    checks: each.flatMap(({ checks }) => checks),
    install:
      installs.length === 0
        ? null
        : { packages: installs.flatMap((it) => it.packages), commands: installs.flatMap((it) => it.commands) },
  };
}
