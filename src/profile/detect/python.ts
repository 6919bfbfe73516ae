import { posix } from "node:path";
import { z } from "zod";
import { displayPath } from "../../protocol/manifest.ts";
import type { ProjectFiles } from "../project-files.ts";
import { inFolder, pathWord } from "../shell.ts";
import { djangoApp } from "./django.ts";
import { type App, type Detector, type Install, isIncidental, presetsFor } from "./stack.ts";

const table = z.record(z.string(), z.unknown());
const pyprojectSchema = z
  .object({ project: table, "build-system": table, "dependency-groups": table, tool: table })
  .partial();
type Pyproject = z.output<typeof pyprojectSchema>;

const clients = { postgres: /\b(psycopg2?|asyncpg|pg8000)\b/i, redis: /\bredis\b/i };

const developmentRequirements = [
  "requirements-dev.txt",
  "dev-requirements.txt",
  "requirements/dev.txt",
  "requirements/local.txt",
];

export const detectPython: Detector = async (project, folder) => {
  const pyproject = await project.data(posix.join(folder, "pyproject.toml"), pyprojectSchema);
  const requirements = [
    project.first(folder, ["requirements.txt", "requirements/base.txt"]) ?? [],
    project.first(folder, developmentRequirements) ?? [],
  ].flat();
  const isPackage = pyproject["build-system"] !== undefined || project.has(folder, "setup.py");
  const declares = pyproject.project !== undefined || isPackage;
  const app = djangoApp(project, folder) ?? pythonApp(project, folder);
  if (!declares && requirements.length === 0 && !app && !project.first(folder, ["main.py", "uv.lock"]))
    return undefined;

  const usesUv = project.has(folder, "uv.lock") || (declares && requirements.length === 0);
  const listed = await Promise.all(requirements.map((file) => project.text(folder, file)));
  const declared = JSON.stringify([pyproject.project?.dependencies, pyproject.tool?.poetry]);
  return {
    language: "python",
    folder,
    packageManager: usesUv ? "uv" : "pip",
    install: async () => (usesUv ? uvInstall(project, folder, pyproject, isPackage) : pipInstall(folder, requirements)),
    warnings: ["poetry.lock", "pdm.lock", "Pipfile"]
      .filter((file) => project.has(folder, file))
      .map((file) => ({
        code: "unused_lockfile",
        message: `${posix.join(folder, file)} isn't read: detection installs with uv or pip. To use it, write a [[setup]] step.`,
      })),
    apps: app ? [app] : [],
    presets: presetsFor([declared, ...listed].join("\n").replace(/(^|\s)#.*/g, ""), clients),
    // Cached bytecode is judged by whole seconds, so it can outlive a quick edit.
    env: { PYTHONUNBUFFERED: "1", PYTHONDONTWRITEBYTECODE: "1" },
  };
};

/** Whichever folder the app is in, its environment is the root's .venv, since that one is on PATH. */
function uvInstall(project: ProjectFiles, folder: string, pyproject: Pyproject, isPackage: boolean): Install {
  if (project.has(folder, "uv.lock")) {
    const sync = "uv sync --frozen --all-packages --compile-bytecode --no-python-downloads";
    return {
      command: folder === "." ? sync : `UV_PROJECT_ENVIRONMENT="$PWD/.venv" ${sync} --project ${pathWord(folder)}`,
      cacheKey: [posix.join(folder, "uv.lock")],
    };
  }
  const group = pyproject["dependency-groups"]?.dev ? " --group dev" : "";
  const install = `uv pip install --compile-bytecode ${isPackage ? "-e ." : "-r pyproject.toml"}${group}`;
  return {
    command: `uv venv --allow-existing --no-project --python python3 && . .venv/bin/activate && ${inFolder(folder, install)}`,
    cacheKey: [posix.join(folder, project.first(folder, ["pyproject.toml"]) ?? "setup.py")],
  };
}

function pipInstall(folder: string, requirements: string[]): Install | undefined {
  if (requirements.length === 0) return undefined;
  const create = "python3 -m venv .venv && echo '*' > .venv/.gitignore";
  const install = `pip install --disable-pip-version-check ${requirements.map((file) => `-r ${file}`).join(" ")}`;
  return {
    command: `${create} && . .venv/bin/activate && ${inFolder(folder, install)}`,
    cacheKey: requirements.map((file) => posix.join(folder, file)),
  };
}

const entryFiles = [
  "main.py",
  "app.py",
  "server.py",
  "api.py",
  "wsgi.py",
  "app/main.py",
  "app/__init__.py",
  "src/main.py",
  "src/app.py",
  "streamlit_app.py",
];
const listens =
  /serve_forever\(|\b(uvicorn|app|bottle)\.run\(|^from bottle import .*\brun\b|\brun_app\(|\bstart_server\(|\.listen\(/m;

/** Whether a script listens, or imports a module beside it that does. Importing Bottle starts nothing. */
function startsServer(project: ProjectFiles, folder: string, file: string): boolean {
  const code = project.head(folder, file);
  const imports = [...code.matchAll(/^(?:from|import) (?!bottle\b)(\w+)/gm)];
  const modules = imports.map(([, name]) => project.head(folder, posix.dirname(file), `${name}.py`));
  return [code, ...modules].some((text) => listens.test(text));
}

/** The one script that listens, whatever its name, beside a copy of Bottle. */
function bottleScript(project: ProjectFiles, folder: string): string | undefined {
  if (!project.has(folder, "bottle.py")) return undefined;
  const [script, ...others] = project
    .match([posix.join(folder, "*.py")])
    .map((path) => posix.basename(displayPath(path)))
    .filter((name) => name !== "bottle.py" && listens.test(project.head(folder, name)));
  return others.length === 0 ? script : undefined;
}

function pythonApp(project: ProjectFiles, folder: string): App | undefined {
  for (const file of entryFiles) {
    const code = project.head(folder, file);
    const module = file.replace(/(\/__init__)?\.py$/, "").replaceAll("/", ".");
    const instance = /^(\w+)(?: *: *[\w.]+)? *= *(?:fastapi\.)?FastAPI\(/m.exec(code)?.[1];
    if (instance) {
      const target = file.startsWith("src/") ? `--app-dir src ${module.slice("src.".length)}` : module;
      return {
        framework: "fastapi",
        folder,
        command: `python3 -m uvicorn ${target}:${instance} --port 8000`,
        port: 8000,
      };
    }
    if (/\bFlask\(/.test(code)) {
      return { framework: "flask", folder, command: `python3 -m flask --app ${file} run --port 5000`, port: 5000 };
    }
    if (/^import streamlit\b/m.test(code)) {
      const options =
        "--server.address 127.0.0.1 --server.port 8501 --server.headless true --browser.gatherUsageStats false";
      return { framework: "streamlit", folder, command: `python3 -m streamlit run ${file} ${options}`, port: 8501 };
    }
    if (!file.endsWith("__init__.py") && (startsServer(project, folder, file) || (file === "server.py" && code))) {
      return { framework: "python", folder, command: `python3 ${file}` };
    }
  }
  const script = bottleScript(project, folder);
  if (script) return { framework: "python", folder, command: `python3 ${pathWord(script)}` };
  const runnable = project
    .landmarks(folder, /^\w+\/__main__\.py$/)
    .map((path) => posix.dirname(path))
    .find(
      (name) =>
        !isIncidental(name) &&
        ["__main__.py", "__init__.py"].some((file) => listens.test(project.head(folder, name, file))),
    );
  return runnable ? { framework: "python", folder, command: `python3 -m ${runnable}` } : undefined;
}
