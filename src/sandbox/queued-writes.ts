import { Duplex } from "node:stream";

/** Flow control keeps the queue far below this, unless the agent grants room and then doesn't read. */
const mostQueuedBytes = 256 << 20;
/** An agent that pings and never reads would otherwise queue millions of tiny answers. */
const mostQueuedWrites = 50_000;

/**
 * Node's HTTP/2 reads nothing while a write is under way, so two peers that both fill the socket wait for each other
 * for ever. Here a write is over once it is queued, so this side always reads.
 */
export function withQueuedWrites(channel: Duplex): Duplex {
  let writes = 0;
  const queued = new Duplex({
    read: () => void channel.resume(),
    // HTTP/2 hands over each frame's header and payload apart, and reuses their memory. One copy makes them one system call.
    writev(pieces, done) {
      const bytes = Buffer.concat(pieces.map(({ chunk }) => chunk));
      if (channel.writableLength > mostQueuedBytes || writes > mostQueuedWrites) return void channel.write(bytes, done);
      writes++;
      channel.write(bytes, () => writes--);
      done();
    },
    final: (done) => void channel.end(done),
    destroy(error, done) {
      channel.destroy();
      done(error);
    },
  });
  channel.on("data", (chunk) => queued.push(chunk) || channel.pause());
  channel.on("end", () => queued.push(null));
  channel.on("error", (error) => queued.destroy(error)).on("close", () => queued.destroy());
  return queued;
}
