#!/usr/bin/env bash
# Runs Debian's dockerd in namespaces of its own, with no route out, until stdin closes. It needs root.
# Usage: docker-engine.sh FOLDER. The folder gets the engine's data, docker.sock, and a link to its network namespace.
set -euo pipefail
source "$(dirname "$0")/engine-namespaces.sh"

# Containers' lookups go to the bridge's own address, where they are refused at once.
PATH=/usr/sbin:/usr/bin:/sbin:/bin dockerd --host "unix://$folder/docker.sock" --data-root "$folder/data" \
  --storage-driver overlay2 --exec-opt native.cgroupdriver=cgroupfs --cgroup-parent "/$cgroup" \
  --bip 172.17.0.1/16 --dns 172.17.0.1 </dev/null &

# When this init ends, the kernel ends every process here, and with them the mounts and links. On cgroup v1
# a paused container dies only once it is thawed.
exec tini -- sh -c 'cat; kill -KILL -1; for state in "$0"/*/freezer.state; do [ ! -e "$state" ] || echo THAWED >"$state"; done' \
  "/sys/fs/cgroup/freezer/$cgroup" >/dev/null
