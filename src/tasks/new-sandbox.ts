import type { Profile, Service } from "../profile/profile.ts";
import type { AgentClient } from "../sandbox/agent-client.ts";
import { stopServices } from "../services/services.ts";
import type { Contents } from "../store/rows.ts";
import type { HeldTask } from "./held-task.ts";
import { boot, makeRenamable } from "./machine.ts";

/**
 * A sandbox that is to be a task's, in place of any that it has. Until `adopt` it is only in the journal, so a failure
 * or a crash changes nothing, and disposing of it deletes it.
 */
export class NewSandbox implements AsyncDisposable {
  readonly #held: HeldTask;
  readonly #id: string;
  readonly #profile: Profile;

  constructor(held: HeldTask, id: string, profile: Profile) {
    this.#held = held;
    this.#id = id;
    this.#profile = profile;
  }

  /** For a fork that was just made. */
  async start(): Promise<AgentClient> {
    const { operation, provider } = this.#held;
    const { resources } = this.#profile;
    // Not every provider can lower a limit, or grow a disk, in a sandbox that runs.
    if (resources) await provider.setResources(this.#id, resources);
    return (await operation.step("fork", "Forking", () => boot(this.#held, this.#id, this.#profile))).agent;
  }

  /** For a spare's, which is running already. The `unfit` services must not go on in it. */
  takeOver(unfit: readonly Service[]): Promise<AgentClient> {
    const held = this.#held;
    return held.operation.step("fork", "Claiming a spare", async () => {
      void held.context.usage.meters.assign(this.#id, held.account);
      const { agent } = held.connect(this.#id);
      await stopServices(agent, unfit);
      await held.provider.setEgress(this.#id, this.#profile.network.egress);
      return agent;
    });
  }

  /** Makes it the task's, and deletes the old one. `contents` is called inside the transaction. */
  async adopt(contents: () => Contents): Promise<void> {
    const held = this.#held;
    const old = held.row.sandboxId;
    const record = () => {
      held.update({ sandboxId: this.#id, ...contents() });
      held.provider.keep(this.#id);
    };
    if (old === null) return held.lease.write(record);
    held.context.connections.close(old);
    await held.provider.discard("sandbox", old, record);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    const { context, provider } = this.#held;
    if (!context.store.journal.get(this.#id)) return;
    context.connections.close(this.#id);
    // What can't be deleted now stays in the journal, and the first failure is the one that explains it.
    await provider.discard("sandbox", this.#id).catch(() => {});
  }
}

/** Gives the task a fork of a checkpoint that holds these contents. */
export async function replaceSandbox(held: HeldTask, checkpoint: string, contents: Contents): Promise<AgentClient> {
  await using sandbox = new NewSandbox(held, await held.provider.create({ checkpoint }), contents.recipe.profile);
  const agent = await sandbox.start();
  await makeRenamable(agent);
  await sandbox.adopt(() => contents);
  return agent;
}
