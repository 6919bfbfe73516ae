import fc from "fast-check";
import { expect, test } from "vitest";
import { demultiplexer } from "./engine-stream.ts";

test("each stream gets its own bytes, however the engine's are cut", () => {
  const frames = fc.array(fc.record({ stream: fc.constantFrom(1, 2), bytes: fc.uint8Array({ maxLength: 30 }) }));
  fc.assert(
    fc.property(frames, fc.integer({ min: 1, max: 50 }), (sent, step) => {
      const wire = Buffer.concat(
        sent.flatMap(({ stream, bytes }) => [Buffer.of(stream, 0, 0, 0, 0, 0, 0, bytes.length), bytes]),
      );
      const got = { 1: [] as number[], 2: [] as number[] };
      const split = demultiplexer(
        (bytes) => got[1].push(...bytes),
        (bytes) => got[2].push(...bytes),
      );
      for (let at = 0; at < wire.length; at += step) split(wire.subarray(at, at + step));
      const of = (number: number) => sent.flatMap(({ stream, bytes }) => (stream === number ? [...bytes] : []));
      expect(got).toEqual({ 1: of(1), 2: of(2) });
    }),
  );
});
