import type { Check, Diagnosis } from "../../api/doctor.ts";
import { BaseforkError } from "../../protocol/errors.ts";
import type { Provider } from "../contract.ts";
import { attempt, startTrial } from "../diagnosis.ts";
import { checkLimits } from "./allowance.ts";
import { cgroupParents } from "./cgroup-parents.ts";
import { checkEngine, checkImages, checkPrerequisites } from "./prerequisites.ts";
import type { Storage } from "./storage.ts";
import type { Toolchains } from "./toolchains/toolchains.ts";

interface Subject {
  provider: Provider;
  storage: Storage;
  toolchains: Toolchains;
  home: string;
  runtime: string;
}

/** Finds out what the local provider can do on this host. */
export class Doctor {
  readonly #subject: Subject;

  constructor(subject: Subject) {
    this.#subject = subject;
  }

  async diagnose(fix: boolean): Promise<Diagnosis> {
    const { checks, install } = checkPrerequisites(this.#subject.home, this.#subject.runtime);
    if (checks.every(({ ok }) => ok)) {
      const parents = await cgroupParents();
      checks.push(await this.#trySandbox(), checkLimits(parents), checkEngine(parents), await this.#checkCompose(fix));
      checks.push(checkImages());
    }
    return { ok: checks.every(({ ok, optional }) => ok || optional), checks, install };
  }

  async #checkCompose(fix: boolean): Promise<Check> {
    const { toolchains } = this.#subject;
    const name = "Docker Compose";
    const lacking = (detail: string, fix: string) => ({ name, ok: false, optional: true, detail, fix });
    try {
      const tools = await toolchains.resolve([{ name: "docker", version: "*" }]);
      if (fix) await toolchains.install(tools, {});
      const [compose] = tools.filter((tool) => toolchains.isInstalled(tool));
      if (compose) return { name, ok: true, detail: `with Buildx, from ${compose.origin}` };
      return lacking("the first Compose project will download it", "To do that now, run `basefork doctor --fix`.");
    } catch (error) {
      const { message, hint } = BaseforkError.from(error);
      return lacking(message, hint);
    }
  }

  #trySandbox(): Promise<Check> {
    const { provider, storage } = this.#subject;
    return attempt("sandbox", async () => {
      await startTrial(provider, () => storage.ids("sandboxes"));
      return "started one, with its namespaces, layers, seccomp filter and network";
    });
  }
}
