#!/usr/bin/env bash
# Installs the Debian packages that the tests need, if any is missing. With `bench`, the benchmark's instead.
set -euo pipefail

packages=(
  git runc slirp4netns nftables uidmap iproute2
  debootstrap qemu-system-x86 e2fsprogs openssl gcc libc6-dev make
  postgresql docker-registry tini skopeo umoci
  docker.io containerd iptables busybox-static containernetworking-plugins
  chromium nginx-light tmux unzip zsh fish curl systemd
  g++ python3-venv procps
)
if [[ ${1:-} == bench ]]; then
  packages=(git runc slirp4netns nftables uidmap iproute2 docker.io containerd iptables busybox-static tini postgresql
    docker-registry containernetworking-plugins openssl)
fi

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == "install ok installed" ]] || missing+=("$package")
done
((${#missing[@]})) || exit 0

echo "Installing ${missing[*]}"
as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
