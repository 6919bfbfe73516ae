import { posix } from "node:path";
import { z } from "zod";
import { ruleText } from "../network/rule-text.ts";
import { parseReference } from "./image-reference.ts";
import { byteSize, duration } from "./units.ts";

const text = z.string().refine((value) => !value.includes("\0"), "must not hold a NUL character");
const command = text.regex(/\S/, "must not be empty");
const name = z
  .string()
  .regex(/^[A-Za-z0-9][\w.:-]{0,62}$/, "must be 1 to 63 letters, digits or . _ : -, and start with a letter or digit");
const port = z.int().min(1).max(65535);
const projectPath = text
  .min(1)
  .max(4096)
  .refine((path) => !/^(\/|~\/|[A-Za-z]:[\\/]|\.\.(\/|$))/.test(posix.normalize(path)), {
    error: (issue) =>
      `leaves the project: ${JSON.stringify(issue.input)} must be relative to its root, and stay inside`,
  });

export const variableName = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "must be a variable's name: letters, digits and _, with no digit first");
const variables = z.record(variableName, z.union([text, z.int(), z.boolean()], "must be text in quotes"));

const oneOrMore = (item: z.ZodString) =>
  z.union([item, z.array(item).min(1)], "must be text in quotes, or a list of it");

/** Validates as `quantity` does, and keeps the text, which is what `plan` shows. */
const asWritten = (quantity: typeof duration) =>
  quantity.in.superRefine((value, context) => {
    for (const { message } of quantity.safeParse(value).error?.issues ?? []) context.addIssue(message);
  });

/** Below these, the agent has no room to start. */
const atLeast = (least: string) =>
  asWritten(byteSize.refine((bytes) => bytes >= byteSize.parse(least), `must be at least ${least}`));

export const resourceLimits = z
  .object({
    cpus: z.number().min(0.1).max(4096).describe("How many CPUs' worth of time a task may use. Default: no limit."),
    memory: atLeast("64MiB").describe("Default: half of the host's."),
    processes: z.int().min(64).max(4_000_000).describe("Threads count too. Default: 4096."),
    disk: atLeast("1MiB").describe("What a task may write on top of its base. Default: 20GiB."),
  })
  .partial();

const maxEntries = 500;

const step = z.object({
  id: name.describe("Unique across setup and task_setup."),
  command: command.describe("Run by /bin/sh in /workspace."),
  cache_key: oneOrMore(projectPath)
    .optional()
    .describe("The files, folders or globs that the step reads. Without it, the step depends on the whole source."),
  health: command.optional().describe("A command that must pass after the step."),
  sensitive: z.boolean().optional().describe("Withhold the step's output from logs."),
  checkpoint_after: z.boolean().optional().describe("Take a checkpoint once the step succeeds."),
  timeout: asWritten(duration).optional().describe('How long the step may take, such as "8m".'),
  user: z.enum(["user", "root"]).optional().describe("Who runs the step, inside the sandbox."),
  needs: z.array(name).optional().describe("The services that are healthy before the step runs."),
  container: name.optional().describe("The Compose service to run it in."),
});

const service = z.object({
  name: name.describe("Unique among services. With no command, it names a Compose service to add settings to."),
  preset: z
    .string()
    .regex(
      /^(postgres|redis)(@\d+(\.\d+){0,2})?$/,
      'must be "postgres" or "redis", or one with a version: "postgres@16"',
    )
    .optional()
    .describe('"postgres" or "redis", optionally with a version. Sets DATABASE_URL or REDIS_URL.'),
  command: command.optional().describe("Run by /bin/sh. It must stay in the foreground."),
  port: port.optional().describe("The port that the service listens on."),
  health: command.optional().describe("A command that exits 0 once the service is ready."),
  needs: z.array(name).optional().describe("The services that are healthy before it starts. Default: the presets."),
  cwd: projectPath.optional().describe("The folder that it runs in, relative to the project's root."),
  env: variables.optional().describe("Variables for this service alone."),
  reloads: z.boolean().optional().describe("It picks up source changes itself, so a sync doesn't restart it."),
  container: name.optional().describe("The Compose service in whose container the command runs."),
});

const preview = z.object({
  name: name.describe("Unique among previews, and part of the preview's address."),
  service: name.optional().describe("The service behind it. Default: the one of the same name, or the only one."),
  port: port.optional().describe("Default: the service's port, or the one that it is found listening on."),
  port_env: variableName.optional().describe("The variable that passes the port to the service."),
  health_path: z
    .string()
    .regex(/^\/[!-~]*$/, 'must be a URL path such as "/healthz"')
    .optional()
    .describe('Must answer 2xx or 3xx. With none, "/" must answer below 500.'),
  disabled: z.boolean().optional().describe("Leave the preview out."),
  route: z
    .string()
    .regex(/^(\/[\w~-][\w.~-]*)*\/?$/, 'must be a URL path such as "/api"')
    .optional()
    .describe('A path such as "/api" under the primary preview, whose requests go to this one.'),
});

const secretRule = z.string().regex(/^[A-Za-z_]\w*\*?$/, {
  error: (issue) =>
    issue.input === "*"
      ? 'can\'t be a bare "*": list exact names, or prefixes such as "STRIPE_*"'
      : 'must hold exact names, or prefixes with one trailing * such as "STRIPE_*"',
});

export const documentSchema = z
  .object({
    version: z.literal(1).describe("The version of this format."),
    runtime: z
      .enum(["native", "docker-compose"])
      .optional()
      .describe('Default: "native", unless compose_files is set.'),
    toolchain: z
      .union([z.string(), z.array(z.string())], 'must be text such as "node@22", or a list of it')
      .optional()
      .describe('Tools and npm-style ranges: "node@22", or ["python@3.12", "go@1.24"]. Default: detected.'),
    exclude: z.array(projectPath).optional().describe("Globs of files that are never sent to a sandbox."),
    primary_preview: name.optional().describe("The preview that is listed and opened first."),
    start: command.optional().describe('Shorthand for one service named "app".'),
    lanes: z.int().min(1).optional().describe("How many of the project's tasks may run at once."),
    setup: z.array(step).max(maxEntries).optional().describe("The steps that build the base."),
    task_setup: z.array(step).max(maxEntries).optional().describe("The steps that run in each task, on its source."),
    service: z.array(service).max(maxEntries).optional().describe("The processes that run in each task."),
    preview: z.array(preview).max(maxEntries).optional().describe("The HTTP ports that get an address."),
    services: z
      .object({
        required: z.array(name).optional().describe("The services that a task can't come up without. Default: all."),
      })
      .optional()
      .describe("Settings for the services as a whole."),
    env: variables.optional().describe("Plain values, which beat dotenv values. One may hold ${preview.NAME.url}."),
    secrets: z
      .strictObject({
        allow: z.array(secretRule).optional().describe("The names that may be granted: exact, or with a trailing *."),
        files: z.array(projectPath).optional().describe('Dotenv files; later wins. Default: [".env", ".env.local"].'),
        sets: z.array(name).optional().describe("Managed secret sets to read."),
      })
      .optional()
      .describe("Which secrets may be granted, and where their values come from."),
    network: z
      .strictObject({
        egress: z
          .union(
            [z.enum(["public", "none"]), z.array(ruleText()).max(1000)],
            'must be "public", "none" or a list of hosts',
          )
          .optional()
          .describe(
            '"public" (the default), "none", or a list such as ["*.example.org", "db.example.com:5432", "192.0.2.0/24"].',
          ),
      })
      .optional()
      .describe("What a sandbox may connect to."),
    image: z
      .string()
      .refine(parseReference, 'must name an image, such as "node:22" or "registry.example.org/team/dev@sha256:…"')
      .optional()
      .describe("The OCI image that is the sandbox's root: [REGISTRY/]NAME[:TAG][@DIGEST]."),
    compose_files: z
      .array(projectPath)
      .max(maxEntries)
      .optional()
      .describe("Later files override earlier ones. Default: those that Compose finds at the root."),
    compose_profiles: z
      .array(z.string().regex(/^(\*|[A-Za-z0-9][\w.-]*)$/, "must be the name of a Compose profile"))
      .optional()
      .describe("The Compose profiles to enable."),
    resources: resourceLimits.optional(),
    pool: z
      .object({
        spares: z.int().min(0).max(100).describe("How many forks are started ahead of need. Default: 1."),
        hot: z
          .boolean()
          .describe("Whether spares also run task_setup and the services. Default: unless secrets are granted."),
      })
      .partial()
      .optional(),
    lifecycle: z
      .object({ pause_after: asWritten(duration), stop_after: asWritten(duration), delete_after: asWritten(duration) })
      .partial()
      .optional()
      .describe("How long a task may be idle before it is paused, stopped and deleted. Default: for ever."),
  })
  .meta({ title: "Basefork profile", description: "How to build and run a project: .basefork/sandbox.toml." });

/** A profile in the keys of its file. */
export type ProfileDocument = z.output<typeof documentSchema>;
export type StepEntry = z.output<typeof step>;
export type ServiceEntry = z.output<typeof service>;
export type PreviewEntry = z.output<typeof preview>;

export const listOf = (value: string | string[] | undefined): string[] => [value ?? []].flat();

export const asText = (values: z.output<typeof variables> = {}): Record<string, string> =>
  Object.fromEntries(Object.entries(values).map(([key, value]) => [key, String(value)]));

/** `./a//b/` as `a/b`, and the root as `.`. */
export const tidyPath = (path: string) => posix.normalize(path).replace(/\/$/, "");

/** What is never sent: `exclude`, and the secrets' files. Those named `.env*` are left to the listing, which knows if Git tracks them. */
export const excludedIn = (document: ProfileDocument): string[] => [
  ...(document.exclude ?? []),
  ...secretFilesIn(document).map((path) => `./${path}`),
];

/** Those of `secrets.files` that the rule for `.env*` doesn't cover. */
export const secretFilesIn = ({ secrets }: ProfileDocument): string[] =>
  (secrets?.files ?? []).filter((path) => !posix.basename(path).startsWith(".env"));
