import os

import pytest

from hookrace.machine import capacity, engine_resources

GIGABYTE = 1 << 30
ROOMY = {
    "proc/meminfo": "MemTotal: 64000000 kB\nMemAvailable:   32000000 kB\n",
    "proc/loadavg": "0.1 0.1 0.1 1/300 999",
    "proc/sys/kernel/pid_max": 32768,
    "proc/sys/fs/inotify/max_user_instances": 8192,
    "proc/self/cgroup": "0::/ci/job\n",
    "sys/fs/cgroup/cgroup.controllers": "memory pids",
    "sys/fs/cgroup/ci/job/memory.max": "max",
    "sys/fs/cgroup/ci/job/memory.current": GIGABYTE,
}
V1 = {"proc/self/cgroup": "8:pids:/job\n4:memory:/job\n", "sys/fs/cgroup/cgroup.controllers": None}
USUAL_INOTIFY = {"proc/sys/fs/inotify/max_user_instances": 128}
SMALL_CGROUP = {"sys/fs/cgroup/ci/memory.max": 4 * GIGABYTE, "sys/fs/cgroup/ci/memory.current": 2 * GIGABYTE}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)

    def with_files(files):
        for name, content in (ROOMY | files).items():
            if content is not None:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(f"{content}\n")
        return tmp_path

    return with_files


@pytest.mark.parametrize(
    "files",
    [
        {},
        dict.fromkeys(ROOMY),
        V1 | USUAL_INOTIFY,
        {"proc/sys/fs/inotify/max_user_instances": capacity.INOTIFY_INSTANCES},
    ],
    ids=["roomy", "not Linux", "inotify on cgroup v1", "after the remedy"],
)
def test_with_room_the_cores_decide(machine, files):
    assert capacity.default_jobs(machine(files)) == capacity.Capacity(64)
    assert capacity.exclusive_clusters(machine(files)) == capacity.Capacity(4)


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (USUAL_INOTIFY, "sudo sysctl fs.inotify.max_user_instances="),
        ({"proc/meminfo": "MemAvailable: 2097152 kB"}, "the machine has 2048 MB"),
        (SMALL_CGROUP, "cgroup/ci has 2048 MB"),
        (
            V1
            | {
                "sys/fs/cgroup/memory/job/memory.limit_in_bytes": 3 * GIGABYTE,
                "sys/fs/cgroup/memory/job/memory.usage_in_bytes": GIGABYTE,
            },
            "memory/job has 2048 MB",
        ),
        ({"sys/fs/cgroup/pids.max": 1024, "sys/fs/cgroup/pids.current": 24}, "pids.max allows 1000 more"),
        (V1 | {"sys/fs/cgroup/pids/job/pids.max": 1000, "sys/fs/cgroup/pids/job/pids.current": 0}, "job/pids.max"),
        ({"proc/sys/kernel/threads-max": 1300}, "kernel.threads-max allows 1000 more"),
    ],
)
def test_each_limit_caps_both_and_is_named(machine, files, reason):
    jobs, clusters = capacity.default_jobs(machine(files)), capacity.exclusive_clusters(machine(files))
    assert (1 < jobs.count < 20, clusters.count) == (True, 1)
    assert reason in jobs.reason
    assert reason in clusters.reason


def test_the_page_cache_counts_as_free(machine):
    before = capacity.default_jobs(machine(SMALL_CGROUP)).count
    cached = {"sys/fs/cgroup/ci/memory.stat": f"active_file 0\ninactive_file {GIGABYTE}"}
    assert capacity.default_jobs(machine(SMALL_CGROUP | cached)).count > before


def test_one_variant_is_always_tried(machine):
    jobs = capacity.default_jobs(machine({"proc/meminfo": "MemAvailable: 1000 kB"}))
    assert (jobs.count, jobs.meets_minimum) == (1, False)


@pytest.mark.parametrize(
    ("info", "clusters"),
    [(f"8 {32 * GIGABYTE}", 4), (f"1 {32 * GIGABYTE}", 2), (f"8 {2 * GIGABYTE}", 1), ("0 0", 4), ("<no value>", 4)],
)
@pytest.mark.parametrize("program", ["docker", "podman"])
def test_a_mac_boots_as_many_clusters_as_fit_in_its_engines_virtual_machine(
    machine, fake_program, engine_of_unknown_size, monkeypatch, program, info, clusters
):
    monkeypatch.setattr(engine_resources, "find", engine_of_unknown_size)
    fake_program(program).on("info", info)
    assert capacity.exclusive_clusters(machine(dict.fromkeys(ROOMY))).count == clusters
