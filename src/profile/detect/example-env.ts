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

const exampleFiles = [".env.example", ".env.sample", ".env.template"];

interface Example {
  file: string;
  /** Its plain defaults. */
  env: Record<string, string>;
  /** The names that it has no usable value for. */
  leftOut: string[];
  warnings: Warning[];
}

/** Reads the project's example dotenv file. */
export async function exampleEnv(project: ProjectFiles): Promise<Example> {
  const file = project.first(".", exampleFiles) ?? ".env.example";
  const { env, leftOut, warnings }: Omit<Example, "file"> = { env: {}, leftOut: [], warnings: [] };
  for (const [name, value] of Object.entries(parse(await project.text(file)))) {
    if (!variableName.safeParse(name).success || reservedName.test(name)) continue;
    if (secretName.test(name)) leftOut.push(name);
    else if (undecoded.test(value) || inCurlyQuotes.test(value)) {
      warnings.push({ code: "example_skipped", message: `${name} in ${file} is left out. ${strayIn(value)}` });
    } else if (unusableValue.test(value)) leftOut.push(name);
    else env[name] = value;
  }
  return { file, env, leftOut, warnings };
}
