"""Scripts that read a pod's sockets and processes on its node, and what their output means."""

import re
import shlex
from collections.abc import Iterable

from hookrace.core.kube import Object, dig
from hookrace.install.plan import Server

_PROCESSES = "ctr -n k8s.io task ps {} 2>/dev/null | grep -o '^[0-9][0-9]*' || true"
_FREEZE_ATTEMPTS = 50
# A line of /proc/net/tcp in the state LISTEN: its address, its port and its inode.
_LISTENER = re.compile(r"^ *\d+: (\w+):(\w{4}) \S+ 0A(?: +\S+){5} +(\d+)", re.M)
_LOOPBACK = re.compile(r"(0{16}FFFF0000)?\w{6}7F|0{24}01000000")


def listeners_in(said: str) -> tuple[list[int], list[int]]:
    """The ports that others can reach, and those on loopback alone. On the node's network, not all are the pod's."""
    own = set(re.findall(r"socket:\[(\d+)\]", said))
    found = [(address, int(port, 16)) for address, port, inode in _LISTENER.findall(said) if inode in own]
    ports = {port for address, port in found if not _LOOPBACK.fullmatch(address)}
    return sorted(ports), sorted({port for _, port in found} - ports)


def task_of(status: Object) -> str:
    """What containerd calls the container that has this status."""
    return str(status["containerID"].rpartition("/")[2])


def tasks_of(pod: Object, containers: Iterable[str] | None = None) -> list[str]:
    return [
        task_of(each)
        for each in dig(pod, "status", "containerStatuses", default=[])
        if dig(each, "state", "running") and (containers is None or each["name"] in containers)
    ]


def _pids(tasks: list[str]) -> str:
    return " ".join(f"$({_PROCESSES.format(shlex.quote(each))})" for each in tasks)


def freezing(task: str) -> str:
    """It prints `frozen` once every thread of the container is seen to have stopped.

    `ctr task kill --all` would not do: since runc 1.2 that signals only PID 1, which may be tini or a shell.
    The processes are listed again after each signal, in case one has forked meanwhile.
    """
    return (
        f"for attempt in $(seq {_FREEZE_ATTEMPTS}); do\n"
        f"  kill -STOP {_pids([task])} 2>/dev/null || true\n"
        f"  states=$(for pid in {_pids([task])}; do grep -hs ^State: /proc/$pid/task/*/status || true; done)\n"
        '  [ -n "$states" ] || break\n'
        "  echo \"$states\" | grep -qv '^State:.[TtZX]' || { echo frozen; break; }\n"
        "  sleep 0.1\n"
        "done"
    )


def thawing(task: str) -> str:
    """Its liveness probe may have ended the container meanwhile."""
    return f"kill -CONT {_pids([task])} 2>/dev/null || true"


def sockets_of(tasks: list[str]) -> str:
    return f"for pid in {_pids(tasks)}; do ls -l /proc/$pid/fd; cat /proc/$pid/net/tcp*; done 2>/dev/null || true"


def until_it_exits(tasks: list[str], server: Server) -> str:
    """It prints when the webhook's port closed, and when the program had gone."""
    ports = "|".join(f"{each:04X}" for each in set(server.ports.values()))
    return (
        f"set -- {_pids(tasks)} none\n"
        f"while grep -qsE ':({ports}) [^ ]+ 0A' /proc/$1/net/tcp*; do sleep 0.1; done; date +%s.%N\n"
        "while [ -e /proc/$1/net/tcp ]; do sleep 0.1; done; date +%s.%N"
    )
