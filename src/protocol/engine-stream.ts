const headerBytes = 8;
const stderr = 2;

/** Splits what a Docker engine sends for a process with no terminal: frames of a stream's number, a length, and bytes. */
export function demultiplexer(onOutput: (bytes: Buffer) => void, onError: (bytes: Buffer) => void) {
  let header = Buffer.alloc(0);
  let owed = 0;
  let deliver = onOutput;
  return (chunk: Buffer) => {
    for (let rest = chunk; rest.length > 0; ) {
      const piece = rest.subarray(0, owed || headerBytes - header.length);
      rest = rest.subarray(piece.length);
      if (owed > 0) {
        owed -= piece.length;
        deliver(piece);
        continue;
      }
      header = Buffer.concat([header, piece]);
      if (header.length < headerBytes) return;
      deliver = header[0] === stderr ? onError : onOutput;
      owed = header.readUInt32BE(4);
      header = Buffer.alloc(0);
    }
  };
}

/** Such a stream's stdout and stderr together. */
export async function* withoutHeaders(stream: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const pieces: Buffer[] = [];
  const keep = (bytes: Buffer) => pieces.push(bytes);
  const split = demultiplexer(keep, keep);
  for await (const chunk of stream) {
    split(chunk);
    yield* pieces.splice(0);
  }
}
