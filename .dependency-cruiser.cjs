// The folders of src/, top first. A folder imports only from its own row and the rows below it.
const layers = [
  ["cli", "mcp", "dashboard"],
  ["sdk"],
  ["daemon"],
  ["projects", "previews", "storage"],
  ["tasks"],
  ["bases"],
  ["steps", "services", "sync"],
  ["operations", "secrets", "usage"],
  ["providers"],
  ["sandbox"],
  ["profile", "compose", "source", "store", "network"],
  ["api", "protocol"],
];

const inside = (folders) => `^src/(${folders.join("|")})/`;
const forbid = (name, from, to) => ({ name, severity: "error", from, to });
const only = (name, folder, allowed) =>
  forbid(name, { path: inside([folder]) }, { path: "^src/", pathNot: inside([folder, ...allowed]) });

module.exports = {
  forbidden: [
    forbid("no-cycles", {}, { circular: true }),
    forbid("known-folders", { path: "^src/", pathNot: inside([...layers.flat(), "agent"]) }, {}),
    ...layers
      .slice(1)
      .map((row, above) =>
        forbid("imports-point-down", { path: inside(row) }, { path: inside(layers.slice(0, above + 1).flat()) }),
      ),
    // The CLI is also what starts the MCP server.
    ...layers[0].map((folder) =>
      only("front-ends-use-the-sdk", folder, ["sdk", "api", ...(folder === "cli" ? ["mcp"] : [])]),
    ),
    only("sdk-talks-http", "sdk", ["source", "api", "protocol"]),
    only("agent-imports-protocol-only", "agent", ["protocol"]),
    forbid("agent-is-its-own-bundle", { pathNot: inside(["agent"]) }, { path: inside(["agent"]) }),
    forbid(
      "only-the-daemon-picks-providers",
      { pathNot: inside(["daemon", "providers"]) },
      { path: "^src/providers/.+/" },
    ),
  ],
  options: {
    doNotFollow: { path: "node_modules" },
    exclude: { path: "\\.test\\.ts$" },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: "tsconfig.json" },
  },
};
