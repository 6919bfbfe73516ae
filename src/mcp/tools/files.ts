import { z } from "zod";
import { textEdits } from "../../api/files.ts";
import { listNames } from "../../api/wording.ts";
import { oneLine, pageCharacters, redactedNote } from "../results.ts";
import { inTask, tool } from "../tool.ts";

const path = z.string().min(1).describe("Relative to the project's root, /workspace");
const tree = {
  path: path.optional(),
  hidden: z.boolean().optional().describe("Includes node_modules, .next and .git"),
};

export const fileTools = [
  tool({
    name: "list_files",
    title: "List files",
    description: "Lists what is under a folder of a task, a page at a time, with files' sizes in bytes.",
    effect: "reads",
    input: {
      ...inTask,
      ...tree,
      recursive: z.boolean().optional().describe("By default true"),
      cursor: z.string().optional().describe("From the page before"),
    },
    async run({ task: name, project, path, ...options }, { session, signal }) {
      const { task } = await session.find({ task: name, project });
      const { entries, cursor } = await task.files.list(path, { ...options, mask: true, signal });
      const lines = entries.map(
        ({ path, type, size }) => oneLine(path) + (type === "folder" ? "/" : ` (${type === "file" ? size : type})`),
      );
      return [lines.join("\n") || "The folder is empty.", cursor && `There is more. Pass the cursor ${cursor}`];
    },
  }),
  tool({
    name: "read_file",
    title: "Read a file",
    description: `Gives the text of a task's file, up to ${pageCharacters} characters at a time.`,
    effect: "reads",
    input: {
      ...inTask,
      path,
      line: z.int().min(1).optional().describe("Starts at this line, as search_files numbers them"),
      offset: z.int().min(0).optional().describe("Skips this many characters"),
      length: z.int().min(1).max(pageCharacters).optional().describe("The most characters to return"),
    },
    async run({ task: name, project, path, ...range }, { session, signal }) {
      const { task } = await session.find({ task: name, project });
      const page = await task.files.readText(path, { length: pageCharacters, ...range, mask: true, signal });
      if (page.binary) return `It is a binary file of ${page.size} bytes. run_command can inspect it.`;
      return [
        page.text || `There is no text here: the file is ${page.characters} chars.`,
        page.nextOffset !== null && `To read on, pass the offset ${page.nextOffset} and no line.`,
        page.redacted && redactedNote,
      ];
    },
  }),
  tool({
    name: "search_files",
    title: "Search files",
    description: "Finds the lines of a task's files that hold a text, as path:line: text.",
    effect: "reads",
    input: {
      ...inTask,
      query: z.string().min(1),
      ...tree,
      regex: z.boolean().optional().describe("Takes the query as a JavaScript regular expression"),
      ignoreCase: z.boolean().optional(),
    },
    async run({ task: name, project, query, ...options }, { session, signal }) {
      const { task } = await session.find({ task: name, project });
      const { matches, truncated, skipped } = await task.files.search(query, { ...options, signal });
      return [
        matches.map(({ path, line, text }) => `${oneLine(path)}:${line}: ${text}`).join("\n") || "No matches.",
        truncated && `The search stopped at its limit of ${truncated}. Narrow the query or the path.`,
        skipped.length > 0 && `Too large to search: ${listNames(skipped.map(oneLine))}.`,
      ];
    },
  }),
  tool({
    name: "write_file",
    title: "Write a file",
    description:
      "Creates a file in a task, with its folders, or replaces the whole of one. To change part of a file, use " +
      "edit_file. To move or delete files, use run_command.",
    effect: "destroys",
    input: { ...inTask, path, content: z.string() },
    async run({ path, content, ...name }, { session, signal }) {
      const { task } = await session.find(name);
      await task.files.write(path, content, { mask: true, signal });
      return `Wrote ${Buffer.byteLength(content)} bytes to ${path}.`;
    },
  }),
  tool({
    name: "edit_file",
    title: "Edit a file",
    description:
      "Replaces exact texts in a task's file. The edits apply in order, and if one fails the file is unchanged. " +
      "The file keeps its line endings and encoding.",
    effect: "destroys",
    input: { ...inTask, path, edits: textEdits },
    async run({ path, edits, ...name }, { session, signal }) {
      const { task } = await session.find(name);
      const { replaced } = await task.files.edit(path, edits, { mask: true, signal });
      return `Made ${replaced} ${replaced === 1 ? "replacement" : "replacements"} in ${path}.`;
    },
  }),
];
