import type { BaseReport, StepReport } from "../api/plan.ts";
import type { Labels, TaskState } from "../api/task.ts";
import type { Profile } from "../profile/profile.ts";
import type { ErrorBody } from "../protocol/errors.ts";
import type { FileId, RawPath } from "../protocol/manifest.ts";

export interface JournalRow {
  id: string;
  kind: "sandbox" | "checkpoint" | "cache";
  provider: string;
  /** Set once no operation is seeing to it. It is then deleted as soon as its provider allows. */
  stranded?: boolean;
}

/** A repository, with the folder in its main worktree as `root`; or an app, with its `template`. */
export interface ProjectRow {
  id: string;
  name: string;
  provider: string;
  root: string | null;
  template: string | null;
  labels: Labels;
  archived: boolean;
  createdAt: number;
}

/** What went into a base, in enough detail to say what has changed since. */
export interface Fingerprint {
  /** A digest of each thing that comes before the first step, by its name in a reason. */
  start: Record<string, string>;
  steps: {
    id: string;
    /** A digest of the step's own keys. */
    text: string;
    /** Each input's id by path, or a digest of the whole source. */
    inputs: Record<string, string> | string;
  }[];
}

export interface BaseRow {
  /** The hash of all its inputs, which is also its last checkpoint's `hash`. */
  id: string;
  /** Who may fork it: one repository, or the apps of one template. It names their package cache too. */
  scope: string;
  /** `none` after a run that was cancelled. */
  state: Exclude<BaseReport["state"], "sleeping">;
  error: ErrorBody | null;
  fingerprint: Fingerprint;
  /** The steps as its last run left them. */
  progress: StepReport[];
  /** The end of each step's masked output, by the step's hash. */
  logs: Record<string, string>;
  withSecrets: boolean;
  startedAt: number;
  /** When a task or `provision` last called for it. */
  wantedAt: number;
}

/** Digests in `manifests` that tell a sandbox's own work from what Basefork put there. */
export interface WorkspaceRecord {
  /** The source as it was last sent. */
  synced: string;
  /** The files that setup steps wrote, which are nobody's work. */
  generated: string;
}

export interface CheckpointRow extends WorkspaceRecord {
  id: string;
  provider: string;
  scope: string;
  /** The hash of the last step whose effects it holds. */
  hash: string;
  withSecrets: boolean;
  createdAt: number;
}

/** All that is needed to bring a task up again without reading its worktree. */
export interface Recipe {
  profile: Profile;
  /** The input hash that each step should have run with, by id. */
  stepHashes: Record<string, string>;
  /** Digests of the profile's files, and of each keyed step's inputs by id. Without them a sync gives no warning. */
  madeFrom?: { profile: string; steps: Record<string, string> };
}

/** What a task's sandbox holds. A checkpoint of it records the same. */
export interface Contents extends WorkspaceRecord {
  recipe: Recipe;
  imageId: string;
  /** The input hash that each step last succeeded with, by id. */
  doneSteps: Record<string, string>;
  /** The host's commit when the source was last synced. Null before a repository's first, and for an app. */
  hostCommit: string | null;
}

/** Where a task's source comes from. */
export interface Binding {
  /** The project's folder in the worktree that made the task. Null for an app, whose source was its template. */
  worktree: string | null;
  /** A revision to read instead of the working files. */
  ref: string | null;
  /** Whether the task gets the project's granted secrets. */
  withGrant: boolean;
}

type UnlessUnmade<T> = { [Key in keyof T]: T[Key] | null };

/** `sandboxId` and the contents are null until the task has a fork with its source in it. */
export interface TaskRow extends Binding, UnlessUnmade<Omit<Contents, "doneSteps">> {
  id: string;
  projectId: string;
  name: string;
  state: TaskState;
  failure: ErrorBody | null;
  /** Whether it has ever been healthy. From then on its addresses are kept, and broken code is normal. */
  hasRun: boolean;
  /** A request to a preview wakes a stopped task, unless this is set. */
  stoppedByUser: boolean;
  labels: Labels;
  /** The names of the values that the SDK passed. */
  suppliedSecrets: string[];
  sandboxId: string | null;
  doneSteps: Contents["doneSteps"];
  /** The manifest of the work that was last pulled or exported. */
  saved: string | null;
  /** The last pull to each branch: its commit, the host's tree that it stood on, and its work's digest. Oldest first. */
  pulls: { branch: string; commit: string; hostTree: string; saved: string }[];
  /** Whether its profile has an idle time. */
  expires: boolean;
  /** When it was last used, to within a few seconds. */
  activeAt: number;
  createdAt: number;
}

export interface TaskCheckpointRow extends Contents {
  id: string;
  taskId: string;
  name: string;
  /** Taken before something that would otherwise have lost work. */
  automatic: boolean;
  /**
   * Set once the task has gone another way, so that its files no longer follow from these. `tip` is the id of the last
   * checkpoint of the way that it left, which alone has `saved`: the work that had been pulled, exported or carried along.
   */
  leftBehind: { tip: string; saved?: [RawPath, FileId][] } | null;
  createdAt: number;
}

export interface AddressRow {
  /** The label before `.localhost`. */
  id: string;
  taskId: string;
  preview: string;
  port: number | null;
}

export interface GrantRow {
  /** The project's id. */
  id: string;
  profileHash: string;
  names: string[];
  /** The names that may point at a database outside the sandbox. */
  shared: string[];
  /** Digests of the granted values that were found in tracked source, and so are no secret. */
  publicValues: string[];
}

export interface TokenRow {
  id: string;
  /** The SHA-256 of the token, which is stored nowhere. */
  hash: string;
  name: string | null;
  /** It goes with its project, so it never covers a later one of the same name. */
  projectId: string | null;
  labels: Labels;
  /** Whether it is for `/metrics` alone. */
  metrics: boolean;
  /** The token that made it, with which it is revoked. */
  parentId: string | null;
  expiresAt: number | null;
  createdAt: number;
}

export interface SetValueRow {
  id: string;
  setName: string;
  name: string;
  sealed: Uint8Array;
}
