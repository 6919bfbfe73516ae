import { profilePath } from "../support/project.ts";

/** For the pages that `npm test` follows: what each starts from and must print, as `follow` takes them. */
export const setups = {
  "README.md": { hasTask: false, prints: ["Tests passed", "AGENTS.md", "/ui/", /experiment--shop\S+ 0 /] },
  "docs/agents.md": { hasTask: false, prints: [".mcp.json", "http://127.0.0.1:4098/mcp"] },
  "docs/bases.md": { hasTask: false },
  "docs/commands.md": {
    prints: ["Seeded", "Tests passed", "seed.sql", '"type":"result"', "The shop is open"],
  },
  "docs/developing.md": {
    branch: "main",
    hasTask: false,
    files: { [profilePath]: null },
    last: "grep license package.json",
    prints: ["web--main--shop", "web--fix-login--shop", "Tests passed", "Migrated", /^ {2}"license": "MIT"/m],
  },
  "docs/files.md": {
    last: "cat site/about.html; basefork exec -- ls test/public/index.html",
    first: "basefork exec -- mkdir test",
    prints: ["created public/news.html", "<h1>Shop</h1>"],
  },
  // These three name what would have to be downloaded, so their profiles are only planned.
  "docs/images.md": { hasTask: false },
  "docs/profile.md": { hasTask: false },
  "docs/toolchains.md": { hasTask: false },
  "docs/http.md": {
    prints: ['[{"name":"fix-login"', "Tests passed", /"type":"operation".*"type":"result"/s],
  },
  "docs/troubleshooting.md": {
    prints: ["This host can run sandboxes", "The shop is open", '"operation":"up fix-login"'],
  },
  "docs/previews.md": {
    prints: ["200 The API answers", /https:\/\/web--fix-login--shop\.example\.dev\S+basefork_key/],
  },
  "docs/secrets.md": { prints: [/STRIPE_KEY +\.env +granted/] },
  "docs/sharing.md": { hasTask: false, prints: ["Tests passed", "example.dev/?basefork_key="] },
  "docs/sync.md": { last: "grep license package.json", prints: ["Synced public/login.html", /^ {2}"license": "MIT"/m] },
};

/** The blocks that another test runs: a page's all, or those that start with `starts`. */
export const elsewhere = [
  // Each of these needs a Next.js install, an engine, a cluster or Daytona's double.
  { page: "README.md", starts: "npm ci && npx basefork", place: "test/slow/docs.test.ts" },
  { page: "docs/apps.md", place: "test/slow/docs.test.ts" },
  { page: "docs/compose.md", place: "test/slow/docs.test.ts" },
  { page: "docs/daytona.md", place: "test/slow/docs.test.ts" },
  { page: "docs/docker.md", place: "test/slow/docs.test.ts" },
  { page: "docs/providers.md", place: "test/slow/docs.test.ts" },
  { page: "docs/kubernetes.md", place: "test/slow/kubernetes.test.ts" },
  // These don't fit in CI's time, and scenario tests cover what they show.
  { page: "docs/contributing.md", place: "test/slow/docs.test.ts" },
  { page: "docs/dashboard.md", place: "test/slow/docs.test.ts" },
  { page: "docs/local-provider.md", place: "test/slow/docs.test.ts" },
  { page: "docs/spares.md", place: "test/slow/docs.test.ts" },
  { page: "docs/storage.md", place: "test/slow/docs.test.ts" },
];

/** The references whose examples come from the program. cli-examples.test.ts and sdk-examples.test.ts run those. */
export const generated = ["docs/cli.md", "docs/sdk.md"];

/** The npm scripts that no test runs, and why. A block may hold these and `npm ci`, or else none of them. */
export const exemptScripts = {
  test: "It is this suite.",
  "test:slow": "It is the rest of this suite.",
  "test:crashes": "It takes minutes. test/crashes/short.test.ts runs a short pass.",
  "test:load": "It takes the whole machine for minutes.",
  "test:daytona": "It needs an account with Daytona.",
  bench: "It needs an idle machine for half an hour.",
  "bench:scale": "It needs an idle machine for minutes.",
  format: "It rewrites the checkout.",
  lint: "CI runs it before this suite.",
  typecheck: "CI runs it before this suite.",
};

/** The other blocks that no test runs. Their programs' help must name each option and verb that they use. */
export const exemptBlocks = [
  { page: "docs/sharing.md", starts: "useradd", reason: "It adds an account to the machine, and needs its systemd." },
];

/** The npm script that each command of a shell block runs, `ci` for `npm ci`, and undefined for any other command. */
export const scriptsOf = ({ text }) =>
  text
    .replace(/(^| )#.*/gm, "")
    .split(/&&|\n/)
    .filter((command) => command.trim())
    .map((command) => /^\s*(?:\w+=\S* )*npm (?:run )?(\S+)/.exec(command)?.[1]);

export const here = "test/docs/examples.test.ts";

/** The test file that runs a block, or else `exempt script` or `exempt block`. */
export function placeOf(block) {
  const isExempt = (script) => Object.hasOwn(exemptScripts, script);
  if (block.language === "sh" && scriptsOf(block).some(isExempt)) return "exempt script";
  const covers = ({ page, starts = "" }) => page === block.page && block.text.startsWith(starts);
  return exemptBlocks.some(covers) ? "exempt block" : (elsewhere.find(covers)?.place ?? here);
}
