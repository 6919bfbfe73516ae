import { defaultLimits } from "../../src/api/limits.ts";
import { createApi } from "../../src/daemon/api.ts";
import { isOpenToScopes } from "../../src/daemon/routes/access.ts";
import { taskPath } from "../../src/daemon/routes/route.ts";
import type { Daemon } from "../../src/daemon/wiring.ts";
import { bullets, code, link, paragraphs, sentence } from "./markdown.ts";
import { sdkNames } from "./sdk.ts";

/* The parts of OpenAPI that the routes use. */
interface Schema {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  anyOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | boolean;
  description?: string;
}
type Content = Record<string, { schema: Schema }>;
interface Route {
  summary: string;
  description?: string;
  parameters?: { name: string; in: string; required: boolean; schema: Schema }[];
  requestBody?: { content: Content };
  responses: Record<string, { description: string; content?: Content }>;
}

/** A route is under the first of these that its path matches. */
const topics = {
  Files: /\{task\}\/file/,
  "Commands, logs and previews": /\{task\}\/(exec|terminal|logs|links|fetch|ports)/,
  "Sync, pull and export": /\{task\}\/(sync|diff|pull|export|publish)|\/uploads/,
  Tasks: /\{task\}|\/(up|apps|tasks|lookup|events)$/,
  "Projects and templates": /\/(projects|plan|detected-profile|provision|spares|templates)/,
  "Secrets and tokens": /\/(secret|tokens|dashboard)/,
  "The daemon": /./,
};

function shape(schema: Schema): string {
  const { $ref, anyOf, items, properties, required = [], additionalProperties: values } = schema;
  if ($ref) return $ref.replace(/.*\//, "");
  if (anyOf) return anyOf.map(shape).join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (items) return `${shape(items)}[]`;
  if (typeof values === "object") return `{ [name]: ${shape(values)} }`;
  if (!properties) return [schema.type ?? "any"].flat().join(" | ");
  const fields = Object.entries(properties).map(
    ([name, it]) => `${name}${required.includes(name) ? "" : "?"}: ${shape(it)}`,
  );
  return fields.length > 0 ? `{ ${fields.join(", ")} }` : "{}";
}

function linked(schema: Schema): string {
  if (schema.items?.$ref) return `an array of ${linked(schema.items)}`;
  const text = shape(schema);
  return schema.$ref ? link(text, sdkNames.has(text) ? "sdk.md" : "") : code(text);
}

function payload(content: Content): string {
  const [type = "", { schema } = { schema: {} }] = Object.entries(content)[0] ?? [];
  return /json$/.test(type) ? linked(schema) : code(type);
}

const fieldNotes = ({ properties = {} }: Schema) =>
  Object.entries(properties)
    .map(([name, { description }]) => (description ? `\n  - ${code(name)}: ${sentence(description)}` : ""))
    .join("");

function routeSection(method: string, path: string, route: Route): string {
  const inQuery = route.parameters?.filter((it) => it.in === "query") ?? [];
  const query = {
    properties: Object.fromEntries(inQuery.map(({ name, schema }) => [name, schema])),
    required: inQuery.filter(({ required }) => required).map(({ name }) => name),
  };
  const body = route.requestBody?.content;
  const { 101: socket, 200: { description = "", content = {} } = {} } = route.responses;
  const isOperation = "application/json" in content && "application/x-ndjson" in content;
  const notes = [
    sentence(route.summary),
    route.description,
    isOperation && "An [operation](#operations).",
    !isOpenToScopes(method, path.replace(/\{(\w+)\}/g, ":$1")) && "Closed to scoped tokens.",
  ];
  const parts = [
    inQuery.length > 0 && `Query: ${linked(query)}${fieldNotes(query)}`,
    body && `Body: ${payload(body)}${fieldNotes(body["application/json"]?.schema ?? {})}`,
    socket
      ? "Result: a WebSocket."
      : `Result: ${payload(content)}. ${sentence(description.replace(/ With `Accept.*/, ""))}`,
  ];
  return paragraphs(
    `### ${code(`${method} ${path.replace(taskPath, "TASK")}`)}`,
    notes.filter(Boolean).join(" "),
    bullets(parts.filter((part) => typeof part === "string")),
  );
}

export function httpReference(): string {
  // Until a route is called, it needs no more of the daemon than this.
  const api = createApi({ context: { limits: defaultLimits } } as Daemon, () => {});
  const { paths = {}, components } = api.getOpenAPI31Document({ openapi: "3.1.0", info: { title: "", version: "" } });
  const topicOf = (path: string) => Object.entries(topics).find(([, pattern]) => pattern.test(path))?.[0];
  const routesOf = (topic: string) =>
    Object.entries(paths as Record<string, Record<string, Route>>)
      .filter(([path]) => topicOf(path) === topic)
      .flatMap(([path, methods]) =>
        Object.entries(methods).map(([method, route]) => routeSection(method.toUpperCase(), path, route)),
      );
  const ownSchemas = Object.entries(components?.schemas as Record<string, Schema>)
    .filter(([name]) => !sdkNames.has(name))
    .map(([name, schema]) => paragraphs(`### ${name}`, bullets((schema.anyOf ?? [schema]).map(linked))));
  return paragraphs(
    ...Object.keys(topics)
      .reverse()
      .map((topic) => paragraphs(`## ${topic}`, ...routesOf(topic))),
    "## Streamed messages",
    ...ownSchemas,
  );
}
