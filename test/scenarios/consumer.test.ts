import { cpSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { expect, test } from "vitest";
import { folderWith } from "../support/source-repository.ts";

const checkout = join(import.meta.dirname, "../..");

const program = `import { Basefork, BaseforkError, type TaskState } from "basefork";

export async function main() {
  using basefork = await Basefork.connect();
  await using task = await basefork.up({ dir: ".", name: "fix" });
  const state: TaskState = task.state;
  const { exitCode, stdout } = await task.exec(["npm", "test"], { timeoutMs: 1000 });
  const bytes = await task.files.readBytes("a.png");
  const { totals } = await basefork.usage();
  console.log(state, exitCode.toFixed(), stdout.trim(), bytes.toString("hex"), totals.cpuSeconds.toFixed());

  // @ts-expect-error: a request's field
  await basefork.up({ name: 1 });
  // @ts-expect-error: an unknown option
  await task.exec("ls", { timeout: 1000 });
  // @ts-expect-error: a result's field
  exitCode.trim();
  // @ts-expect-error: a nested one
  task.previews[0].address;
  // @ts-expect-error: a state
  task.state === "asleep";
  // @ts-expect-error: one of Node's types
  bytes.trim();
  // @ts-expect-error: an error's code
  return (error: BaseforkError) => error.code === "no_such_code";
}
`;

test.concurrent.for([
  { module: "nodenext", moduleResolution: "nodenext", files: ["main.mts", "main.cts"] },
  { module: "esnext", moduleResolution: "bundler", files: ["main.ts"] },
])(
  "a strict program compiles against the SDK's types under $moduleResolution, and wrong calls don't",
  async ({ files, ...options }, { onTestFinished }) => {
    const compilerOptions = {
      ...options,
      strict: true,
      target: "es2022",
      lib: ["es2022"],
      noEmit: true,
      skipDefaultLibCheck: true,
    };
    const { root, at } = folderWith(
      {
        ...Object.fromEntries(files.map((file) => [file, program])),
        "tsconfig.json": JSON.stringify({ compilerOptions, files }),
      },
      onTestFinished,
    );
    // Copies, so that nothing is found in the checkout's node_modules.
    for (const path of ["package.json", "dist/index.d.ts"])
      cpSync(join(checkout, path), at(`node_modules/basefork/${path}`));
    mkdirSync(at("node_modules/@types"));
    symlinkSync(join(checkout, "node_modules/@types/node"), at("node_modules/@types/node"));
    const { stdout, exitCode } = await execa(join(checkout, "node_modules/.bin/tsc"), { cwd: root, reject: false });
    expect({ stdout, exitCode }).toEqual({ stdout: "", exitCode: 0 });
  },
);
