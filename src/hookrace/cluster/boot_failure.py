"""Detects a cluster boot that cannot succeed, saves the nodes' logs, and quotes the log of the failed component."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from hookrace.cluster import node_commands
from hookrace.cluster.kind_config import STATIC_PODS
from hookrace.cluster.records import ClusterRecord
from hookrace.core import clock
from hookrace.core.errors import MachineError
from hookrace.machine import cache
from hookrace.machine.engine import Engine

# A healthy cluster finishes booting before the first check, so the checks do not slow it down.
_FIRST_CHECK_SECONDS = 20
_SECONDS_BETWEEN_CHECKS = 3
# On a slow machine, a component can exit once or twice while it waits for another.
_CRASH_LOOP_RESTARTS = 3
_MAX_SAVED_BOOTS = 5
_MAX_LINES_READ = 500
_MAX_LINES_QUOTED = 5
_ERROR_LINE = re.compile(r"[EF]\d{4} |(?!\s).*(?i:error|fatal|panic|not defined)")
_SYSTEMD_UNITS = ("containerd", "kubelet")
# Each component depends on the components before it, so the first failing component in this order is the cause.
_COMPONENTS = (*_SYSTEMD_UNITS, *STATIC_PODS, "kube-proxy")
# The kubelet names a container's log file COMPONENT/RESTART_COUNT.log. This script lists those files, and prints the
# restart counts of the systemd units in the same format.
_PRINT_RESTARTS_SCRIPT = f"""
for unit in {" ".join(_SYSTEMD_UNITS)}; do echo "$unit/$(systemctl show -p NRestarts --value $unit).log"; done
ls /var/log/pods/kube-system_*/*/*.log 2>/dev/null || true
"""


class CrashLoopDetector:
    """Aborts a boot in which a control plane component keeps exiting. kubeadm itself would wait for four minutes."""

    def __init__(self, engine: Engine, node: str) -> None:
        self._engine = engine
        self._node = node
        self._next_check: float | None = None

    def raise_if_crash_looping(self) -> None:
        """Raise MachineError if a component is crash-looping. Call this often, once the node has booted."""
        now = clock.monotonic()
        if self._next_check is None:
            self._next_check = now + _FIRST_CHECK_SECONDS
        if now < self._next_check:
            return
        restarts = _count_restarts(self._engine, self._node)
        # On a slow machine, check less often, so that the checks do not take CPU time from the boot.
        self._next_check = clock.monotonic() + max(_SECONDS_BETWEEN_CHECKS, 10 * (clock.monotonic() - now))
        for component, count in restarts.items():
            if _is_crash_looping(component, count):
                raise MachineError(f"{component} has been restarted {count} times")


def logs_root() -> Path:
    """Return the folder that holds the logs of the latest failed boots."""
    return cache.root() / "failed-boots"


def with_node_logs(error: MachineError, engine: Engine, record: ClusterRecord) -> MachineError:
    """Save the nodes' logs, and return an error that quotes them. The nodes must not have been removed yet."""
    logs = node_commands.collect_logs(engine, record.nodes, timeout=20)
    if not logs:
        return error
    paragraphs = [f"the cluster did not start: {error}"]
    with suppress(MachineError):
        paragraphs.append(_quote_failed_component_log(engine, record.nodes))
    with suppress(OSError):  # A full disk may be the reason why the boot failed.
        paragraphs.append(f"The nodes' logs are in {_save_logs(record.name, logs)}")
    return MachineError("\n".join(paragraphs))


def _is_crash_looping(component: str, restarts: int) -> bool:
    if component in _SYSTEMD_UNITS:
        return restarts >= 5 * _CRASH_LOOP_RESTARTS  # systemd restarts a unit every second, with no backoff.
    return restarts >= _CRASH_LOOP_RESTARTS


def _count_restarts(engine: Engine, node: str) -> dict[str, int]:
    restarts = dict.fromkeys(_COMPONENTS, 0)
    with suppress(MachineError):
        for component, count in re.findall(
            r"([\w-]+)/(\d+)\.log", engine.execute(node, _PRINT_RESTARTS_SCRIPT, timeout=20)
        ):
            if component in restarts:
                restarts[component] = max(restarts[component], int(count))
    return restarts


def _quote_failed_component_log(engine: Engine, nodes: list[str]) -> str:
    for node in nodes:
        state = engine.state_of(node)
        if state != "running":
            return _quote_log(f"The node {node}, which is {state},", engine.logs(node))
    component = _likeliest_cause(_count_restarts(engine, nodes[0]))
    if component in _SYSTEMD_UNITS:
        # This includes the output of the unit's ExecStartPre, and leaves out systemd's own messages.
        script = f"journalctl --no-pager -o cat -n {_MAX_LINES_READ} _SYSTEMD_UNIT={component}.service"
    else:
        # Read the oldest log, whose container has exited. The newest container may not have logged an error yet.
        oldest_log = f"$(ls -tr /var/log/pods/kube-system_*/{component}/*.log | head -n 1)"
        script = f"tail -n {_MAX_LINES_READ} {oldest_log} | cut -d ' ' -f 4-"
    return _quote_log(component, engine.execute(nodes[0], script, timeout=20))


def _likeliest_cause(restarts: dict[str, int]) -> str:
    crash_looping = [component for component, count in restarts.items() if _is_crash_looping(component, count)]
    restarted = [component for component, count in restarts.items() if count]
    # If no component has exited, the kubelet's log shows which component could not be started.
    return (crash_looping or restarted or ["kubelet"])[0]


def _quote_log(source: str, log: str) -> str:
    lines = [line[:400] for line in log.splitlines() if line.strip()]
    quoted = lines[-_MAX_LINES_QUOTED:]
    # Also quote earlier error lines, because a stack trace or a usage text can follow the actual error.
    earlier_errors = [line for line in lines[:-_MAX_LINES_QUOTED] if _ERROR_LINE.match(line)]
    if earlier_errors:
        quoted = [*earlier_errors[-2:], "...", *quoted]
    return "\n  ".join([f"{source} last logged:", *quoted])


def _save_logs(cluster_name: str, logs: dict[str, str]) -> Path:
    folder = logs_root() / cluster_name
    folder.mkdir(parents=True)
    for name, text in logs.items():
        (folder / Path(name).name).write_text(text)
    oldest_first = sorted(logs_root().iterdir(), key=lambda path: path.stat().st_mtime)
    for old_folder in oldest_first[:-_MAX_SAVED_BOOTS]:
        shutil.rmtree(old_folder, ignore_errors=True)
    return folder
