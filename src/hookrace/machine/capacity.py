"""Estimates how many variants, clusters and nodes this machine can run at a time.

The limits on free memory, processes and inotify instances are read only on Linux. The cores and the total memory of the
container engine's machine count on every system.
The functions take the `root` of the file system, so that a test can supply its own /proc and /sys.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from hookrace.machine import engine_resources

INOTIFY_INSTANCES = 512  # kind's recommended limit, which is enough for the maximum number of parallel variants
INOTIFY_WATCHES = 524288
INOTIFY_REMEDY = f"sudo sysctl fs.inotify.max_user_instances={INOTIFY_INSTANCES}"

_BUSY_LOOP_SECONDS = 0.3
_IDLE_MACHINE_CPU_SHARE = 0.6  # A busy loop that gets more than this share of a core indicates an idle machine.
_WORKERS_PER_CORE = 3
_MAX_CLUSTERS = 4
_MEGABYTE = 1 << 20
_ENGINE_MACHINE_OVERHEAD = 500 * _MEGABYTE  # for the kernel and the engine itself
_ROOT = Path("/")
# For cgroup v2 and v1: the file of the limit, the file of the usage, and memory.stat's field for the reclaimable part.
_CGROUP_MEMORY_FILES = (
    ("memory.max", "memory.current", "inactive_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
)


@dataclass(frozen=True)
class Capacity:
    """How many variants, clusters or worker nodes can run at the same time."""

    count: int
    reason: str | None = None  # why the count is lower than the cores allow, and what to do about it
    meets_minimum: bool = True  # False if the machine's resources do not cover the minimum that is needed


@dataclass(frozen=True)
class _Limit:
    """The free amount of one resource, such as memory, and how much a cluster, a variant and a worker node each use."""

    free: int
    per_cluster: int
    per_variant: int
    per_worker: int
    reason: str

    def room_for_variants(self) -> int:
        return (self.free - self.per_cluster) // self.per_variant

    def room_for_workers(self) -> int:
        return (self.free - self.per_cluster - self.per_variant) // self.per_worker

    def room_for_clusters(self, workers: int) -> int:
        """Return how many clusters with one variant each fit in addition to the cluster that variants share."""
        return (self.free - self.per_cluster) // (self.per_cluster + self.per_variant + workers * self.per_worker)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def engine_cores() -> int:
    """Return how many cores the clusters can use. An engine in a virtual machine may have fewer than this process."""
    resources = engine_resources.find()
    return min(cores(), resources.cores) if resources else cores()


def available_cores() -> float:
    """Estimate the available cores. If a busy loop gets only a small share of a core, return that share."""
    started = time.monotonic()
    cpu_at_start = time.process_time()
    while (elapsed := time.monotonic() - started) < _BUSY_LOOP_SECONDS:
        pass
    share = (time.process_time() - cpu_at_start) / elapsed
    return engine_cores() if share > _IDLE_MACHINE_CPU_SHARE else max(share, 0.1)


def default_jobs(root: Path = _ROOT) -> Capacity:
    """Return how many variants can run at a time on one cluster.

    Variants mostly wait, but a node holds only 250 pods.
    """
    room = [(limit.room_for_variants(), limit.reason) for limit in _limits(root)]
    return _capacity_within_limits(min(16 * engine_cores(), 64), room)


def max_workers(wanted: int, root: Path = _ROOT) -> Capacity:
    """Return how many of the wanted worker nodes fit in one cluster."""
    room = [(limit.room_for_workers(), limit.reason) for limit in _limits(root)]
    # With more than a few nodes for each core, their kubelets would miss their heartbeats.
    room.append(
        (
            _WORKERS_PER_CORE * engine_cores(),
            f"the machine has {engine_cores()} cores, and each core supports {_WORKERS_PER_CORE} worker nodes",
        )
    )
    count, reason = min(room)
    return Capacity(wanted) if count >= wanted else Capacity(max(count, 0), reason, meets_minimum=False)


def exclusive_clusters(root: Path = _ROOT, workers: int = 0) -> Capacity:
    """Return how many clusters can run at a time for variants that need their own, besides the shared cluster."""
    by_cores = max(min(engine_cores() + 1, _MAX_CLUSTERS) - workers // engine_cores(), 1)
    room = [(limit.room_for_clusters(workers), limit.reason) for limit in _limits(root)]
    return _capacity_within_limits(by_cores, room)


def inotify_limit(name: str, root: Path = _ROOT) -> int | None:
    return _read_number(root / "proc/sys/fs/inotify" / name)


def _capacity_within_limits(wanted: int, room: list[tuple[int, str]]) -> Capacity:
    """Reduce `wanted` to the tightest limit, but never below 1. `room` has a (count, reason) pair for each limit."""
    count, reason = min(room, default=(wanted, ""))
    if count >= wanted:
        return Capacity(wanted)
    return Capacity(max(count, 1), reason, meets_minimum=count >= 1)


def _limits(root: Path) -> Iterator[_Limit]:
    """Yield the machine's limits. The costs are the peak usage of the startup-matrix scenario, rounded up."""
    for free_bytes, owner in _free_memory(root):
        megabytes = max(free_bytes, 0) // _MEGABYTE
        reason = f"{owner} has {megabytes} MB of memory free; make more memory available"
        yield _Limit(megabytes, per_cluster=1000, per_variant=80, per_worker=350, reason=reason)
    for free_processes, setting in _free_processes(root):
        reason = f"{setting} allows {max(free_processes, 0)} more processes and threads; raise this limit"
        yield _Limit(free_processes, per_cluster=400, per_variant=60, per_worker=150, reason=reason)
    instances = inotify_limit("max_user_instances", root)
    if instances is not None and (root / "sys/fs/cgroup/cgroup.controllers").exists():
        # On cgroup v2, containerd uses one inotify instance for each container (containerd/containerd#10468).
        # The instances count against root's limit. A normal user cannot see how many root already uses, so 24 are
        # reserved for the rest of the machine.
        reason = f"fs.inotify.max_user_instances is {instances}; run `{INOTIFY_REMEDY}`"
        yield _Limit(instances - 24, per_cluster=32, per_variant=7, per_worker=16, reason=reason)


def _free_memory(root: Path) -> Iterator[tuple[int, str]]:
    if kilobytes := _read_field(root / "proc/meminfo", "MemAvailable:"):
        yield kilobytes * 1024, "the machine"
    if resources := engine_resources.find():
        yield resources.memory_bytes - _ENGINE_MACHINE_OVERHEAD, "the container engine's machine"
    for cgroup in _cgroups(root, "memory"):
        for limit_file, usage_file, reclaimable_field in _CGROUP_MEMORY_FILES:
            limit = _read_number(cgroup / limit_file)
            used = _read_number(cgroup / usage_file)
            if limit is not None and used is not None:
                yield limit - used + _read_field(cgroup / "memory.stat", reclaimable_field), f"the cgroup {cgroup}"


def _free_processes(root: Path) -> Iterator[tuple[int, str]]:
    # The fourth field of loadavg is RUNNABLE/EXISTING, and counts threads too.
    if existing := re.search(r"/(\d+)", _read_text(root / "proc/loadavg")):
        for name in ("pid_max", "threads-max"):
            if limit := _read_number(root / "proc/sys/kernel" / name):
                yield limit - int(existing[1]), f"kernel.{name}"
    for cgroup in _cgroups(root, "pids"):
        limit = _read_number(cgroup / "pids.max")
        used = _read_number(cgroup / "pids.current")
        if limit is not None and used is not None:
            yield limit - used, str(cgroup / "pids.max")


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """Yield the folders of this process's cgroup and of its ancestors, because any of them may set a limit."""
    memberships = re.findall(r"^\d+:([^:]*):/(.*)$", _read_text(root / "proc/self/cgroup"), re.MULTILINE)
    for controllers, path in memberships:
        if not controllers or controller in controllers.split(","):  # cgroup v2 lists no controllers here.
            for cgroup in (Path(path), *Path(path).parents):
                yield root / "sys/fs/cgroup" / controllers / cgroup


def _read_text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def _read_number(path: Path) -> int | None:
    """Return None if the file is missing or says "max"."""
    text = _read_text(path).strip()
    return int(text) if text.isdecimal() else None


def _read_field(path: Path, name: str) -> int:
    match = re.search(rf"^{name} +(\d+)", _read_text(path), re.MULTILINE)
    return int(match[1]) if match else 0
