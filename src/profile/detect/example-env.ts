import { parse } from "dotenv";
import type { Warning } from "../../api/warning.ts";
import { inCurlyQuotes, strayIn, undecoded } from "../../source/decoding.ts";
import { variableName } from "../document.ts";
import type { ProjectFiles } from "../project-files.ts";

/** `[env]` beats a granted secret, so an example's stand-in would hide the real value. */
const secretName =
  /SECRET|TOKEN|PASS|PWD|CREDENTIAL|PRIVATE|SALT|WEBHOOK|KEYS?(_|$)|(^|_)(DSN|SID|AUTH$|CLIENT_ID|CERT)/i;

/** These would change what an install fetches, or where commands are found. */
const reservedName = /^(NODE_ENV|PATH|HOME|USER|SHELL|__proto__)$/;

/** Blank, a stand-in, a URL with a password, or in need of a dotenv loader's `$` expansion. */
const unusableValue = /^\s*$|^[<[].*[>\]]$|your[-_ ]|change[-_ ]?(me|this)|x{4}|\.\.\.|:\/\/[^/@:]*:[^/@]*@|\$[{\w]/i;

/** The plain defaults in the project's `.env.example`. */
export async function exampleEnv(project: ProjectFiles): Promise<{ env: Record<string, string>; warnings: Warning[] }> {
  const env: Record<string, string> = {};
  const warnings: Warning[] = [];
  for (const [name, value] of Object.entries(parse(await project.text(".env.example")))) {
    if (!variableName.safeParse(name).success || secretName.test(name) || reservedName.test(name)) continue;
    if (undecoded.test(value) || inCurlyQuotes.test(value)) {
      warnings.push({ code: "example_skipped", message: `${name} in .env.example is left out. ${strayIn(value)}` });
    } else if (!unusableValue.test(value)) env[name] = value;
  }
  return { env, warnings };
}
