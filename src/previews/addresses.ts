import type { Warning } from "../api/warning.ts";
import { type HttpHandlers, isLoopbackName, type Listener, listenOnLoopback } from "../network/loopback.ts";
import { takingTurns } from "../protocol/turns.ts";
import type { AddressRow, ProjectRow, TaskRow } from "../store/rows.ts";
import type { Store } from "../store/store.ts";
import type { PreviewAddresses } from "../tasks/context.ts";
import { previewLabel } from "./hostname.ts";

export interface PreviewSettings {
  /** The custom domain, with the scheme and port of the proxy in front. */
  domain: URL | undefined;
  isPrivate: boolean;
  /** Whether other machines can open previews with no key. They are shown no log. */
  isPublic: boolean;
  /** Whether servers get the custom domain's name as their `Host`. */
  keepHost: boolean;
}

interface Options {
  store: Store;
  domain: URL | undefined;
  /** The port on which the daemon serves every `*.localhost` name. */
  daemonPort(): number;
  range: { first: number; last: number };
  /** What serves the preview with this label on a port of its own. */
  handlersFor(label: string): HttpHandlers;
}

/** Each preview's name and port, kept in the store so that they survive restarts, and the listeners on those ports. */
export class Addresses implements PreviewAddresses {
  readonly #options: Options;
  readonly #listeners = new Map<string, Listener>();
  /** Changes take turns, so that two previews never race for one port. */
  readonly #inTurn = takingTurns();

  constructor(options: Options) {
    this.#options = options;
  }

  of(taskId: string, preview: string) {
    const address = this.#options.store.addresses.find({ taskId, preview });
    if (!address) return undefined;
    const { domain, daemonPort } = this.#options;
    return {
      url: domain
        ? `${domain.protocol}//${address.id}.${domain.host}`
        : `http://${address.id}.localhost:${daemonPort()}`,
      portUrl: this.#listeners.has(address.id) ? `http://localhost:${address.port}` : null,
    };
  }

  /** The label in a name under `.localhost` or the custom domain, whether or not a preview has it. */
  labelIn(hostname: string): string | undefined {
    const suffix = [this.#options.domain?.hostname, "localhost"].find((it) => it && hostname.endsWith(`.${it}`));
    return suffix && hostname.slice(0, -suffix.length - 1);
  }

  /** Whether a page is on a preview that isn't this task's. One that was just removed may still be open in a browser. */
  isOfAnotherTask({ hostname, port }: URL, taskId: string): boolean {
    const { store, range } = this.#options;
    const name = hostname.replace(/\.$/, "");
    const label = this.labelIn(name);
    if (label?.includes("--")) return store.addresses.get(label)?.taskId !== taskId;
    const address = isLoopbackName(name) ? store.addresses.find({ port: Number(port) }) : undefined;
    if (address) return address.taskId !== taskId;
    return isLoopbackName(name) && Number(port) >= range.first && Number(port) <= range.last;
  }

  assign(project: ProjectRow, task: TaskRow, previews: readonly string[]): Promise<Warning[]> {
    const { store, range } = this.#options;
    return this.#inTurn(async () => {
      const warnings: Warning[] = [];
      for (const preview of previews) {
        if (!store.tasks.get(task.id)) break;
        let address = store.addresses.find({ taskId: task.id, preview });
        if (!address) {
          const id = previewLabel([preview, task.name, project.name], (label) => !!store.addresses.get(label));
          const row = { id, taskId: task.id, preview, port: null };
          store.write(() => store.addresses.insert(row));
          address = row;
        }
        if ((await this.#listen(address)) || (address.port === null && (await this.#takePort(address)))) continue;
        const cause = address.port
          ? `another program holds port ${address.port}`
          : `ports ${range.first}-${range.last} are all taken`;
        warnings.push({
          code: "port_unavailable",
          message: `Preview ${preview} has no portUrl: ${cause}. Its url works.`,
        });
      }
      return warnings;
    });
  }

  release(taskId: string, keep: readonly string[] = []): Promise<void> {
    const { store } = this.#options;
    return this.#inTurn(async () => {
      for (const { id, preview } of store.addresses.list({ taskId })) {
        if (keep.includes(preview)) continue;
        store.write(() => store.addresses.delete(id));
        this.#listeners.get(id)?.close();
        this.#listeners.delete(id);
      }
    });
  }

  /** Listens on every stored port. Returns false if another program holds one, so that it is worth trying again. */
  listenOnAll(): Promise<boolean> {
    return this.#inTurn(async () => {
      const stored = this.#options.store.addresses.list().filter(({ port }) => port !== null);
      return (await Promise.all(stored.map((address) => this.#listen(address)))).every(Boolean);
    });
  }

  async #listen({ id, port }: AddressRow): Promise<boolean> {
    if (this.#listeners.has(id)) return true;
    const listener = port !== null && (await listenOnLoopback(port, this.#options.handlersFor(id)));
    if (listener) this.#listeners.set(id, listener);
    return Boolean(listener);
  }

  async #takePort(address: AddressRow): Promise<boolean> {
    const { store, range } = this.#options;
    for (let port = range.first; port <= range.last; port++) {
      if (store.addresses.find({ port }) || !(await this.#listen({ ...address, port }))) continue;
      store.write(() => store.addresses.update(address.id, { port }));
      return true;
    }
    return false;
  }
}
