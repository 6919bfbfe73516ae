import fc from "fast-check";
import { expect, test } from "vitest";
import { Masker } from "../../protocol/masker.ts";
import { TerminalMask } from "./mask.ts";

const secret = "sk_live_0123456789";
const masker = new Masker([secret]);

/** What has been shown after each chunk, and at the end, when the output pauses after every one. */
function screens(chunks, mostBytes) {
  const mask = new TerminalMask(masker);
  let screen = "";
  const after = chunks.map((chunk) => (screen += `${mask.push(Buffer.from(chunk))}${mask.release(mostBytes)}`));
  return [...after, screen + mask.end()];
}

test("text that only resembles a secret shows at once, and once", () => {
  const piece = fc.constantFrom("s", "k", "_", "sk_", "live_", "0123", " ", "\r\n", "c2tf", "x".repeat(70));
  fc.assert(
    fc.property(fc.array(piece), (chunks) => {
      const typed = chunks.map((_, at) => chunks.slice(0, at + 1).join(""));
      expect(screens(chunks, Infinity)).toEqual([...typed, chunks.join("")]);
    }),
  );
});

test("of a secret that arrives in pieces, no more than the allowance shows", () => {
  fc.assert(
    fc.property(fc.uniqueArray(fc.nat(secret.length)), (places) => {
      const cuts = [0, ...places.sort((a, b) => a - b)];
      const pieces = cuts.map((start, at) => secret.slice(start, cuts[at + 1]));
      const screen = screens(["key ", ...pieces, " end"], 7).at(-1);
      const shown = /^key (.{0,7})\[REDACTED\] end$/.exec(screen)?.[1];
      expect(shown).toBe(secret.slice(0, shown?.length));
    }),
  );
});

test("whatever is typed round a secret, and wherever the output pauses, it never shows whole and no other text is lost", () => {
  const piece = fc.constantFrom(secret, "sk_", "sk_live_01", "s", "9", " ", "\r\n", "x".repeat(70));
  fc.assert(
    fc.property(fc.array(piece), fc.array(fc.nat()), fc.constantFrom(7, Infinity), (pieces, places, mostBytes) => {
      const text = pieces.join("");
      const cuts = [0, ...places.map((place) => place % (text.length + 1)).sort((a, b) => a - b)];
      const screen = screens(
        cuts.map((start, at) => text.slice(start, cuts[at + 1])),
        mostBytes,
      ).at(-1);
      const starts = [...secret]
        .map((_, length) => secret.slice(0, length))
        .filter(({ length }) => length <= mostBytes);
      expect(screen).toMatch(new RegExp(`^${text.split(secret).join(`(${starts.join("|")})\\[REDACTED\\]`)}$`));
    }),
  );
});
