#!/bin/sh
# Prepares a privileged container to run as a node, and then executes systemd.
set -eu

# If /sys is writable, systemd assumes that it manages the whole machine.
mount -o remount,ro /sys
mount --make-rshared /
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id

# The kubelet changes these sysctls, which would affect the host: for example, the host would panic at any kernel oops.
# Mount a copy over each sysctl, so that the kubelet changes only the copy.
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

# Limit GOMAXPROCS to half of the cores, because idle Go threads spin and waste CPU time.
exec /usr/lib/systemd/systemd "$@" "systemd.setenv=GOMAXPROCS=$((($(nproc) + 1) / 2))"
