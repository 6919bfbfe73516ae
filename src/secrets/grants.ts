import type { Limits } from "../api/limits.ts";
import type { SecretInfo, SecretsReport } from "../api/secrets.ts";
import type { Warning } from "../api/warning.ts";
import { listNames } from "../api/wording.ts";
import { isRemote } from "../api/worktree.ts";
import type { Profile } from "../profile/profile.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { isMaskable } from "../protocol/secret-forms.ts";
import { findInTracked } from "../source/tracked-text.ts";
import { digestOf } from "../store/ids.ts";
import type { GrantRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import { type Candidates, readCandidates, type Subject } from "./candidates.ts";
import { pointsOutside } from "./database-url.ts";
import { assertAllowed, Delivery } from "./delivery.ts";
import type { Secret } from "./secret.ts";
import type { SecretSets } from "./sets.ts";

/** Which of a project's secrets may enter its sandboxes. Nothing does until it is granted. */
export class Grants {
  readonly #store: Store;
  readonly #sets: SecretSets;
  readonly #limits: Limits;

  constructor(store: Store, sets: SecretSets, limits: Limits) {
    this.#store = store;
    this.#sets = sets;
    this.#limits = limits;
  }

  /** Reads the granted values afresh. The warnings name what is withheld. */
  resolve(subject: Subject): { delivery: Delivery; warnings: Warning[] } {
    const candidates = this.#candidates(subject);
    const { secrets, warnings } = this.#judge(subject, candidates);
    const granted = [...candidates.values].flatMap(([name, { value }]) => {
      const verdict = secrets.find((secret) => secret.name === name);
      return verdict?.granted ? [{ name, value, masked: verdict.masked }] : [];
    });
    const owned = [...candidates.values.values()].map(({ value }) => value);
    const delivery = new Delivery(granted, subject.profile.secrets.allow, owned);
    // A client's profile can name any set, and must not learn from a warning what that holds.
    return { delivery, warnings: isRemote(subject.worktree) && warnings.length > 0 ? [unnamedWithheld] : warnings };
  }

  /** The maskable values of the granted names. A task may have written one down before a changed profile withheld it. */
  guarded(subject: Subject): [name: string, value: string][] {
    using candidates = this.#candidates(subject);
    const names = this.#store.grants.get(subject.project.id)?.names ?? [];
    const masked = this.#judge(subject, candidates).secrets.flatMap(({ name, masked }) => (masked ? name : []));
    return [...candidates.values]
      .filter(([name]) => names.includes(name) && masked.includes(name))
      .map(([name, { value }]) => [name, value.reveal()]);
  }

  report(subject: Subject): SecretsReport {
    using candidates = this.#candidates(subject);
    return this.#judge(subject, candidates);
  }

  /** Grants the names that the rules match today, for this profile only. It replaces the project's earlier grant. */
  async grant(subject: Subject, shared: readonly string[]): Promise<void> {
    const { project, profile, worktree } = subject;
    if (profile.secrets.allow.length === 0) {
      throw new BaseforkError("secret_not_allowed", "The profile allows no secret, so there is nothing to grant.", {
        hint: 'List the names in the profile, such as `allow = ["STRIPE_*"]` under [secrets]. `basefork init` writes one.',
      });
    }
    assertAllowed(profile.secrets.allow, shared);
    using candidates = this.#candidates(subject);
    const profileHash = hashOf(profile);
    const earlier = this.#store.grants.get(project.id);
    const mayShare = [...new Set([...shared, ...(earlier?.profileHash === profileHash ? earlier.shared : [])])];
    const values = [...candidates.values].filter(
      ([name, { value }]) => !isUnsharedDatabase(profile, name, value, mayShare),
    );
    const texts = values.map(([, { value }]) => value.reveal()).filter(isMaskable);
    const searched = texts.filter(({ length }) => length <= longestSearched);
    const tracked = worktree === null || isRemote(worktree) ? [] : await findInTracked(worktree, searched);
    const names = values.map(([name]) => name).sort();
    const publicValues = tracked.map((text) => digestOf(text));
    this.#store.write(() =>
      this.#store.grants.replace({ id: project.id, profileHash, names, shared: mayShare, publicValues }),
    );
  }

  /** By default every name. */
  revoke(projectId: string, names?: readonly string[]): void {
    const { grants } = this.#store;
    const grant = grants.get(projectId);
    const unknown = names?.filter((name) => !grant?.names.includes(name)) ?? [];
    if (unknown.length > 0) {
      throw new BaseforkError("not_found", `${listNames(unknown)} is not granted, so nothing was revoked.`, {
        hint: "`basefork secrets ls` lists the names.",
      });
    }
    const kept = (all: string[]) => all.filter((name) => !names?.includes(name));
    this.#store.write(() => {
      if (grant && names) grants.update(projectId, { names: kept(grant.names), shared: kept(grant.shared) });
      else grants.delete(projectId);
    });
  }

  #candidates(subject: Subject): Candidates {
    return readCandidates(subject, this.#sets, this.#limits.documentBytes);
  }

  #judge({ project, profile }: Subject, candidates: Candidates): SecretsReport {
    const grant = this.#store.grants.get(project.id);
    const secrets = [...candidates.values].map(([name, { value, source }]): SecretInfo => {
      const reason = whyWithheld(grant, profile, name, value);
      const text = value.reveal();
      const masked = isMaskable(text) && !grant?.publicValues.includes(digestOf(text));
      return { name, source, granted: reason === null, reason, needsShared: reason === outsideDatabase, masked };
    });
    secrets.sort((a, b) => a.name.localeCompare(b.name));

    const warnings = [...candidates.warnings];
    for (const reason of new Set(secrets.flatMap(({ reason }) => reason ?? []))) {
      const names = secrets.filter((secret) => secret.reason === reason).map(({ name }) => name);
      const shared = reason === outsideDatabase;
      const command = `basefork secrets grant${shared ? names.map((name) => ` --shared ${name}`).join("") : ""}`;
      warnings.push({
        code: shared ? "shared_database" : "secrets_withheld",
        message: `Withheld ${listNames(names, 50)}: ${reason}. To deliver, run \`${command}\`.`,
      });
    }
    return { project: project.name, secrets, warnings };
  }
}

const unnamedWithheld: Warning = {
  code: "secrets_withheld",
  message: "Some of the profile's secrets are withheld or have no value. `basefork secrets ls` says which.",
};

/** Git fails on a pattern that is too long, and quotes it. A value that isn't searched for stays masked. */
const longestSearched = 1000;

const outsideDatabase = "it points at a database outside the sandbox, which every task's migrations would change";

const isUnsharedDatabase = ({ services }: Profile, name: string, value: Secret, shared: readonly string[]) =>
  !shared.includes(name) &&
  pointsOutside(
    value.reveal(),
    services.flatMap((service) => service.compose?.hostNames ?? []),
  );

function whyWithheld(grant: GrantRow | undefined, profile: Profile, name: string, value: Secret): string | null {
  if (isUnsharedDatabase(profile, name, value, grant?.shared ?? [])) return outsideDatabase;
  if (grant && grant.profileHash !== hashOf(profile)) {
    return "the profile's commands, [secrets] or [network] changed since the grant";
  }
  return grant?.names.includes(name) ? null : "not granted";
}

/** What the user trusted when they granted: everything that the profile runs, and where values may go. */
const hashOf = ({ setup, taskSetup, services, secrets, network }: Profile) =>
  digestOf(
    [setup, taskSetup, services.filter(({ preset, compose, health }) => (compose ? health : !preset))].map((all) =>
      all.map((it) => [it.command, it.health, it.container]),
    ),
    secrets,
    network,
  );
