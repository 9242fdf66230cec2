#!/bin/sh
# Prepares a privileged container to be a node, then becomes systemd.
set -eu

# systemd takes a writable /sys to mean that it runs the whole machine.
mount -o remount,ro /sys
mount --make-rshared /
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id

# kind runs the kubelet under /kubelet.slice. On cgroup v1 systemd makes that for some controllers only.
if [ ! -e /sys/fs/cgroup/cgroup.controllers ]; then
    for controller in /sys/fs/cgroup/*/; do
        mkdir -p "${controller}kubelet.slice"
    done
    for setting in cpuset.cpus cpuset.mems; do
        cat "/sys/fs/cgroup/cpuset/$setting" >"/sys/fs/cgroup/cpuset/kubelet.slice/$setting"
    done
fi

exec /usr/lib/systemd/systemd
