#!/vm/busybox sh
# The emulated machine's first process. Its root is the host's, read-only, under a layer in memory.
set -eu
export PATH=/vm
/vm/busybox --install -s /vm
. /vm/job.env

mkdir -p /proc /dev /host /memory /new
mount -t proc proc /proc
mount -t devtmpfs dev /dev
echo /vm/modprobe >/proc/sys/kernel/modprobe
for module in virtio_pci virtio_blk 9pnet_virtio 9p overlay crc32c_generic ext4 br_netfilter; do
    modprobe "$module"
done

shared=trans=virtio,version=9p2000.L,msize=512000
mount -t 9p -o "ro,cache=loose,$shared" host /host
mount -t tmpfs memory /memory
mkdir /memory/upper /memory/work
mount -t overlay -o lowerdir=/host,upperdir=/memory/upper,workdir=/memory/work root /new
mount -t ext4 -o nobarrier /dev/vda "/new$HOOKRACE_CACHE/podman"
mount -t 9p -o "$shared" out "/new$OUT"
mount -t 9p -o "$shared" status "/new$STATUS"

mount -t proc proc /new/proc
mount -t sysfs sys /new/sys
mount -t cgroup2 cgroup2 /new/sys/fs/cgroup
mount -t devtmpfs dev /new/dev
mkdir -p /new/dev/pts /new/dev/shm /new/lib/modules
mount -t devpts devpts /new/dev/pts
mount -t tmpfs shm /new/dev/shm
mount -t tmpfs run /new/run
cp -a /vm /new/vm
mount -t tmpfs modules /new/lib/modules
cp -a /lib/modules/. /new/lib/modules
ip link set lo up

# As systemd would: hand the controllers down, and keep the work in a cgroup of its own.
echo '+cpu +cpuset +io +memory +pids' >/new/sys/fs/cgroup/cgroup.subtree_control
mkdir /new/sys/fs/cgroup/job
echo $$ >/new/sys/fs/cgroup/job/cgroup.procs
exec switch_root /new /vm/sh /vm/job.sh
