#!/bin/sh
# Prepares a privileged container to be a node, then becomes systemd.
set -eu

# systemd takes a writable /sys to mean that it runs the whole machine.
mount -o remount,ro /sys
mount --make-rshared /
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id

# The kubelet would change these for the whole machine, which would then go down at any kernel oops. It gets copies.
for setting in kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes \
    vm/overcommit_memory vm/panic_on_oom; do
    copy=/var/lib/sysctl-${setting##*/}
    cat "/proc/sys/$setting" >"$copy"
    mount --bind "$copy" "/proc/sys/$setting"
done

# crun refuses a mix of cgroup versions, so on a v1 host systemd must not add a v2 tree.
if [ ! -e /sys/fs/cgroup/cgroup.controllers ]; then
    umount /sys/fs/cgroup/unified 2>/dev/null || true
    set -- systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1
fi

# Go's idle threads spin while they look for work.
exec /usr/lib/systemd/systemd "$@" "systemd.setenv=GOMAXPROCS=$((($(nproc) + 1) / 2))"
