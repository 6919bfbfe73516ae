import { createHash } from "node:crypto";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { asNamespaceRoot } from "./closed-network.ts";
import { copyNode } from "./node-copy.ts";

const env = { PATH: `${process.env.PATH}:/usr/sbin:/sbin` };
const builder = join(import.meta.dirname, "guest-build.sh");

// `stty` returns once the serial line has sent everything.
const main = `export PATH=/job/node/bin:/usr/local/bin:/usr/bin:/bin
cd /job/files
bash "/job/boot-$BOOT.sh" 2>&1 </dev/null | cat
printf '\\nguest-status=%s\\n' "\${PIPESTATUS[0]}"
stty sane <&1
`;

/** Builds the guest unless the temporary folder holds it, which takes a few minutes. Returns its folder. */
async function prepareGuest() {
  const version = createHash("sha256")
    .update(await readFile(builder))
    .digest("hex")
    .slice(0, 12);
  const folder = join(tmpdir(), `basefork-guest-${process.getuid()}-${version}`);
  const namespaces = [...asNamespaceRoot, "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];
  await execa("unshare", [...namespaces, "bash", builder, folder], { env, timeout: 900_000, killSignal: "SIGKILL" });
  return folder;
}

/**
 * Boots a stock Debian under emulation, with its own kernel, systemd, cgroup v2 and no network, once for each Bash
 * script, and returns their outputs. A script runs in a login session of a normal user. It starts in a copy of the folder
 * `files`, with Node and npm on PATH, outside /usr. When it ends, systemd shuts down with whatever still runs, and the next
 * boot has the same disks. Throws if a script fails. Expect programs to be ten times slower.
 *
 * @example
 * const [, output] = await runInGuest(["echo kept >~/note", "cat ~/note"], { files: packageFolder });
 */
export async function runInGuest(scripts: string[], { files }: { files: string }) {
  const guest = await prepareGuest();
  const scratch = await mkdtemp(join(tmpdir(), "basefork-guest-job-"));
  try {
    const job = join(scratch, "job");
    await mkdir(job);
    await writeFile(join(job, "main.sh"), main);
    for (const [index, script] of scripts.entries()) await writeFile(join(job, `boot-${index}.sh`), script);
    await execa("cp", ["-a", `${files}/.`, join(job, "files")]);
    await copyNode(join(job, "node"));
    await execa("mkfs.ext4", ["-q", "-d", job, join(scratch, "job.img"), "4G"], { env });
    await execa("cp", ["--sparse=always", join(guest, "system.img"), scratch]);
    const outputs: string[] = [];
    for (const index of scripts.keys()) outputs.push(await boot(guest, scratch, index));
    return outputs;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function boot(guest: string, scratch: string, index: number) {
  const { stdout } = await execa(
    "qemu-system-x86_64",
    [
      ...["-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "3G", "-nic", "none", "-display", "none", "-no-reboot"],
      ...["-serial", `file:${scratch}/console`, "-serial", "stdio"],
      ...["system", "job"].flatMap((disk) => ["-drive", `file=${scratch}/${disk}.img,format=raw,if=virtio`]),
      ...["-kernel", join(guest, "kernel"), "-initrd", join(guest, "initrd")],
      ...["-append", `root=/dev/vda rw console=ttyS0 quiet panic=-1 systemd.setenv=BOOT=${index}`],
    ],
    { stdin: "ignore", timeout: 1_800_000 },
  );
  const [, output = "", status] = /^(.*)\nguest-status=(\d+)\s*$/s.exec(stdout.replaceAll("\r", "")) ?? [];
  if (status === "0") return output;
  throw new Error(`The script of boot ${index + 1} failed:\n${stdout}\n${await readFile(join(scratch, "console"))}`);
}
