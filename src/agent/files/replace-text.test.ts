import fc from "fast-check";
import { expect, test } from "vitest";
import { Masker } from "../../protocol/masker.ts";
import { replaceText } from "./replace-text.ts";

const secret = "sk_live_0123456789";
const masker = new Masker([secret]);
const edit = (content, oldText, newText, { all = false, ...rules } = {}) =>
  replaceText("a", Buffer.from(content), [{ oldText, newText, all }], { masker, mostBytes: 1000, ...rules }).content;

test("an edit agrees with a plain replacement, in a file of either line ending", () => {
  const text = (minLength) => fc.string({ unit: fc.constantFrom("a", "b", "\n", "é", "😀", "$&"), minLength });
  const ending = fc.constantFrom("\n", "\r\n");
  fc.assert(
    fc.property(text(0), text(1), text(0), text(0), ending, ending, (head, from, tail, to, ofFile, ofEdit) => {
      const plain = `\ufeff\n${head}${from}${tail}`;
      const [oldText, newText] = [from, to].map((it) => it.replaceAll("\n", ofEdit));
      const result = edit(plain.replaceAll("\n", ofFile), oldText, newText, { all: true });
      expect(result.toString()).toBe(plain.split(from).join(to).replaceAll("\n", ofFile));
    }),
  );
});

test("each line of a file with mixed endings keeps its own", () => {
  expect(`${edit("a\r\nb\nc\r\nd", "a\nb\nc\nd", "A\nb\nC\nd")}`).toBe("A\r\nb\nC\r\nd");
  expect(`${edit("a\nb\r\nc\n", "b", "b\nnew")}`).toBe("a\nb\r\nnew\r\nc\n");
});

test("a file that isn't UTF-8 keeps its bytes, and takes only ASCII", () => {
  const latin = (text) => Buffer.from(text, "latin1");
  expect(edit(latin("café noir"), " noir", " au lait")).toEqual(latin("café au lait"));
  expect(() => edit(latin("café noir"), "noir", "crème")).toThrow("isn't UTF-8");
  // 0x95 0x5C is one character in Shift JIS.
  expect(edit(latin("\x95\\ \\"), "\\", "/", { all: true })).toEqual(latin("\x95\\ /"));
});

test("a text must be there once, counting occurrences that overlap", () => {
  expect(() => edit("one\ntwo", "three", "")).toThrow("is not in a");
  expect(() => edit("x\n\nx", "x", "y")).toThrow("first on line 1, then on line 3");
  expect(() => edit("aaa", "aa", "b")).toThrow("more than once");
  expect(() => edit("aaa", "a", "b".repeat(500), { all: true })).toThrow("at most 1000 bytes");
  expect(() => edit("a", "a", "\ud83d")).toThrow("surrogate");
});

test("a secret can't be probed, cut or replaced by its marker", () => {
  const file = `live = "${secret}"`;
  expect(() => edit(file, '"sk_l', '"sk_l')).toThrow("is not in a");
  expect(`${edit(file, "live", "key", { all: true })}`).toBe(`key = "${secret}"`);
  expect(() => edit(file, '"[REDACTED]"', '"[REDACTED]";')).toThrow("is not in a");
  expect(() => edit(file, "live", "[REDACTED]")).toThrow("stands for a secret");
  expect(() => edit("[REDACTx", "x", "ED]")).toThrow("stands for a secret");
  expect(`${edit('log("[REDACTED]")', 'log("[REDACTED]")', 'warn("[REDACTED]")')}`).toBe('warn("[REDACTED]")');
  expect(`${edit(file, secret, "[REDACTED]", { masker: undefined })}`).toBe('live = "[REDACTED]"');
});
