import { stringify } from "smol-toml";
import { listOf, type ProfileDocument } from "./document.ts";

/** The keys that detection sets, in order, each with the comment that goes above it. */
const comments = {
  runtime: "Each task runs the Compose files on a Docker engine of its own.",
  compose_files: "Later files override earlier ones.",
  toolchain: "Tools and their versions. One with no version follows the project's own files, such as .nvmrc.",
  setup: "Builds the base that every task forks. A step runs again when the files in its cache_key change.",
  task_setup: "Runs in each task, and again on up when the files in its cache_key change.",
  service: "Runs in each task. A sync restarts a service unless it reloads.",
  preview: "Gets an address. With no port, it takes the one that its service is found listening on.",
  env: "Plain values for every command. They beat secrets of the same name, which belong under [secrets] allow.",
} satisfies Partial<Record<keyof ProfileDocument, string>>;

/** A detected document, as the text of a profile file. */
export function printDocument(document: ProfileDocument): string {
  const usesCompose = document.runtime === "docker-compose";
  const sections = (Object.keys(comments) as (keyof typeof comments)[])
    .filter((key) => document[key] && (key !== "runtime" || usesCompose))
    .filter((key) => key !== "toolchain" || usesCompose || listOf(document.toolchain).length > 0)
    .map((key) => `# ${comments[key]}\n${stringify({ [key]: document[key] }).trim()}\n`);
  if (!document.service && !usesCompose)
    sections.push('# Nothing to run was detected. To run a server, set start = "COMMAND" below version.\n');
  return ["# How Basefork builds and runs this project.\nversion = 1\n", ...sections].join("\n");
}
