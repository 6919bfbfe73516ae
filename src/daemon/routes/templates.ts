import { z } from "zod";
import { templateInfo, templateName } from "../../api/project.ts";
import { scope } from "../../api/requests.ts";
import { endTemplateSpares, removeTemplate } from "../../projects/lifecycle.ts";
import { templateSparesKey } from "../../tasks/spares/wanted.ts";
import type { Daemon } from "../wiring.ts";
import { operate, operationResponses } from "./operations.ts";
import { type Api, jsonBody, jsonResponses } from "./route.ts";

export function addTemplateRoutes(api: Api, daemon: Daemon): void {
  const { context, templates } = daemon;

  api.openapi(
    {
      method: "get",
      path: "/v1/templates",
      summary: "List the templates",
      responses: jsonResponses("The templates", z.array(templateInfo)),
    },
    (c) => c.json(templates.list()),
  );

  api.openapi(
    {
      method: "post",
      path: "/v1/templates",
      summary: "Add a copy of a folder as a template, or replace one that was added",
      request: {
        body: jsonBody(
          z.object({
            name: templateName.describe("The template's name"),
            dir: scope.shape.dir.unwrap().describe("The folder's absolute path, on the daemon's host"),
            spares: z
              .int()
              .min(0)
              .max(100)
              .optional()
              .describe("How many apps to start ahead of need. By default its profile's, or 1"),
          }),
        ),
      },
      responses: operationResponses("The template", templateInfo),
    },
    (c) => {
      const { name, dir, spares } = c.req.valid("json");
      return operate(c, daemon, `template add ${name}`, {}, (operation) =>
        context.leases.hold(`template:${name}`, `Template ${name}`, operation, async () => {
          const { warnings, ...added } = await templates.add(name, dir);
          context.store.write(() => context.store.remember(templateSparesKey(name), String(spares ?? "")));
          await endTemplateSpares(context, name);
          operation.warn(...warnings);
          return added;
        }),
      );
    },
  );

  api.openapi(
    {
      method: "post",
      path: "/v1/templates/{name}/remove",
      summary: "Remove an added template and its bases. Apps that were started keep working",
      request: { params: z.object({ name: z.string() }) },
      responses: operationResponses("The template", templateInfo),
    },
    (c) => {
      const template = templates.require(c.req.valid("param").name);
      return operate(c, daemon, `template rm ${template.name}`, {}, (operation) =>
        context.leases.hold(`template:${template.name}`, `Template ${template.name}`, operation, async () => {
          await removeTemplate(context, templates, template.name, operation);
          return template;
        }),
      );
    },
  );
}
