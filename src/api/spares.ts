import { z } from "zod";

export const spareInfo = z
  .object({
    /** The repository's project, or the template, whose next task gets it. */
    project: z.string().nullable(),
    template: z.string().nullable(),
    state: z.enum(["warming", "ready"]),
    /** Whether it has run `task_setup` and the services. */
    hot: z.boolean(),
    /** The memory of its processes, with shared pages divided among their users (PSS). */
    memoryBytes: z.number().nullable(),
    /** How long it took to get ready. */
    refillMs: z.number().nullable(),
  })
  .meta({ id: "SpareInfo" });

export type SpareInfo = z.infer<typeof spareInfo>;
