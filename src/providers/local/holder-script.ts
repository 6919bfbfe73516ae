import { hasEngine } from "./engine.ts";
import { gatewayLink, sandboxLink } from "./gateway.ts";
import type { IdMap } from "./id-map.ts";
import { type Staging, stage } from "./staging.ts";
import type { SandboxRecord } from "./storage.ts";

export const rootMountPoint = `${stage}/root`;

/** The options of an overlay of these layers, top first. Every mount of a home's layers must read their marks alike. */
export function lowerOptions(layers: string[], ids: IdMap): string {
  const marks = ids.trusted ? "redirect_dir=on,metacopy=off" : "userxattr";
  return `lowerdir=${layers.map((name) => `${name}/fs`).join(":")},${marks},index=off,X-mount.mkdir`;
}

/** What the holder mounts. Layers are named relative to their folder, so the home's path needs no escaping. */
export function holderMounts(record: SandboxRecord, ids: IdMap, staging: Staging): string {
  const { layers, upper } = record;
  // No sandbox can make a device. The flag would be locked, and runc before 1.2 then fails containers' read-only binds.
  const devices = hasEngine(record) ? "dev" : "nodev";
  const overlay = `${lowerOptions(layers, ids)},${devices},upperdir=${upper}/fs,workdir=${upper}/work`;
  // Shown a read-only cgroup v2 tree, whatever the host has, a rootless runtime makes no cgroup.
  return `basefork /proc proc nosuid,nodev,noexec
basefork ${stage} tmpfs mode=755
${staging.fstab}basefork /sys/fs/cgroup tmpfs size=4k
basefork-cgroup /sys/fs/cgroup cgroup2 ro
basefork ${rootMountPoint} overlay ${overlay}
`;
}

/**
 * The init of the holder's pid namespace. It starts in the layers' folder, with the agent's listening socket as
 * descriptor 3, and slirp4netns's lifeline as 4. Its last arguments are the paths that sandbox root is to own.
 *
 * It prints its pid on the host, and waits for a line before it does anything. It prints `ready` when the sandbox runs,
 * and waits for another. If the daemon is gone instead, it ends, and the kernel ends all else in the namespace. From
 * then on it lasts as long as `tail`, which reads the sandbox's output until the last process that could write is gone.
 * If the lifeline closes first, the sandbox has lost its network, and everything in the namespace is ended. So it is if
 * the subshell that starts the sandbox is killed, which would leave `tail` waiting.
 */
export const holderScript = `set -eu
run=$1 owner=$2 runtime=$3
shift 4
read -r pid _ </proc/self/stat
echo "$pid"
read -r _
umask 022

echo 1 >/proc/sys/net/ipv4/ip_forward
# From Linux 6.1 the sandbox gets a table of connections of its own. Listing its ports walks that, and the host's takes 20 ms.
{ echo 4096 >/proc/sys/net/ipv4/tcp_child_ehash_entries; } 2>/dev/null || :
chown "$owner:$owner" "$@"
mount --all --no-mtab --no-canonicalize --fstab "$run/fstab"
cd /

exec 5>&1
set +e
{ (
  set -e
  nft --file "$run/rules.nft" &
  rules=$!
  "$runtime" --root ${stage}/state --rootless=true run --detach --no-new-keyring --preserve-fds 1 \\
    --bundle "$run" --pid-file ${stage}/pid sandbox </dev/null 4>&- 5>&-
  read -r sandbox <${stage}/pid || :
  trap 'kill -KILL "$sandbox"' EXIT
  trap 'exit 1' PIPE
  wait "$rules"
  nsenter --target "$sandbox" --net ip -batch - <<END
${sandboxLink}
END
  ip -batch - <<END
${gatewayLink}
END
  echo ready >&5
  read -r _
  trap - EXIT
  {
    read -r _ <&4 || :
    echo "slirp4netns ended, so the sandbox was stopped." >>"$run/output.log" || :
    kill -KILL -1
  } >/dev/null 2>&1 3>&- 5>&- &
); [ $? -le 128 ] || kill -KILL -1; } 2>&1 | tail -c 4096 >"$run/output.log"
`;
