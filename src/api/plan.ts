import { z } from "zod";
import { warning } from "./warning.ts";

const stepReport = z.object({
  id: z.string(),
  state: z.enum(["pending", "running", "done", "cached", "failed"]),
  /** Why it would run, or ran: "package-lock.json changed". */
  reason: z.string(),
});

const baseReport = z.object({
  id: z.string(),
  /** `none` until a base with these inputs is provisioned. One that is built is `ready` while it keeps spares, and `sleeping` otherwise. */
  state: z.enum(["none", "provisioning", "interrupted", "ready", "sleeping", "error"]),
  error: z.string().nullable(),
});

const place = { file: z.string(), line: z.int() };

const composeReport = z.object({
  files: z.array(z.string()),
  /** Those that the chosen Compose profiles enable, in starting order. */
  services: z.array(
    z.object({
      name: z.string(),
      image: z.string().nullable(),
      built: z.boolean(),
      /** `published` is a port or a range, and null if the engine picks one. */
      ports: z.array(z.object({ target: z.int(), published: z.string().nullable(), protocol: z.string() })),
      ...place,
    }),
  ),
  /** The TCP ports that aren't well known to be something other than HTTP. */
  previewCandidates: z.array(z.object({ service: z.string(), port: z.int(), ...place })),
});

export const planReport = z
  .object({
    project: z.string(),
    detected: z.object({
      stack: z.string(),
      runtime: z.string(),
      toolchain: z.string(),
      packageManager: z.string().nullable(),
      ports: z.array(z.int()),
    }),
    /** Null unless the project runs Compose. */
    compose: composeReport.nullable(),
    /** The profile in force, with the keys of its file. */
    profile: z.record(z.string(), z.unknown()),
    /** Null when detection supplied the profile. */
    profileFile: z.string().nullable(),
    /** The OCI image that is the root, where there is one. */
    image: z.string().nullable(),
    /** What the provider supplies for the toolchain and the presets. */
    tools: z.array(z.object({ name: z.string(), version: z.string(), origin: z.string() })),
    warnings: z.array(warning),
    base: baseReport,
    /** The profile's setup steps. */
    steps: z.array(stepReport),
  })
  .meta({ id: "PlanReport" });

/** By step's id. A step that has not run has none. */
export const stepLogs = z.record(z.string(), z.string());

/** A detected profile, and where it belongs. */
export const profileProposal = z.object({ path: z.string(), text: z.string() }).meta({ id: "ProfileProposal" });

export type PlanReport = z.infer<typeof planReport>;
export type StepLogs = z.infer<typeof stepLogs>;
export type StepReport = z.infer<typeof stepReport>;
export type BaseReport = z.infer<typeof baseReport>;
export type ProfileProposal = z.infer<typeof profileProposal>;
