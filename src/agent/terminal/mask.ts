import { lookBehind } from "../../protocol/form-finder.ts";
import { type Masker, redactionMarker } from "../../protocol/masker.ts";

/** Longer than any form of a value that fits in a variable. */
const windowBytes = 1 << 20;
const nothing = Buffer.alloc(0);

/**
 * Masks a terminal's output. A masked stream holds back a tail that could become a secret, and on a terminal that may be
 * the key just typed. So the tail can be shown early; if a secret does follow, the rest of it is still masked.
 */
export class TerminalMask {
  readonly #masker: Masker;
  readonly #stream: ReturnType<Masker["stream"]>;
  /** The latest input, which includes all that the stream holds back. */
  #recent: Buffer[] = [];
  #recentBytes = 0;
  /** The start of what the stream holds back, where that has been shown already. */
  #shown: Buffer = nothing;

  constructor(masker: Masker) {
    this.#masker = masker;
    this.#stream = masker.stream();
  }

  get redacted(): boolean {
    return this.#stream.redacted;
  }

  push(chunk: Buffer): Buffer {
    while (this.#recentBytes - (this.#recent[0]?.length ?? 0) > windowBytes) {
      this.#recentBytes -= this.#recent.shift()?.length ?? 0;
    }
    this.#recent.push(chunk);
    this.#recentBytes += chunk.length;
    return this.#unshown(this.#stream.push(chunk));
  }

  /** What is held back and not yet shown, unless more than `mostBytes` are held or they hold a whole secret. */
  release(mostBytes: number): Buffer {
    const recent = Buffer.concat(this.#recent);
    const probe = this.#masker.stream();
    probe.push(recent);
    const held = probe.end();
    if (held.length === 0 && !probe.redacted) {
      const kept = Buffer.from(recent.subarray(-lookBehind));
      this.#recent = [kept];
      this.#recentBytes = kept.length;
    }
    if (held.length > mostBytes || held.length <= this.#shown.length || held.includes(redactionMarker)) return nothing;
    const fresh = held.subarray(this.#shown.length);
    this.#shown = held;
    return fresh;
  }

  end(): Buffer {
    return this.#unshown(this.#stream.end());
  }

  #unshown(output: Buffer): Buffer {
    let same = 0;
    while (same < this.#shown.length && output[same] === this.#shown[same]) same++;
    // Where the two part, a marker stands for the rest of what was shown.
    this.#shown = same === output.length ? this.#shown.subarray(same) : nothing;
    return output.subarray(same);
  }
}
