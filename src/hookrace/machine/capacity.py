"""How much this machine can run at a time. Only Linux shows its limits; elsewhere the cores decide alone."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

INOTIFY_INSTANCES = 512  # what kind recommends, and enough for the most variants
INOTIFY_WATCHES = 524288
INOTIFY_REMEDY = f"sudo sysctl fs.inotify.max_user_instances={INOTIFY_INSTANCES}"

_TRIAL_SECONDS, _NEARLY_A_CORE = 0.3, 0.6
_WORKERS_PER_CORE = 3
_MOST_CLUSTERS = 4
_MEGABYTE = 1 << 20
_ROOT = Path("/")


@dataclass(frozen=True)
class Capacity:
    count: int
    reason: str | None = None  # why it is lower than the cores allow, and what to do about it
    enough: bool = True  # False if there is no room even for one; the count is still 1


@dataclass(frozen=True)
class _Resource:
    free: int
    per_cluster: int
    per_variant: int
    per_worker: int
    reason: str


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cores_to_spare() -> float:
    """All of them, unless other work leaves a new process well under one. It then gets about that much, and no more."""
    began, used = time.monotonic(), time.process_time()
    while (elapsed := time.monotonic() - began) < _TRIAL_SECONDS:
        pass
    share = (time.process_time() - used) / elapsed
    return cores() if share > _NEARLY_A_CORE else max(share, 0.1)


def default_jobs(root: Path = _ROOT) -> Capacity:
    """Variants at a time on one cluster. They mostly wait; what costs is starting pods, and a node takes 250."""
    room = [((each.free - each.per_cluster) // each.per_variant, each.reason) for each in _resources(root)]
    return _capped(min(16 * cores(), 64), room)


def most_workers(wanted: int, root: Path = _ROOT) -> Capacity:
    """In one cluster. Beyond a few for each core, their kubelets would miss their heartbeats."""
    room = [
        ((each.free - each.per_cluster - each.per_variant) // each.per_worker, each.reason) for each in _resources(root)
    ]
    room.append((_WORKERS_PER_CORE * cores(), f"it has {cores()} cores, and each keeps up with {_WORKERS_PER_CORE}"))
    count, reason = min(room)
    return Capacity(wanted) if count >= wanted else Capacity(max(count, 0), reason, enough=False)


def exclusive_clusters(root: Path = _ROOT, workers: int = 0) -> Capacity:
    """Clusters at a time for variants that need their own, beside the shared one."""
    return _capped(max(min(cores() + 1, _MOST_CLUSTERS) - workers // cores(), 1), _room_for_clusters(root, workers))


def room_for_clusters(root: Path = _ROOT, workers: int = 0) -> int:
    """How many more would fit now, however few the cores."""
    return min([_MOST_CLUSTERS, *(count for count, _ in _room_for_clusters(root, workers))])


def _room_for_clusters(root: Path, workers: int) -> list[tuple[int, str]]:
    room = []
    for each in _resources(root):
        with_a_variant = each.per_cluster + each.per_variant + workers * each.per_worker
        room.append(((each.free - each.per_cluster) // with_a_variant, each.reason))
    return room


def inotify_limit(name: str, root: Path = _ROOT) -> int | None:
    return _number(root / "proc/sys/fs/inotify" / name)


def _capped(wanted: int, room: list[tuple[int, str]]) -> Capacity:
    count, reason = min(room, default=(wanted, ""))
    if count >= wanted:
        return Capacity(wanted)
    return Capacity(max(count, 1), reason, enough=count >= 1)


def _resources(root: Path) -> Iterator[_Resource]:
    """The costs are those of the matrix at its peak, rounded up. A variant has up to three pods."""
    for free, where in _free_memory(root):
        megabytes = max(free, 0) // _MEGABYTE
        yield _Resource(megabytes, 1000, 80, 350, f"{where} has {megabytes} MB of memory free; give it more")
    for free, where in _free_processes(root):
        yield _Resource(free, 400, 60, 150, f"{where} allows {max(free, 0)} more processes and threads; raise it")
    limit = inotify_limit("max_user_instances", root)
    if limit is not None and (root / "sys/fs/cgroup/cgroup.controllers").exists():
        # On cgroup v2, containerd takes an instance for each container: containerd/containerd#10468.
        # The limit is root's, whose instances a user cannot count, so some are set aside for the rest of the machine.
        yield _Resource(limit - 24, 32, 7, 16, f"fs.inotify.max_user_instances is {limit}; run `{INOTIFY_REMEDY}`")


def _free_memory(root: Path) -> Iterator[tuple[int, str]]:
    if available := _field(root / "proc/meminfo", "MemAvailable:"):
        yield available * 1024, "the machine"
    versions = (
        ("memory.max", "memory.current", "inactive_file"),
        ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    )
    for folder in _cgroups(root, "memory"):
        for limit_file, usage_file, reclaimable in versions:
            limit, used = _number(folder / limit_file), _number(folder / usage_file)
            if limit is not None and used is not None:
                yield limit - used + _field(folder / "memory.stat", reclaimable), f"the cgroup {folder}"


def _free_processes(root: Path) -> Iterator[tuple[int, str]]:
    if running := re.search(r"/(\d+)", _text(root / "proc/loadavg")):
        for name in ("pid_max", "threads-max"):
            if limit := _number(root / "proc/sys/kernel" / name):
                yield limit - int(running[1]), f"kernel.{name}"
    for folder in _cgroups(root, "pids"):
        limit, used = _number(folder / "pids.max"), _number(folder / "pids.current")
        if limit is not None and used is not None:
            yield limit - used, str(folder / "pids.max")


def _cgroups(root: Path, controller: str) -> Iterator[Path]:
    """This process's cgroup and each one above it, as any of them may hold the limit."""
    for controllers, path in re.findall(r"^\d+:([^:]*):/(.*)$", _text(root / "proc/self/cgroup"), re.MULTILINE):
        if not controllers or controller in controllers.split(","):
            for each in (Path(path), *Path(path).parents):
                yield root / "sys/fs/cgroup" / controllers / each


def _text(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace")
    return ""


def _number(path: Path) -> int | None:
    """None if the file is missing or says "max"."""
    text = _text(path).strip()
    return int(text) if text.isdecimal() else None


def _field(path: Path, name: str) -> int:
    found = re.search(rf"^{name} +(\d+)", _text(path), re.MULTILINE)
    return int(found[1]) if found else 0
