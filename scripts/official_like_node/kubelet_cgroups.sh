#!/bin/sh
# kind configures the cgroup /kubelet as the kubelet's root, which must exist with every controller.
set -eu

if [ -e /sys/fs/cgroup/cgroup.controllers ]; then
    # systemd has created kubelet.slice, and enables only the controllers that its own units use.
    for controller in $(cat /sys/fs/cgroup/cgroup.controllers); do
        echo "+$controller" >/sys/fs/cgroup/cgroup.subtree_control
    done
    mkdir -p /sys/fs/cgroup/kubelet
    exit
fi
for hierarchy in /sys/fs/cgroup/*/; do
    [ -e "${hierarchy}cgroup.procs" ] || continue
    for cgroup in kubelet kubelet.slice; do
        mkdir -p "$hierarchy$cgroup"
        for setting in cpuset.cpus cpuset.mems; do
            [ ! -e "$hierarchy$setting" ] || cat "$hierarchy$setting" >"$hierarchy$cgroup/$setting"
        done
    done
done
