import * as fs from "node:fs";
import { layout } from "../../protocol/layout.ts";
import { type FileId, type FileMode, type RawPath, readFileId } from "../../protocol/manifest.ts";
import { badPath } from "./paths.ts";

const { uid, gid } = layout.user;
const longestLink = 4095;
/** A commit that waits for disk space keeps its files from one start to the next. */
const run = Date.now().toString(36);
let lastName = 0;

export const stagingArea = `${layout.agentState}/staging`;

/** An unused path outside the workspace and on its filesystem. */
export function stagingPath(): string {
  if (lastName === 0) fs.mkdirSync(stagingArea, { recursive: true, mode: 0o700 });
  return `${stagingArea}/${run}-${++lastName}`;
}

/** An uploaded file or link, held outside the workspace until `commit` takes it. */
export class StagedFile implements Disposable {
  readonly #path = stagingPath();
  #fd: number | undefined;
  #linkText: Buffer | undefined;
  #released = false;

  constructor(mode: FileMode) {
    if (mode === "link") {
      this.#linkText = Buffer.alloc(0);
      return;
    }
    this.#fd = fs.openSync(this.#path, "wx");
    fs.fchownSync(this.#fd, uid, gid);
    fs.fchmodSync(this.#fd, Number.parseInt(mode, 8));
  }

  append(bytes: Buffer): void {
    if (this.#linkText) this.#linkText = Buffer.concat([this.#linkText, bytes]).subarray(0, longestLink + 1);
    else fs.writeFileSync(this.#fd as number, bytes);
  }

  /** Ends the upload. Safe to repeat. */
  finish(): void {
    this.#close();
    const text = this.#linkText;
    if (!text) return;
    if (text.length === 0 || text.length > longestLink || text.includes(0)) {
      throw badPath("A link's text", "is not valid", `It has 1 to ${longestLink} bytes, and no NUL.`);
    }
    fs.symlinkSync(text, this.#path);
    fs.lchownSync(this.#path, uid, gid);
    this.#linkText = undefined;
  }

  id(): FileId {
    this.finish();
    return readFileId(Buffer.from(this.#path), fs.lstatSync(this.#path));
  }

  /** Its path. Whoever releases it must move or delete it. */
  release(): RawPath {
    this.finish();
    this.#released = true;
    return this.#path as RawPath;
  }

  #close(): void {
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
    this.#fd = undefined;
  }

  [Symbol.dispose](): void {
    this.#close();
    if (!this.#released) fs.rmSync(this.#path, { force: true });
  }
}
