import { z } from "zod";

const check = z.object({
  name: z.string(),
  /** Whose need it is. */
  provider: z.string().optional(),
  ok: z.boolean(),
  /** Set on a failure that sandboxes can run with, since only a feature needs it. */
  optional: z.boolean().optional(),
  /** What was found, or the cause of the failure. */
  detail: z.string(),
  /** For a failure: what to do, with the command where there is one. */
  fix: z.string().optional(),
});

export const diagnosis = z
  .object({
    ok: z.boolean(),
    checks: z.array(check),
    /** The missing system packages, and the commands (argument lists, to be run as root in order) that install them. */
    install: z.object({ packages: z.array(z.string()), commands: z.array(z.array(z.string())) }).nullable(),
  })
  .meta({ id: "Diagnosis" });

/** The result of trying one thing that a provider needs from the host. */
export type Check = z.infer<typeof check>;
export type Diagnosis = z.infer<typeof diagnosis>;
