import { z } from "zod";
import { argument, scope, variableName } from "./requests.ts";
import { warning } from "./warning.ts";

const secretInfo = z.object({
  name: z.string(),
  /** The dotenv file or `set NAME` that supplies the value. */
  source: z.string(),
  granted: z.boolean(),
  /** Why it is withheld. */
  reason: z.string().nullable(),
  /** Whether it points at a database outside the sandbox, and so takes `shared` to be granted. */
  needsShared: z.boolean(),
  /** False for a value under eight characters, or one that was in tracked source when it was granted. */
  masked: z.boolean(),
});

/** Every name that the profile allows and that has a value. No value is ever returned. */
export const secretsReport = z
  .object({ project: z.string(), secrets: z.array(secretInfo), warnings: z.array(warning) })
  .meta({ id: "SecretsReport" });

export const grantRequest = scope
  .extend({
    /** Names whose value is a database outside the sandbox, which every task may then share. */
    shared: z.array(variableName).optional(),
  })
  .meta({ id: "GrantRequest" });

export const revokeRequest = scope
  .extend({
    /** By default every name. */
    names: z.array(variableName).optional(),
  })
  .meta({ id: "RevokeRequest" });

/** Values to store in a managed set. Null removes a name. */
export const setValues = z.record(
  variableName,
  argument.refine((value) => !value.includes("\ufffd"), "Give UTF-8 text, and binary data as base64").nullable(),
);

export const secretSet = z.object({ set: z.string(), names: z.array(z.string()) }).meta({ id: "SecretSet" });

export type SecretInfo = z.infer<typeof secretInfo>;
export type SecretsReport = z.infer<typeof secretsReport>;
export type GrantRequest = z.infer<typeof grantRequest>;
export type RevokeRequest = z.infer<typeof revokeRequest>;
export type SecretSet = z.infer<typeof secretSet>;
