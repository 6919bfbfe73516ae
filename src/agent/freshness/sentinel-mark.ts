/** In the name of each file that the agent puts in the workspace for a moment, to see a dev server catch up. */
export const sentinelMark = "basefork-probe-";

/** Whether listings, searches and watches pass over this name. */
export const isHidden = (name: string, hiddenNames: readonly string[]) =>
  hiddenNames.includes(name) || name.includes(sentinelMark);

/** A dev server's output, less the lines about those files. */
export function withoutSentinelLines(bytes: Buffer): Buffer {
  if (!bytes.includes(sentinelMark)) return bytes;
  const lines = bytes.toString("latin1").split(/(?<=\n)/);
  return Buffer.from(lines.filter((line) => !line.includes(sentinelMark)).join(""), "latin1");
}
