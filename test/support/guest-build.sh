#!/usr/bin/env bash
# Builds the guest's kernel, initrd and system disk in the folder $1, unless they are there. Runs as root, or as the
# root of a user namespace, in mount and pid namespaces of its own.
set -euo pipefail
mkdir -p "$1"
cd "$1"
exec 9>lock
flock 9
[[ -e system.img ]] && exit

packages=linux-image-cloud-amd64,systemd-sysv,udev,dbus,dbus-user-session,libpam-systemd,ca-certificates,procps
packages+=,git,runc,slirp4netns,nftables,uidmap,iproute2,docker.io,containerd,iptables

rm -rf tree
# debootstrap makes no device nodes when it is told that it runs in a container.
container=lxc debootstrap --variant=minbase --include="$packages" bookworm tree
rm tree/var/cache/apt/archives/*.deb
: >tree/etc/resolv.conf
chroot tree useradd --create-home --uid 1000 --shell /bin/bash tester
mkdir tree/job
echo '/dev/vdb /job ext4 defaults' >tree/etc/fstab

cat >tree/etc/systemd/system/job.service <<'UNIT'
[Unit]
After=systemd-logind.service systemd-user-sessions.service
RequiresMountsFor=/job
SuccessAction=poweroff
FailureAction=poweroff

[Service]
Type=oneshot
ExecStartPre=+chown -hR tester: /job
ExecStart=bash /job/main.sh
User=tester
PAMName=login
StandardOutput=tty
TTYPath=/dev/ttyS1

[Install]
WantedBy=multi-user.target
UNIT
chroot tree systemctl enable job.service
chroot tree systemctl mask serial-getty@ttyS0.service docker.service docker.socket containerd.service

cp tree/boot/vmlinuz-* kernel
cp tree/boot/initrd.img-* initrd
mkfs.ext4 -q -d tree partial.img 8G
rm -rf tree
mv partial.img system.img
