export const code = (text: string) => `\`${text}\``;

export const fenced = (language: string, text: string) => `\`\`\`${language}\n${text}\n\`\`\``;

/** Parts that are empty are left out. */
export const paragraphs = (...parts: (string | undefined | false)[]) => parts.filter(Boolean).join("\n\n");

export const bullets = (items: string[]) => items.map((item) => `- ${item}`).join("\n");

export const oneLine = (text: string) => text.replace(/\s+/g, " ").trim();

export const sentence = (text: string) => (text === "" || text.endsWith(".") ? text : `${text}.`);

/** Empty if there are no rows. */
export function table(heading: string[], rows: string[][]): string {
  const line = (cells: string[]) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return rows.length > 0 ? [heading, heading.map(() => "-"), ...rows].map(line).join("\n") : "";
}

/** A link to a heading made of words, dots and spaces. */
export const link = (heading: string, page = "") =>
  `[${code(heading)}](${page}#${heading.toLowerCase().replaceAll(".", "").replaceAll(" ", "-")})`;
