import { resolve } from "node:path";
import { BaseforkError } from "../api/errors.ts";
import type { TemplateInfo } from "../api/project.ts";
import type { OperationOptions, Transport } from "./transport.ts";

/** What apps start from. */
export class Templates {
  readonly #transport: Transport;

  /** @internal */
  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** The built-in templates, then those that were added. */
  list(): Promise<TemplateInfo[]> {
    return this.#transport.json("GET", "/v1/templates");
  }

  /** Copies the folder as it is now. Adding a name again replaces it, for apps that start afterwards. `spares` beats its profile's. */
  async add(
    name: string,
    dir: string,
    { spares, ...options }: { spares?: number } & OperationOptions = {},
  ): Promise<TemplateInfo> {
    if (this.#transport.isRemote) {
      throw new BaseforkError("unsupported", "A template is copied from a folder on the daemon's own host.", {
        hint: "Run the command there, with BASEFORK_URL unset.",
      });
    }
    return this.#transport.operate("/v1/templates", { name, dir: resolve(dir), spares }, options);
  }

  /** Removes an added template. Apps that were started keep working. */
  remove(name: string, options: OperationOptions = {}): Promise<TemplateInfo> {
    return this.#transport.operate(`/v1/templates/${encodeURIComponent(name)}/remove`, {}, options);
  }
}
