import { posix } from "node:path";
import { displayPath } from "../../protocol/manifest.ts";
import type { ProjectFiles } from "../project-files.ts";
import { inFolder } from "../shell.ts";
import type { App } from "./stack.ts";

const settings = ["**/settings.py", "**/settings/*.py"];

/** A database's host, or its URL, with a name or an address that may lie outside the sandbox. */
const outsideDatabase =
  /(?:["']HOST["'] *:.*["']|\b(?:DB|DATABASE|POSTGRES|MYSQL|PG)_?HOST *= *["']?|\b(?:postg\w+|mysql|mssql|oracle):\/\/(?:\S*@)?)(?!127\.|0\.0\.0\.0)[\w-]+\.[\w.-]+/;

export function djangoApp(project: ProjectFiles, folder: string): App | undefined {
  if (!/django/i.test(project.head(folder, "manage.py"))) return undefined;
  const app = { framework: "django", folder, command: "python3 manage.py runserver --noreload 8000", port: 8000 };
  const shared = project
    .match([...settings, "**/.env", ".env.{example,sample,template}"])
    .map(displayPath)
    .find((path) => outsideDatabase.test(project.head(path).replace(/^[ \t]*#.*/gm, "")));
  if (shared) {
    const message = `${shared} names a database that may be outside the task, so it isn't migrated. To migrate it, run \`basefork init\` and add a [[task_setup]] step.`;
    return { ...app, warnings: [{ code: "not_migrated", message }] };
  }
  const globs = ["**/migrations/*.py", ...settings].filter((glob) => project.match([glob]).length > 0);
  return {
    ...app,
    migrate: {
      command: inFolder(folder, "python3 manage.py migrate --noinput"),
      cacheKey: [posix.join(folder, "manage.py"), ...globs],
    },
  };
}
