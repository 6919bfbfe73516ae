import fc from "fast-check";
import { expect, test } from "vitest";
import { dataFrames, decodeFrames, encodeFrame, maxPayloadBytes } from "./frames.ts";

const frames = fc.array(
  fc.record({
    kind: fc.constantFrom("message", "data", "stderr", "result", "error"),
    payload: fc.uint8Array({ maxLength: 40 }).map((bytes) => Buffer.from(bytes)),
  }),
);

async function decode(chunks) {
  const decoded = [];
  for await (const frame of decodeFrames(chunks)) decoded.push(frame);
  return decoded;
}

/** Data may come out in other pieces than it was sent in, so it is compared byte by byte. */
const pieces = (some) => some.flatMap(({ kind, payload }) => (kind === "data" ? [...payload] : [{ kind, payload }]));

test("however a stream is split or cut off, exactly its whole frames and its data come out", async () => {
  const property = fc.asyncProperty(
    frames,
    fc.array(fc.nat(30), { maxLength: 60, size: "max" }),
    async (sent, sizes) => {
      const encoded = sent.map(({ kind, payload }) => encodeFrame(kind, payload));
      const stream = Buffer.concat(encoded);
      let read = 0;
      const chunks = sizes.map((size) => {
        read += size;
        return stream.subarray(read - size, read);
      });
      const arrived = sent.flatMap(({ kind, payload }, index) => {
        const lacking = Buffer.concat(encoded.slice(0, index + 1)).length - read;
        if (lacking <= 0) return [{ kind, payload }];
        return kind === "data" ? [{ kind, payload: payload.subarray(0, -lacking) }] : [];
      });
      expect(pieces(await decode(chunks))).toEqual(pieces(arrived));
      expect(pieces(await decode([...chunks, stream.subarray(read)]))).toEqual(pieces(sent));
    },
  );
  await fc.assert(property);
});

test("an unknown kind or an oversized length is refused from the header alone", async () => {
  for (const header of ["0500000000", "0100800001"]) {
    await expect(decode([Buffer.from(header, "hex")])).rejects.toMatchObject({ code: "invalid_argument" });
  }
});

test("bytes too many for one frame arrive whole", async () => {
  const bytes = Buffer.alloc(maxPayloadBytes + 3, "abcdefg");
  const decoded = await decode(dataFrames([bytes]));
  expect(Buffer.concat(decoded.map(({ payload }) => payload)).equals(bytes)).toBe(true);
});

test("a frame that comes a byte at a time arrives whole", async () => {
  const payload = Buffer.alloc(5_000, "abcdefg");
  const drip = [...encodeFrame("result", payload)].map((byte) => Buffer.of(byte));
  expect(await decode([...drip, ...drip])).toEqual(Array(2).fill({ kind: "result", payload }));
});

test("any bytes give the same frames or the same refusal, however they are split", async () => {
  const stream = fc.array(fc.oneof({ arbitrary: fc.constant(0), weight: 5 }, fc.nat(5), fc.nat(255)), {
    size: "medium",
  });
  const outcome = async (chunks) => {
    const decoded = [];
    try {
      for await (const frame of decodeFrames(chunks)) decoded.push(frame);
      return [pieces(decoded), "ended"];
    } catch (error) {
      expect(error.code).toBe("invalid_argument");
      return [pieces(decoded), "refused"];
    }
  };
  await fc.assert(
    fc.asyncProperty(stream, async (bytes) => {
      expect(await outcome(bytes.map((byte) => Buffer.of(byte)))).toEqual(await outcome([Buffer.from(bytes)]));
    }),
  );
});
