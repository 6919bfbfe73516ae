import { inspect } from "node:util";
import { parse } from "dotenv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { cases } from "../../test/support/seed.ts";
import { parseDotenv } from "./dotenv.ts";

const read = (text) =>
  Object.fromEntries([...parseDotenv(text, ".env")].map(([name, secret]) => [name, secret.reveal()]));

function failure(text) {
  try {
    read(text);
  } catch (error) {
    return error;
  }
}

const clean = `# it's a "comment
PLAIN=one two
EMPTY=
NOTE=value # don't "quote
SINGLE='$a #b \\n'
ESCAPED="a\\nb" # "note"
KEY="line 1
line 2"
JSON="{"a":"b"}"
FOLDER='C:\\'

LAST=first
LAST=second
`;

const values = {
  PLAIN: "one two",
  EMPTY: "",
  NOTE: "value",
  SINGLE: "$a #b \\n",
  ESCAPED: "a\nb",
  KEY: "line 1\nline 2",
  JSON: '{"a":"b"}',
  FOLDER: "C:\\",
  LAST: "second",
};

test.each([
  ["no change", clean],
  ["a BOM", `\ufeff${clean}`],
  ["a BOM before a name", `\ufeff${clean.replace(/.*\n/, "")}`],
  ["CRLF", clean.replaceAll("\n", "\r\n")],
  ["tabs", clean.replace(/^([A-Z]+)=/gm, "\t$1\t=\t")],
  ["trailing spaces", clean.replace(/(?<!line 1)\n/g, " \t\n")],
  ["export", clean.replace(/^[A-Z]+=/gm, "export $&")],
  ["no final newline", clean.trimEnd()],
])("reads a file with %s", (_, text) => {
  expect(read(text)).toEqual(values);
});

test.each([
  ["hunter2", "is not NAME=value"],
  ["export hunter2", "is not NAME=value"],
  ["=hunter2", "is not NAME=value"],
  ["MY KEY=hunter2", "is not NAME=value"],
  ["hunter2:", "is not NAME=value"],
  ['KEY="hunter2', "quote"],
  ["KEY='hunter2' more", "quote"],
  ["KEY=“hunter2”", "curly quotes"],
  ["KEY=hunter2#3", "#"],
  ["KEY=hunter2\ufffd", "UTF-8"],
  ["KEY=hunter2\0", "UTF-8"],
])("refuses %j by its line, and doesn't quote it", (line, cause) => {
  const error = failure(`A="1\r\n2"\r\n${line}\r\nB="3"\r\n`);
  expect(error).toMatchObject({ code: "invalid_dotenv", message: expect.stringMatching(`^\\.env:3: .*${cause}`) });
  expect(inspect(error)).not.toContain("hunter2");
});

test("refuses a file over the limit", () => {
  expect(failure(`A=${"x".repeat(1 << 20)}`).code).toBe("too_large");
});

test("gives what dotenv gives for every file that it accepts", () => {
  const value = fc.string({ unit: fc.constantFrom(..."'\"`\\# \t\n$=n", "B=") });
  const line = fc.tuple(fc.constantFrom("A=", "export B = ", "C: ", "# "), fc.constantFrom("", "'", '"', "`"), value);
  fc.assert(
    fc.property(fc.array(line, { maxLength: 3 }), (lines) => {
      const text = lines.map(([start, quote, rest]) => start + quote + rest + quote).join("\n");
      const error = failure(text);
      if (error) expect(error.code).toBe("invalid_dotenv");
      else expect(read(text)).toEqual(parse(text));
    }),
    { numRuns: cases(3000) },
  );
});
