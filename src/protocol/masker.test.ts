import { execFileSync } from "node:child_process";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cases } from "../../test/support/seed.ts";
import { Masker, redactionMarker } from "./masker.ts";
import { isMaskable, secretForms } from "./secret-forms.ts";

const token = "sk_live_4eC39HqLyjWDarjtT1zdp7dc";
const awkward = "a'b\"c`d $e#f\\g/h<i>?~é😀 end";

function masked(masker, input, cuts = []) {
  const bytes = Buffer.from(input);
  const borders = [0, ...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  const stream = masker.stream();
  const pieces = borders.slice(1).map((end, index) => stream.push(bytes.subarray(borders[index], end)));
  return Buffer.concat([...pieces, stream.end()]).toString("latin1");
}

const everyByte = (input) => [...Buffer.from(input).keys()];
const shell = (script, value) =>
  execFileSync("bash", ["-c", script], { env: { ...process.env, LC_ALL: "C.UTF-8", VALUE: value } }).toString();

describe("streams", () => {
  test("masks a value at every split point", () => {
    const masker = new Masker([token]);
    const input = `key=${token};`;
    for (const cut of everyByte(input)) expect(masked(masker, input, [cut])).toBe("key=[REDACTED];");
  });

  test("agrees with a plain search on overlapping values, however the input is cut", () => {
    const text = (minLength, maxLength) => fc.string({ unit: fc.constantFrom("x", "y"), minLength, maxLength });
    const inputs = fc
      .array(text(8, 14), { minLength: 1, maxLength: 4 })
      .chain((values) =>
        fc.tuple(
          fc.constant(values),
          fc.array(fc.oneof(text(0, 9), fc.constantFrom(...values, " ")), { maxLength: 30, size: "max" }),
        ),
      );
    fc.assert(
      fc.property(inputs, fc.array(fc.nat()), ([values, pieces], cuts) => {
        const input = pieces.join("");
        let expected = "";
        let maskedTo = 0;
        for (let at = 0; at < input.length; at++) {
          const length = Math.max(
            0,
            ...values.filter((value) => input.startsWith(value, at)).map((value) => value.length),
          );
          if (at >= maskedTo) expected += length ? redactionMarker : input[at];
          maskedTo = Math.max(maskedTo, at + length);
        }
        expect(masked(new Masker(values), input, cuts)).toBe(expected);
      }),
      { numRuns: cases(500) },
    );
  });

  test("passes other bytes through unchanged", () => {
    const masker = new Masker([token, awkward]);
    fc.assert(
      fc.property(fc.uint8Array({ maxLength: 2000, size: "max" }), fc.array(fc.nat()), (bytes, cuts) => {
        expect(masked(masker, bytes, cuts)).toBe(Buffer.from(bytes).toString("latin1"));
      }),
    );
  });

  test("holds back only what could begin a match, and says when it has masked", () => {
    const stream = new Masker([token]).stream();
    const push = (text) => stream.push(Buffer.from(text)).toString();
    expect(push("Continue? ")).toBe("Continue? ");
    expect(push("3 tasks\n")).toBe("3 tasks\n");
    expect(push("3 tasks\r")).toBe("3 tasks\r");
    expect(push("key sk_li")).toBe("key ");
    expect(push("nk ")).toBe("sk_link ");
    expect(stream.redacted).toBe(false);
    expect(push(token)).toBe(redactionMarker);
    expect(stream.redacted).toBe(true);
    expect(push(" sk_")).toBe(" ");
    expect(stream.end().toString()).toBe("sk_");
  });

  test("hands a chunk straight back when no value is long enough", () => {
    const chunk = Buffer.from("1 true 1234567 😀😀😀😀");
    expect(new Masker(["", "1", "true", "1234567", "😀😀😀😀"]).stream().push(chunk)).toBe(chunk);
  });
});

describe("encodings", () => {
  test("masks base64 at any offset, wrapped or not, however the input is cut", () => {
    const layout = fc.record({
      before: fc.uint8Array({ maxLength: 130, size: "max" }),
      after: fc.uint8Array(),
      encoding: fc.constantFrom("base64", "base64url"),
      columns: fc.constantFrom(64, 76, 10_000),
      newline: fc.constantFrom("\n", "\r\n"),
    });
    const values = fc.string({ unit: "grapheme", minLength: 8, maxLength: 60, size: "max" });
    fc.assert(
      fc.property(values, layout, (value, { before, after, encoding, columns, newline }) => {
        const encoded = Buffer.concat([before, Buffer.from(value), after]).toString(encoding);
        const input = encoded.replace(new RegExp(`.{${columns}}`, "g"), `$&${newline}`);
        const masker = new Masker([value]);
        const output = masked(masker, input);
        const left = output.replaceAll(redactionMarker, "").replace(/[\r\n=]/g, "");
        expect(left.length).toBeLessThanOrEqual(((before.length + after.length) * 4) / 3 + 3);
        expect(masked(masker, input, everyByte(input))).toBe(output);
      }),
      { numRuns: cases(500) },
    );
  });

  test.each([
    ['printf %s "$VALUE" | base64', "[REDACTED]\n"],
    ['printf %s "$VALUE" | basenc --base16', "[REDACTED]\n"],
    ['printf %q "$VALUE"', "[REDACTED]"],
    ['echo "${VALUE@Q}"', "'[REDACTED]'\n"],
    ["declare -p VALUE", 'declare -x VALUE="[REDACTED]"\n'],
  ])("masks the output of %s", (script, expected) => {
    const value = `${awkward} ${token}`;
    expect(new Masker([value]).mask(shell(script, value))).toBe(expected);
  });

  test("masks any value in a URL, as hex and in JSON, which stays valid", () => {
    fc.assert(
      fc.property(fc.string({ unit: fc.constantFrom(...awkward, "\n", "\t", "%", "+") }), (middle) => {
        const value = `<${middle}secret>!`;
        const masker = new Masker([value]);
        expect(masker.mask(encodeURIComponent(value))).toBe(redactionMarker);
        expect(masker.mask(encodeURI(value))).toBe(redactionMarker);
        expect(masker.mask(String(new URLSearchParams({ value })))).toBe("value=[REDACTED]");
        expect(masker.mask(Buffer.from(value).toString("hex"))).toBe(redactionMarker);
        expect(JSON.parse(masker.mask(JSON.stringify({ value })))).toEqual({ value: redactionMarker });
      }),
    );
  });
});

describe("parts", () => {
  test("no form of any value is left, whatever surrounds it and however the input is cut", () => {
    const piece = fc.oneof(
      fc.constantFrom("\n", "\r\n", " ", '"', "\\", "{", "://a:", "@", "password=", "%", "A".repeat(60)),
      fc.string({ unit: "binary", maxLength: 4 }),
      fc.base64String(),
    );
    const text = fc.array(piece).map((pieces) => pieces.join(""));
    const values = fc.array(text.filter(isMaskable), { minLength: 1, maxLength: 3 });
    const around = fc.array(fc.tuple(text, fc.nat()), { minLength: 1, maxLength: 3 });
    fc.assert(
      fc.property(values, around, fc.array(fc.nat()), (values, around, cuts) => {
        const forms = values.flatMap(secretForms);
        const input = Buffer.concat(around.flatMap(([text, pick]) => [Buffer.from(text), forms[pick % forms.length]]));
        const masker = new Masker(values);
        const output = masked(masker, input, cuts);
        expect(output).toBe(masked(masker, input));
        expect(forms.filter((form) => output.includes(form.toString("latin1")))).toEqual([]);
      }),
    );
  });

  test("masks a multi-line value whole, with CRLF, and line by line", () => {
    const value = "first long line\nok\n  second long line";
    const masker = new Masker([value]);
    expect(masker.mask(value.replaceAll("\n", "\r\n"))).toBe(redactionMarker);
    expect(masker.mask("> second long line\n> ok\n")).toBe("> [REDACTED]\n> ok\n");
  });

  test.each([
    "postgres://app:hunter%402hunter@db.example.com/app",
    "redis://:hunter@2hunter@cache.example.com",
    "host=db.example.com password='hunter@2hunter' user=app",
    "app:hunter@2hunter@tcp(db.example.com)/app",
  ])("masks the password of %s", (value) => {
    expect(new Masker([value]).mask("db.example.com refused hunter@2hunter")).toBe("db.example.com refused [REDACTED]");
  });

  test("leaves a stock password alone outside its URL", () => {
    const url = "postgres://postgres:postgres@localhost/app";
    expect(new Masker([url]).mask(`postgres is at ${url}`)).toBe("postgres is at [REDACTED]");
  });

  test("masks a JSON secret's strings, and keeps other JSON valid", () => {
    const secret = { enabled: true, retries: 1, nested: { key: `${token}\nsecond long line` } };
    const masker = new Masker([JSON.stringify(secret, null, 2)]);
    const output = masker.mask(JSON.stringify({ ...secret, line: "second long line" }, null, 2));
    expect(JSON.parse(output)).toEqual({ ...secret, nested: { key: redactionMarker }, line: redactionMarker });
  });
});
