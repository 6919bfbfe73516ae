import type { Check, Diagnosis } from "../../api/doctor.ts";
import { formatBytes } from "../../protocol/resources.ts";
import type { Provider } from "../contract.ts";
import { attempt, startTrial } from "../diagnosis.ts";
import { runtimeImage } from "../guest/agent.ts";
import { namesIn } from "../guest/state-files.ts";
import type { Engine } from "./engine.ts";

export async function diagnose(provider: Provider, engine: Engine, fix: boolean): Promise<Diagnosis> {
  const reached = await attempt("Docker engine", async () => {
    await engine.call("answer", (api) => api.ping());
    const { ServerVersion, architecture, Driver, MemTotal } = await engine.facts();
    return `${ServerVersion} at ${engine.client.endpoint.address}: ${architecture}, ${Driver}, ${formatBytes(MemTotal)}`;
  });
  const checks = reached.ok ? [reached, await checkLimits(engine), await trySandbox(provider, engine, fix)] : [reached];
  return { ok: checks.every(({ ok, optional }) => ok || optional), checks, install: null };
}

async function checkLimits(engine: Engine): Promise<Check> {
  const name = "resource limits";
  const { CpuCfsQuota: cpus, MemoryLimit: memory, PidsLimit: processes } = await engine.facts();
  const missing = Object.entries({ cpus, memory, processes }).flatMap(([key, has]) => (has ? [] : key));
  if (missing.length === 0) return { name, ok: true, detail: "the engine limits CPU, memory and processes" };
  const detail = `sandboxes run with no limit on ${missing.join(", ")}`;
  return { name, ok: false, optional: true, detail, fix: "`docker info` says why, in its warnings." };
}

async function trySandbox(provider: Provider, engine: Engine, mayPull: boolean): Promise<Check> {
  const name = "sandbox";
  const reference = runtimeImage(engine.host);
  if (!mayPull && !(await engine.client.image(reference))) {
    const detail = `not tried: the first one will pull ${reference}`;
    return { name, ok: false, optional: true, detail, fix: "To do that now, run `basefork doctor --fix`." };
  }
  return attempt(name, async () => {
    await startTrial(provider, () => namesIn(engine.path("sandboxes")), reference);
    return `started one on ${reference}, with its gateway and limits`;
  });
}
