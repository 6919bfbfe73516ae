import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { blocksOf } from "../docs/markdown.ts";
import { eventually } from "./home.ts";

const documented = blocksOf("docs/sharing.md").find(({ language }) => language === "nginx").text;

/**
 * Debian's nginx, with the configuration from docs/sharing.md, and a certificate for that page's names. `wrap` gives the
 * argument list that runs a command where the proxy belongs.
 */
export async function tlsProxy({ site = documented, listen, daemonPort, wrap = (command) => command }) {
  const folder = mkdtempSync(join(tmpdir(), "basefork-nginx-"));
  chmodSync(folder, 0o755);
  const certificate = join(folder, "fullchain.pem");
  await execa("openssl", [
    ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test"],
    ...["-addext", "subjectAltName=DNS:basefork.example.com,DNS:*.example.dev"],
    ...["-keyout", join(folder, "privkey.pem"), "-out", certificate],
  ]);
  const placed = site
    .replace("listen 443", `listen ${listen}`)
    .replace(":4099", `:${daemonPort}`)
    .replaceAll("/etc/ssl/basefork", folder);
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${folder};`);
  const whole = `daemon off; master_process off; pid ${folder}/pid; events {} http { access_log off; ${paths.join(" ")} ${placed} }`;
  writeFileSync(join(folder, "nginx.conf"), whole);

  const [program, ...args] = wrap(["/usr/sbin/nginx", "-e", "stderr", "-c", join(folder, "nginx.conf")]);
  const nginx = execa(program, args);
  // It writes this once it listens.
  await Promise.race([nginx, eventually(() => readFileSync(join(folder, "pid"), "utf8"))]);
  return {
    certificate,
    async close() {
      nginx.kill();
      await nginx;
      rmSync(folder, { recursive: true });
    },
  };
}
