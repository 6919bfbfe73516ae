import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import type { LookupFunction } from "node:net";
import type { Reply, Requests } from "../protocol/calls.ts";
import { withDeadline } from "../protocol/deadline.ts";
import { BaseforkError } from "../protocol/errors.ts";
import type { Call } from "./call.ts";
import { currentMasker } from "./environment.ts";
import { firstCharacters, isBinary } from "./files/read.ts";
import { awaitFileCalls } from "./freshness/file-calls.ts";

/** A server may listen on either, whatever the sandbox's hosts file says. */
const loopback: LookupFunction = (_name, _options, found) =>
  found(null, [
    { address: "127.0.0.1", family: 4 },
    { address: "::1", family: 6 },
  ]);

export async function fetchPage(spec: Requests["fetchPage"], call: Call): Promise<Reply<"fetchPage">> {
  const { port, method, path, body, most, timeoutMs } = spec;
  const signal = withDeadline(call.signal, timeoutMs);
  await Promise.race([awaitFileCalls(spec.watchers), once(signal, "abort")]);
  // A compressed answer could not be masked.
  const headers = { accept: "text/html,*/*", ...spec.headers, "accept-encoding": "identity" };
  const sent = request({ host: "localhost", lookup: loopback, port, method, path, headers, signal, agent: false });
  const answered = once(sent.on("error", () => {}).end(body), "response", { signal });
  const [response] = (await answered.catch((cause) => {
    const problem = signal.aborted ? ` within ${timeoutMs / 1000} s` : `: ${cause.code ?? cause.message}`;
    throw new BaseforkError("service_unhealthy", `The server on port ${port} gave no answer${problem}.`, {
      hint: "It may be starting, or have crashed on this request. Its log shows which.",
    });
  })) as [IncomingMessage];

  const masker = currentMasker();
  const masking = masker.stream();
  const decoder = new TextDecoder();
  let binary = (response.headers["content-encoding"] ?? "identity") !== "identity";
  let text = "";
  let truncated: Reply<"fetchPage">["truncated"] = null;
  try {
    for await (const chunk of response) {
      binary ||= text === "" && isBinary(chunk);
      if (binary) break;
      text += decoder.decode(masking.push(chunk), { stream: true });
      if (text.length > most) break;
    }
    // Of an answer that was cut, what is held back may be the start of a secret.
    if (!binary && text.length <= most) text += decoder.decode(masking.end());
    if (text.length > most) truncated = "length";
  } catch {
    truncated = signal.aborted ? "time" : "connection";
  }
  const lines = Object.entries(response.headersDistinct).map(([name, values = []]) => [name, values.join(", ")]);
  const masked = lines.map((line) => line.map((part) => masker.mask(part)));
  return {
    status: response.statusCode ?? 0,
    headers: Object.fromEntries(masked),
    binary,
    text: firstCharacters(text, most),
    truncated,
    redacted: masking.redacted || masked.join() !== lines.join(),
  };
}
