import { z } from "zod";

export const daemonInfo = z
  .object({
    pid: z.int(),
    /** Where the API listens on TCP. It needs a token, which `basefork token create` makes. */
    url: z.string(),
    /** Its port on 127.0.0.1, whatever `url` is. */
    port: z.int(),
    version: z.string(),
  })
  .meta({ id: "DaemonInfo" });

export type DaemonInfo = z.infer<typeof daemonInfo>;
