import fc from "fast-check";
import { expect, test } from "vitest";
import { cases } from "../../test/support/seed.ts";
import { OutputBuffer } from "./output-buffer.ts";

const texts = fc.string({ unit: fc.constantFrom("a", "é", "€", "😀"), maxLength: 30, size: "max" });
const rooms = fc.record({ head: fc.nat(12), tail: fc.integer({ min: 1, max: 12 }) });

test("however the bytes are split, whole characters of the head and tail are kept and the rest is counted", () => {
  const property = fc.property(texts, rooms, fc.integer({ min: 1, max: 9 }), (written, room, size) => {
    const buffer = new OutputBuffer(room);
    const bytes = Buffer.from(written);
    for (let start = 0; start < bytes.length; start += size) buffer.push(bytes.subarray(start, start + size));
    const { text, dropped } = buffer.finish();
    if (written.length <= room.head + room.tail) return void expect([text, dropped]).toEqual([written, 0]);

    const [head, tail] = text.split(new RegExp(`\n?…\\[${dropped} characters dropped]…\n`));
    expect(head + written.slice(head.length, head.length + dropped) + tail).toBe(written);
    expect([0, 1]).toContain(room.head - head.length);
    expect([0, 1]).toContain(room.tail - tail.length);
    expect(text.isWellFormed()).toBe(true);
  });
  fc.assert(property, { numRuns: cases(500) });
});

test("a character that the stream's end cuts off shows as a replacement", () => {
  const buffer = new OutputBuffer({ head: 5, tail: 5 });
  buffer.push(Buffer.from("a€").subarray(0, 3));
  expect(buffer.finish().text).toBe("a\uFFFD");
});
