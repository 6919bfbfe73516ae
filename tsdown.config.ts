import { resolve } from "node:path";
import license from "rollup-plugin-license";
import { defineConfig, type UserConfig } from "tsdown";

/** Every dependency is bundled, so whoever installs the package runs the versions that were tested, and no script. */
const bundle = ({ entry = {}, plugins = [], ...options }: UserConfig): UserConfig => ({
  entry,
  platform: "node",
  target: "node20.20",
  format: "cjs",
  fixedExtension: false,
  dts: false,
  deps: { onlyBundle: false },
  // Its main file requires its parts in a way that no bundler can follow.
  alias: { "jsonc-parser": resolve("node_modules/jsonc-parser/lib/esm/main.js") },
  checks: { legacyCjs: false, pluginTimings: false },
  plugins: [plugins, license({ sourcemap: false, thirdParty: { output: `dist/licenses/${Object.keys(entry)}.txt` } })],
  ...options,
});

/** The agent's terminals need one for the sandbox's architecture, which may not be the host's. */
export const ptyAddons = (folder: string) =>
  ["linux-x64", "linux-arm64"].map((platform) => ({
    from: `node_modules/node-pty/prebuilds/${platform}/pty.node`,
    to: `${folder}/${platform}`,
  }));

/** dockerode loads these for BuildKit and for an SSH client of its own, and Basefork uses neither. */
const withoutDockerodeExtras = {
  name: "without-dockerode-extras",
  resolveId: (id: string, importer = "") =>
    /\/docker(ode|-modem)\/lib\//.test(importer) && /^\.\/(ssh|session|buildkit)$/.test(id) ? "\0unused" : undefined,
  load: (id: string) => (id === "\0unused" ? "module.exports = {};" : undefined),
};

export default defineConfig([
  // The one file that enters a sandbox.
  bundle({
    entry: { agent: "src/agent/entry.ts" },
    outputOptions: { codeSplitting: false },
    copy: [
      ...ptyAddons("dist"),
      { from: "node_modules/node-pty/LICENSE", to: "dist/licenses", rename: "node-pty.txt" },
    ],
  }),
  bundle({
    entry: { daemon: "src/daemon/main.ts" },
    format: "esm",
    plugins: [withoutDockerodeExtras],
    // SQLite's code looks for its addon in ../prebuilds.
    outputOptions: { codeSplitting: { groups: [{ name: "sqlite/index", test: /@photostructure\/sqlite/ }] } },
    copy: ({ outDir }) =>
      ["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"].map((platform) => ({
        from: `node_modules/@photostructure/sqlite/prebuilds/${platform}`,
        to: `${outDir}/prebuilds`,
      })),
    // prom-client requires this. Its CommonJS build has local names that clash with the bundler's own.
    alias: { "@opentelemetry/api": resolve("node_modules/@opentelemetry/api/dist/index.mjs") },
  }),
  // Serves one sandbox's lookups and proxied connections, beside the daemon.
  bundle({ entry: { relay: "src/providers/local/egress/relay/main.ts" } }),
  // The same for a sandbox on Docker, in a container beside it.
  bundle({ entry: { gateway: "src/providers/docker/gateway/main.ts" } }),
  // Loaded before the agent, where a WebSocket is the only way to it.
  bundle({ entry: { gate: "src/agent/gate.ts" } }),
  // Fills and packs a sandbox's claim, inside its Pod.
  bundle({ entry: { disk: "src/providers/kubernetes/disk/main.ts" } }),
  // Node starts CommonJS about 10 ms sooner than a module.
  bundle({ entry: { cli: "src/cli/main.ts" } }),
  bundle({
    entry: { index: "src/sdk/index.ts" },
    format: "esm",
    dts: true,
    // Bundling drops the `@ts-ignore` comments that zod's own declarations need. Unchecked, `Buffer` would silently be
    // `any` in a program that doesn't list Node's types.
    banner: { dts: '// @ts-nocheck\n/// <reference types="node" />' },
  }),
]);
