import fc from "fast-check";
import { stringify } from "smol-toml";
import { expect, test } from "vitest";
import { z } from "zod";
import { cases } from "../../test/support/seed.ts";
import { BaseforkError } from "../protocol/errors.ts";
import { readToml } from "./toml.ts";
import { byteSize, duration } from "./units.ts";

const settings = z.object({
  name: z.string().optional(),
  limits: z.strictObject({ step: duration.default(1), log: byteSize.optional() }).prefault({}),
  hosts: z.array(z.object({ address: z.string(), ports: z.array(z.int()).optional() })).default([]),
});
const read = (text) => readToml(text, "config.toml", settings, "invalid_settings");

test("values are transformed and defaulted", () => {
  expect(read('[limits]\nstep = "1.5m"\nlog = "4GiB"').value).toEqual({
    limits: { step: 90_000, log: 4 * 2 ** 30 },
    hosts: [],
  });
  expect(["250ms", "30 s", "8h", "30d"].map((text) => duration.parse(text))).toEqual([
    250, 30_000, 28_800_000, 2_592_000_000,
  ]);
  expect(byteSize.parse("10MB")).toBe(10_000_000);
});

test.each([
  ['\n[limits]\nstep = "8"', "config.toml:3: limits.step must be a duration"],
  ["limits.step = 8", "config.toml:1: limits.step must be a duration"],
  ['limits = { step = "0s" }', "config.toml:1: limits.step must be more than zero"],
  ['[limits]\nlog = "999999999999999TB"', "config.toml:2: limits.log is too large"],
  ['[limits]\n\nstepp = "1s"', "config.toml:3: limits.stepp is not a known key"],
  ['[[hosts]]\naddress = "a"\n[[hosts]]\nports = []', "config.toml:3: hosts.address is missing"],
  ['[[hosts]]\naddress = "a"\nports = [\n1,\n"2",\n]', "config.toml:5: hosts.ports must be a number"],
  ['[hosts]\naddress = "a"', "config.toml:1: hosts must be a list (a list of tables takes [[double brackets]])"],
  ['name = "a"\nname = "b"', "config.toml:2: invalid TOML at name"],
  ["\nname = “a”", "config.toml:2: invalid TOML at name"],
  ["[__proto__]\npolluted = 1", "config.toml:1: __proto__ can't be used as a key"],
  [`${"a.".repeat(100_000)}a = 1`, "config.toml:1: keys or lists are nested too deeply"],
  [`name = ${"[".repeat(100_000)}`, "config.toml:1: invalid TOML"],
])("a bad file is refused by line (%#)", (text, message) => {
  expect(() => read(text)).toThrow(
    expect.objectContaining({ code: "invalid_settings", message: expect.stringContaining(message) }),
  );
});

test("an unknown key is a warning, and explains a missing one", () => {
  expect(read('[[hosts]]\naddress = "a"\nprots = [1]').warnings).toEqual([
    {
      code: "unknown_key",
      message: "config.toml:3: hosts.prots is not a known key, and has no effect. The nearest known key is ports.",
    },
  ]);
  expect(() => read('[[hosts]]\nadress = "a"')).toThrow(
    expect.objectContaining({ hint: expect.stringContaining("config.toml:2: hosts.adress") }),
  );
});

test("a key named like a built-in is only a key", () => {
  expect(read("[constructor.prototype]\npolluted = 1").warnings).toHaveLength(1);
  expect({}.polluted).toBeUndefined();
});

test("any text that is written reads back, however the file is saved", () => {
  const saved = fc.constantFrom("\n", "\r\n", " \t\n", "  \r\n");
  fc.assert(
    fc.property(fc.string({ unit: "grapheme" }), saved, (name, lineEnd) => {
      fc.pre(!name.includes("\ufffd"));
      expect(read(stringify({ name, hosts: [{ address: name }] }).replaceAll("\n", lineEnd)).value).toMatchObject({
        name,
        hosts: [{ address: name }],
      });
    }),
  );
});

test("any jumble gives a value or an error with a line", () => {
  const pieces = [
    "name",
    "hosts",
    "limits",
    "step",
    "[",
    "]",
    "[[",
    "]]",
    "{",
    "}",
    "=",
    ".",
    ",",
    '"',
    '"""',
    "1",
    "\n",
    "1979-05-27",
    "\\",
  ];
  fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 14 }), (parts) => {
      try {
        read(parts.join(""));
      } catch (error) {
        expect(error).toBeInstanceOf(BaseforkError);
        expect(error.message).toMatch(/^config\.toml:\d+: /);
      }
    }),
    { numRuns: cases(2000) },
  );
});
