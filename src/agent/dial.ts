import { constants, type IncomingHttpHeaders, type ServerHttp2Stream } from "node:http2";
import { connect } from "node:net";
import { platformPorts } from "./environment.ts";

/** Answers a CONNECT by joining the stream to a port on the sandbox's loopback, IPv4 or IPv6. */
export function dial(stream: ServerHttp2Stream, headers: IncomingHttpHeaders, hosts = ["127.0.0.1", "::1"]): void {
  const [host, ...others] = hosts;
  if (stream.closed || stream.destroyed) return;
  const port = Number(headers[":authority"]?.split(":")[1]);
  if (!host || !(Number.isInteger(port) && port > 0 && port < 65536) || platformPorts.includes(port)) {
    stream.respond({ ":status": 502 }, { endStream: true });
    return;
  }
  const socket = connect({ host, port, noDelay: true, allowHalfOpen: true });
  const tryNext = () => dial(stream, headers, others);
  // Merely ending the socket would leave it, and a server that is still sending, waiting for a reader.
  stream.once("aborted", () => socket.destroy()).once("close", () => socket.destroySoon());
  socket.once("error", tryNext).once("connect", () => {
    socket.off("error", tryNext).on("error", () => stream.close(constants.NGHTTP2_CONNECT_ERROR));
    if (stream.closed || stream.destroyed) return;
    stream.respond({ ":status": 200 });
    socket.pipe(stream).pipe(socket);
  });
}
