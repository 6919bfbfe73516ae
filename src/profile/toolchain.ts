import intersects from "semver/ranges/intersects.js";
import subset from "semver/ranges/subset.js";
import type { Stack } from "./detect/stack.ts";
import { listOf, type ProfileDocument } from "./document.ts";
import { managerInstall, suitableVersion } from "./node-manager.ts";
import type { Profile } from "./profile.ts";
import type { ProjectFiles } from "./project-files.ts";
import { prepareStep } from "./steps.ts";
import type { ErrorAt } from "./toml.ts";
import { asRange, isToolName, languages, namedVersion, nodeManagers, type ToolName } from "./versions.ts";

interface Toolchain extends Pick<Profile, "tools" | "prepare"> {
  /** The value of `toolchain`, with versions filled in. */
  entries: string[];
}

/** pnpm 11 crashes on an older Node, which a project that names no version could get. */
const nodeOfPnpm11 = ">=22.13";

/** The tools that the profile lists, or else that the stacks use, and the package managers that go with them. */
export async function resolveToolchain(
  document: ProfileDocument,
  stacks: Stack[],
  project: ProjectFiles,
  errorAt: ErrorAt,
): Promise<Toolchain> {
  const asked: Map<ToolName, string | undefined> =
    document.toolchain === undefined
      ? new Map(stacks.map(({ language }) => [language, undefined]))
      : readEntries(listOf(document.toolchain), errorAt);
  const listed = [...asked.keys()];
  const imply = (tool: ToolName) => asked.set(tool, asked.get(tool));
  if (nodeManagers.some((manager) => asked.has(manager))) imply("node");
  // A lone script with no package.json is no stack, and the host's Node may not be under /usr.
  const commands = JSON.stringify([document.start, document.setup, document.task_setup, document.service]);
  if (document.toolchain === undefined && /\b(node|npm|npx)\b/.test(commands)) imply("node");
  if (asked.has("uv")) imply("python");
  for (const { language, packageManager } of stacks) {
    if (asked.has(language) && isToolName(packageManager)) imply(packageManager);
  }

  const folderOf = (tool: ToolName) =>
    stacks.find(({ language, packageManager }) => tool === language || tool === packageManager)?.folder ?? ".";
  const named = async (tool: ToolName) => asked.get(tool) ?? (await namedVersion(project, folderOf(tool), tool));
  const versions = new Map<ToolName, string>();
  const { tools, prepare }: Omit<Toolchain, "entries"> = { tools: [], prepare: [] };

  const needsNewNode = asked.has("pnpm") && subset((await named("pnpm")) ?? "*", ">=11");
  for (const name of [...languages, "uv" as const].filter((tool) => asked.has(tool))) {
    const range = (await named(name)) ?? "*";
    const version = name === "node" && needsNewNode && subset(nodeOfPnpm11, range) ? nodeOfPnpm11 : range;
    versions.set(name, version);
    tools.push({ name, version });
  }
  for (const manager of nodeManagers.filter((tool) => asked.has(tool))) {
    const suitable = suitableVersion(project, folderOf(manager), manager, versions.get("node"));
    const range = (await named(manager)) ?? "*";
    // An open range, such as ">=8" in engines, would install a release too new for the lockfile or for Node.
    const version = intersects(range, ">=999") && intersects(range, suitable) && manager !== "npm" ? suitable : range;
    versions.set(manager, version);
    if (manager === "npm" && version === "*") continue;
    prepare.push(prepareStep(`install-${manager}`, managerInstall(project, folderOf(manager), manager, version)));
  }
  const entries = listed.map((tool) => (versions.get(tool) === "*" ? tool : `${tool}@${versions.get(tool)}`));
  return { tools, prepare, entries };
}

function readEntries(entries: string[], errorAt: ErrorAt): Map<ToolName, string | undefined> {
  const asked = new Map<ToolName, string | undefined>();
  for (const [index, entry] of entries.entries()) {
    const error = (problem: string, hint: string) => errorAt(["toolchain", index], `"${entry}" ${problem}`, hint);
    const [name = "", ...version] = entry.trim().split("@");
    if (!isToolName(name)) {
      const known = [...languages, ...nodeManagers, "uv"].join(", ");
      throw error(
        "names no known tool",
        `Write TOOL or TOOL@VERSION, with one of: ${known}. A database is a [[service]] preset.`,
      );
    }
    if (asked.has(name)) throw error(`lists ${name} again`, "Keep one version of each tool.");
    const range = version.length > 0 ? asRange(name, version.join("@")) : undefined;
    if (version.length > 0 && !range)
      throw error("names no release", 'Write a version or an npm range: "22", "3.12", ">=1.22".');
    asked.set(name, range);
  }
  return asked;
}
