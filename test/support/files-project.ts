import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { repositoryAt } from "./git-folder.ts";

export const secret = "tk_9f8e7d6c5b4a39281706";

/** A repository with no service, whose files are in the base's layer. The caller removes `root`. */
export function filesProject(more = {}) {
  const root = mkdtempSync(join(tmpdir(), "basefork-files-"));
  const files = {
    ".basefork/sandbox.toml": 'version = 1\n[secrets]\nallow = ["API_TOKEN"]\n',
    ".gitignore": ".env\n",
    ".env": `API_TOKEN=${secret}\n`,
    "README.md": "hello\n",
    "lib/deep/base.txt": "from the base\n",
    ...more,
  };
  return repositoryAt(root, files);
}
