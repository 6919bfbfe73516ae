import { z } from "zod";
import { newToken, tokenInfo, tokenRequest } from "../../api/tokens.ts";
import { tokenOf } from "../authorization.ts";
import type { Daemon } from "../wiring.ts";
import { type Api, jsonBody, jsonResponses } from "./route.ts";

export function addTokenRoutes(api: Api, { tokens, projects, admissions }: Daemon): void {
  api.openapi(
    {
      method: "post",
      path: "/v1/tokens",
      summary: "Make a token for the API on TCP. With no scope, it can do all that the daemon's user can",
      request: { body: jsonBody(tokenRequest) },
      responses: jsonResponses("The token, which is never shown again", newToken),
    },
    (c) => {
      const { project, ...request } = c.req.valid("json");
      const projectId = project === undefined ? null : projects.named(project).id;
      return c.json(tokens.create(request, projectId, tokenOf(c.env.incoming)));
    },
  );

  api.openapi(
    {
      method: "get",
      path: "/v1/tokens",
      summary: "List the tokens",
      responses: jsonResponses("The tokens, without their values", z.array(tokenInfo)),
    },
    (c) => c.json(tokens.list()),
  );

  api.openapi(
    {
      method: "delete",
      path: "/v1/tokens/{id}",
      summary: "Revoke a token, which ends its open calls and its links to previews",
      request: { params: z.object({ id: z.string() }) },
      responses: jsonResponses("What was revoked", tokenInfo),
    },
    (c) => {
      // Afterwards, so that a token which revokes itself gets its answer.
      c.env.outgoing.once("close", () => setImmediate(() => admissions.sweep()));
      return c.json(tokens.revoke(c.req.valid("param").id));
    },
  );
}
