"""Runs a command, and reports the most memory, processes and disk that the machine used meanwhile. Linux only.

Nodes are children of the container engine and not of the command, so the whole machine is measured, against what it
used at the start. Run nothing else beside it. Each new peak of memory is printed, in case the machine goes down.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from hookrace.machine import cache

_INTERVAL_SECONDS = 1
_MEGABYTE = 1 << 20
_MEMORY = "MB of memory"
_NOTEWORTHY_MEGABYTES = 500


def sample() -> dict[str, int]:
    memory = dict(re.findall(r"(\w+): +(\d+)", Path("/proc/meminfo").read_text()))
    return {
        _MEMORY: (int(memory["MemTotal"]) - int(memory["MemAvailable"])) // 1024,
        "processes": sum(name.name.isdecimal() for name in Path("/proc").iterdir()),
        "processes and threads": int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2]),
        "MB of disk": _disk_used() // _MEGABYTE,
    }


def _disk_used() -> int:
    """Return the bytes used on the file systems of the checkout, the cache, temporary files and engine data."""
    folders = [Path.cwd(), cache.root(), Path.home(), Path(tempfile.gettempdir()), Path("/var/lib")]
    by_device = {folder.stat().st_dev: folder for folder in folders if folder.exists()}
    return sum(shutil.disk_usage(folder).used for folder in by_device.values())


def main(command: list[str]) -> int:
    before, began = sample(), time.monotonic()
    peaks, announced = dict.fromkeys(before, 0), 0
    try:
        process = subprocess.Popen(command)
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the command gets Ctrl-C too, and needs time to clean up
    signal.signal(signal.SIGTERM, lambda *_: process.terminate())
    while process.poll() is None:
        for name, value in sample().items():
            peaks[name] = max(peaks[name], value - before[name])
        if peaks[_MEMORY] >= announced + _NOTEWORTHY_MEGABYTES:
            announced = peaks[_MEMORY]
            print(f"[peak so far: {_describe(peaks)}]", file=sys.stderr, flush=True)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_INTERVAL_SECONDS)
    took = f"{time.monotonic() - began:.0f} s on {os.cpu_count()} cores"
    print(f"Peak use above the start, in {took}: {_describe(peaks)}", file=sys.stderr)
    if process.returncode < 0:
        return 128 - process.returncode
    return process.returncode


def _describe(amounts: dict[str, int]) -> str:
    return ", ".join(f"{amount} {name}" for name, amount in amounts.items())


if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path("/proc/meminfo").exists():
        sys.exit(f"Usage, on Linux: {sys.argv[0]} COMMAND...")
    sys.exit(main(sys.argv[1:]))
