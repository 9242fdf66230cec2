"""Notices a boot that cannot succeed, keeps the nodes' logs, and quotes the component that failed."""

import re
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hookrace.cluster.cluster import node_logs, node_states
from hookrace.cluster.kind_config import STATIC_PODS
from hookrace.cluster.records import Record
from hookrace.core.errors import Interrupted, MachineError
from hookrace.machine import cache
from hookrace.machine.engine import Engine

# A healthy boot is over before the first look, so it pays nothing.
_FIRST_LOOK_SECONDS = 20
_LOOK_SECONDS = 3
# On a slow machine a component can end once or twice while it waits for another.
_HOPELESS_RESTARTS = 3
_FOLDERS_KEPT = 5
_LINES_READ = 500
_LINES_QUOTED = 5
_COMPLAINT = re.compile(r"[EF]\d{4} |(?!\s).*(?i:error|fatal|panic|not defined)")
# Each needs those before it, so the first that fails is the cause.
_SERVICES = ("containerd", "kubelet")
_RESTARTS = f"""
for unit in {" ".join(_SERVICES)}; do echo "$unit/$(systemctl show -p NRestarts --value $unit).log"; done
ls /var/log/pods/kube-system_*/*/*.log 2>/dev/null || true
"""


class BootWatch:
    """kubeadm would wait four minutes for a component that keeps ending."""

    def __init__(self, engine: Engine, record: Record, is_wanted: Callable[[], bool]) -> None:
        self._engine, self._node, self._is_wanted = engine, record.nodes[0], is_wanted
        self._next_look = 0.0

    def check(self) -> None:
        """Call it often, once the node has booted."""
        if not self._is_wanted():
            raise Interrupted
        if not self._next_look:
            self._next_look = time.monotonic() + _FIRST_LOOK_SECONDS
        if time.monotonic() < self._next_look:
            return
        began = time.monotonic()
        counts = _restarts(self._engine, self._node)
        # Where a look is slow, so is the boot, and looking must not starve it.
        self._next_look = time.monotonic() + max(_LOOK_SECONDS, 10 * (time.monotonic() - began))
        for component, count in counts.items():
            if count >= _hopeless(component):
                raise MachineError(f"{component} has been restarted {count} times")


def logs_root() -> Path:
    return cache.root() / "failed-boots"


def explained(error: MachineError, engine: Engine, record: Record) -> MachineError:
    """Call it while the nodes still exist."""
    logs = node_logs(engine, record.nodes, timeout=20)
    if not logs:
        return error
    parts = [f"the cluster did not start: {error}", _quote(engine, record)]
    with suppress(OSError):  # a full disk may be the very cause
        parts.append(f"The nodes' logs are in {_save(record.name, logs)}")
    return MachineError("\n".join(filter(None, parts)))


def _hopeless(component: str) -> int:
    if component in _SERVICES:
        return 5 * _HOPELESS_RESTARTS  # systemd restarts them each second
    return _HOPELESS_RESTARTS


def _restarts(engine: Engine, node: str) -> dict[str, int]:
    """The kubelet names a container's log after the number of its restarts."""
    counts = dict.fromkeys((*_SERVICES, *STATIC_PODS, "kube-proxy"), 0)
    with suppress(MachineError):
        for component, count in re.findall(r"([\w-]+)/(\d+)\.log", engine.execute(node, _RESTARTS, timeout=20)):
            if component in counts:
                counts[component] = max(counts[component], int(count))
    return counts


def _quote(engine: Engine, record: Record) -> str:
    with suppress(MachineError):
        for node, state in node_states(engine, record.nodes).items():
            if state != "running":
                return _last_lines(f"The node {node}, which is {state},", engine.logs(node))
        node = record.nodes[0]
        counts = _restarts(engine, node)
        failing = [each for each in counts if counts[each] >= _hopeless(each)]
        failing += [each for each in counts if counts[each]]
        # If nothing has ended, the kubelet knows what it could not start.
        component = next(iter(failing), "kubelet")
        if component in _SERVICES:
            script = f"journalctl --no-pager -o cat -n {_LINES_READ} -t {component}"
        else:
            # The oldest log is of a container that has ended. The newest may be of one that has only just started.
            oldest = f"$(ls -tr /var/log/pods/kube-system_*/{component}/*.log | head -n 1)"
            script = f"tail -n {_LINES_READ} {oldest} | cut -d ' ' -f 4-"
        return _last_lines(component, engine.execute(node, script, timeout=20))
    return ""


def _last_lines(who: str, log: str) -> str:
    lines = [line[:400] for line in log.splitlines() if line.strip()]
    earlier, last = lines[:-_LINES_QUOTED], lines[-_LINES_QUOTED:]
    # A stack trace or a page of help can follow the line that matters.
    if complaints := [line for line in earlier if _COMPLAINT.match(line)]:
        last = [*complaints[-2:], "...", *last]
    return "\n  ".join([f"{who} said last:", *last])


def _save(cluster: str, logs: dict[str, str]) -> Path:
    folder = logs_root() / cluster
    folder.mkdir(parents=True)
    for name, text in logs.items():
        (folder / Path(name).name).write_text(text)
    for old in sorted(logs_root().iterdir(), key=lambda each: each.stat().st_mtime)[:-_FOLDERS_KEPT]:
        shutil.rmtree(old, ignore_errors=True)
    return folder
