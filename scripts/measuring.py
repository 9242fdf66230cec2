"""What the benchmarks share: a timed run of a whole process, a warm cluster and a busy core."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from hookrace.cluster import create
from hookrace.cluster.settings import ClusterSettings
from hookrace.core.result import Result
from hookrace.report import store

OUT = Path("hookrace-out/bench")
HOOKRACE = (sys.executable, "-m", "hookrace")
SETTLE_SECONDS = 10
Row = tuple[str, str, bool]  # the measure, what was found, and whether that meets the target


@dataclass(frozen=True)
class Run:
    seconds: float
    processor_seconds: float  # of the whole machine
    megabytes: float
    status: int
    result: Result


def processor_seconds() -> float:
    """Return the whole machine's processor time since boot. A node is not a child of the process that made it."""
    user, nice, system, _idle, _disk, interrupts, soft_interrupts = map(
        int, Path("/proc/stat").read_text().split()[1:8]
    )
    return (user + nice + system + interrupts + soft_interrupts) / os.sysconf("SC_CLK_TCK")


def timed(name: str, command: Sequence[str]) -> Run:
    """Run a hookrace command and time the whole process, including Python's start."""
    began, used = time.monotonic(), processor_seconds()
    with (OUT / f"{name}.log").open("w") as log:
        process = subprocess.Popen([*command, "--out", str(OUT / name)], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    seconds, used = time.monotonic() - began, processor_seconds() - used
    return Run(seconds, used, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), store.load(OUT / name))


@contextmanager
def warm_cluster() -> Iterator[None]:
    """Keep a new cluster for the block. A used cluster would still be deleting the last run's namespaces."""
    cluster = create.create(ClusterSettings(keep_cluster=True))
    try:
        time.sleep(SETTLE_SECONDS)
        yield
    finally:
        cluster.remove()


@contextmanager
def busy_core() -> Iterator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as spinner:
        try:
            yield
        finally:
            spinner.kill()


def at_most(measure: str, measured: float, baseline: float, max_ratio: float) -> Row:
    """Return the row for the target that `measured` is at most `max_ratio` times `baseline`."""
    return (
        f"{measure} <= {max_ratio:g}x",
        f"{measured:.1f} s / {baseline:.1f} s = {measured / baseline:.2f}x",
        measured <= max_ratio * baseline,
    )
