const initFirst = "`basefork init` writes a profile, if there is none.";

/** What installers and servers print when a project needs something that a new sandbox lacks. The first match wins. */
const causes: [symptom: RegExp, hint: string][] = [
  [
    /can only install packages when your package\.json|ERR_PNPM_(OUTDATED_LOCKFILE|LOCKFILE_CONFIG_MISMATCH)|YN0028|lockfile needs to be updated|lockfile had changes|lock file .* needs to be updated/,
    "The lockfile is out of step with the manifest. Run the project's install on your own machine, which updates it.",
  ],
  [
    /error code EBADENGINE|ERR_PNPM_UNSUPPORTED_ENGINE|engine "node" is incompatible|ERR_OSSL_EVP_UNSUPPORTED|(requires|required)( at least| a minimum)? Node(\.js)?\b|Node\.js (version )?v?[\d.]+ is not supported|Node Sass does not yet support|gyp ERR!.*node-sass/,
    "The project seems to need another version of Node. Name it in .nvmrc, and Basefork fetches it.",
  ],
  [
    /\b(ENOTFOUND|EAI_AGAIN|ENETUNREACH)\b|TypeError: fetch failed|dns error|[Cc]ould(n't| not) resolve host|dial tcp: lookup |name resolution/,
    "It seems to need a host that the sandbox couldn't reach. Check the host's name, this machine's connection, and `egress` under [network] in the profile.",
  ],
  [
    /\.env(\.\w+)?:? not found|ENOENT.*\.env(\.\w+)?'/,
    `It needs a dotenv file, and an untracked one is never sent to a sandbox. Make it in a [[task_setup]] step of the profile, such as "cp .env.example .env". ${initFirst}`,
  ],
  [
    /([Mm]issing|[Ii]nvalid) (required )?env(ironment)? var|[Ee]nv(ironment)? variables? .*\b(not (set|found|defined)|missing|required)|\b[A-Z]+_[A-Z_]+\W? (must be set|is (required|not set))/,
    `It seems to lack a variable, and an untracked .env is never sent to a sandbox. Set the variable under [env] in the profile, or list it under [secrets] allow and run \`basefork secrets grant\`. ${initFirst}`,
  ],
  [
    /relation "[^"\n]*" does not exist|no such table/,
    `Its database has no tables yet. Run the project's migrations in a [[task_setup]] step of the profile. ${initFirst}`,
  ],
];

/** The fix for a well-known failure that `output` shows. */
export const likelyFix = (output: string): string | undefined => causes.find(([symptom]) => symptom.test(output))?.[1];
