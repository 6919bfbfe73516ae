# Sourced by an engine's script, whose first argument is a folder. It runs that script again as the init of namespaces
# with no route out, and only there does the script go on. The engine must make its cgroups under /$cgroup.
folder=$1
cgroup=$(basename "$folder")

# Prints each hierarchy's mount point, this process's cgroup in it, and its cgroup v1 controllers.
hierarchies() {
  local controllers path unified=/sys/fs/cgroup
  if grep -qv '^0::' /proc/self/cgroup; then unified+=/unified; fi
  while IFS=: read -r _ controllers path; do
    if [[ $controllers ]]; then echo "/sys/fs/cgroup/${controllers#name=} $path $controllers"; else echo "$unified $path"; fi
  done </proc/self/cgroup
}

if [[ ${2:-} != inside ]]; then
  unshare --net --mount --pid --cgroup --uts --ipc --mount-proc --kill-child bash "$0" "$folder" inside <&0 &
  ln -sfn "/proc/$!/ns/net" "$folder/network"
  status=0
  wait $! || status=$?
  while read -r point path _; do
    if [[ -d $point$path/$cgroup ]]; then find "$point$path/$cgroup" -depth -type d -delete; fi
  done < <(hierarchies)
  exit "$status"
fi

# Mounted from inside the cgroup namespace, each hierarchy starts at the caller's cgroup.
umount --lazy /sys
mount -t sysfs -o ro sysfs /sys
mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
while read -r point _ controllers; do
  mkdir -p "$point"
  if [[ $controllers ]]; then mount -t cgroup -o "$controllers" cgroup "$point"; else mount -t cgroup2 cgroup2 "$point"; fi
done < <(hierarchies)

# Only the network's sysctls belong to these namespaces, so only they stay writable.
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys

# The engine reads and writes these whatever its options say.
for path in /run /var/lib /opt /etc/docker; do
  if [[ -d $path ]]; then mount -t tmpfs tmpfs "$path"; fi
done
mount --make-rshared /
ip link set lo up
