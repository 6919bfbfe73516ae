import { expect, test } from "vitest";
import { likelyFix } from "./likely-cause.ts";

test.each([
  ["ERR_PNPM_OUTDATED_LOCKFILE  Cannot install", "lockfile"],
  ['error a@1: The engine "node" is incompatible with this module.', ".nvmrc"],
  ["  code: 'ERR_OSSL_EVP_UNSUPPORTED'", ".nvmrc"],
  ["getaddrinfo ENOTFOUND example.test\ngyp ERR! cwd /workspace/node_modules/node-sass", ".nvmrc"],
  ["Error: getaddrinfo EAI_AGAIN api.example.test", "couldn't reach"],
  ["dial tcp: lookup images.example.test on 10.0.2.3:53: server misbehaving", "couldn't reach"],
  ["node: .env: not found", "cp .env.example"],
  ["Error: Invariant failed: SESSION_SECRET must be set", "[secrets]"],
  ['error: relation "users" does not exist', "[[task_setup]]"],
])("%j suggests %s", (output, fix) => {
  expect(likelyFix(output)).toContain(fix);
});

test.each(["", "npm warn EBADENGINE Unsupported engine\nSyntaxError: Unexpected token", "name is required"])(
  "%j suggests nothing",
  (output) => expect(likelyFix(output)).toBeUndefined(),
);
