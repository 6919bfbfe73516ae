import type { FileId, Manifest, RawPath } from "../protocol/manifest.ts";
import { manifestDigest } from "../source/digest.ts";
import { keepRecent } from "../source/recent.ts";
import type { Database } from "./database.ts";

const mostRecent = 6;

/** Manifests by digest, so that any number of forks with the same source store it once. */
export class Manifests {
  readonly #database: Database;
  /** Parsing a large one takes longer than all the rest of a sync. */
  readonly #recent = new Map<string, Manifest>();

  constructor(database: Database) {
    this.#database = database;
  }

  get(digest: string): Manifest {
    return keepRecent(this.#recent, mostRecent, digest, this.#recent.get(digest) ?? this.#read(digest));
  }

  #read(digest: string): Manifest {
    const [row] = this.#database.all<{ entries: Uint8Array }>("SELECT entries FROM manifests WHERE digest = ?", digest);
    if (!row) throw new Error(`The store has no manifest ${digest}.`);
    return new Map(JSON.parse(new TextDecoder().decode(row.entries)) as [RawPath, FileId][]);
  }

  /** Returns its digest, which a row must refer to before the transaction ends. */
  put(manifest: Manifest): string {
    const digest = manifestDigest(manifest);
    if (this.#database.all("SELECT 1 FROM manifests WHERE digest = ?", digest).length === 0) {
      this.#database.run("INSERT INTO manifests VALUES (?, ?)", digest, Buffer.from(JSON.stringify([...manifest])));
    }
    keepRecent(this.#recent, mostRecent, digest, manifest);
    return digest;
  }

  /** Deletes those of these that no task or checkpoint refers to. */
  release(...digests: (string | null)[]): void {
    for (const digest of digests) {
      this.#database.run(
        `DELETE FROM manifests WHERE digest = ?
           AND NOT EXISTS (SELECT 1 FROM tasks WHERE synced = digest OR generated = digest OR saved = digest)
           AND NOT EXISTS (SELECT 1 FROM taskCheckpoints WHERE synced = digest OR generated = digest)
           AND NOT EXISTS (SELECT 1 FROM checkpoints WHERE synced = digest OR generated = digest)`,
        digest,
      );
    }
  }
}
