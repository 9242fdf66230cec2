"""Shell scripts that inspect and signal a pod's processes on its node, and the parsing of their output."""

import re
import shlex
from collections.abc import Collection, Iterable
from typing import NamedTuple

from hookrace.core.kube import Object, dig
from hookrace.driver.pods import container_statuses

CONTAINER_NAME = 'labels."io.kubernetes.container.name"'  # the left side of a containerd filter
_FREEZE_ATTEMPTS = 50
# A line of /proc/net/tcp in the state LISTEN (0A). The groups are its address, its port and its inode.
_LISTENING_SOCKET = re.compile(r"^ *\d+: (\w+):(\w{4}) \S+ 0A(?: +\S+){5} +(\d+)", re.M)
# 127.0.0.0/8, the same mapped into IPv6, and ::1, in the kernel's byte order.
_LOOPBACK_ADDRESS = re.compile(r"(0{16}FFFF0000)?\w{6}7F|0{24}01000000")


class OpenPorts(NamedTuple):
    reachable: list[int]
    loopback_only: list[int]


def container_id(status: Object) -> str:
    """Return the id by which containerd knows the container with this status."""
    return str(status["containerID"].rpartition("/")[2])


def running_container_ids(pod: Object, names: Collection[str] | None = None) -> list[str]:
    """Return the ids of the pod's running containers, or of those among them that have one of the names."""
    return [
        container_id(status)
        for status in container_statuses(pod)
        if dig(status, "state", "running") and (names is None or status["name"] in names)
    ]


def signal_script(container: str, signal: str) -> str:
    """Return a script that sends a signal to the container's first process."""
    return f"ctr -n k8s.io task kill -s {signal} {shlex.quote(container)}"


def signal_matching_script(filters: Iterable[str], signal: str) -> str:
    """Return a script that sends a signal to each running container that matches any of these containerd filters."""
    listing = f"ctr -n k8s.io containers ls -q {shlex.join(filters)}"
    return f"for id in $({listing}); do ctr -n k8s.io task kill -s {signal} $id 2>/dev/null || true; done"


def kill_script(containers: Iterable[str]) -> str:
    """Return a script that kills every process of the containers."""
    return f"kill -KILL {_pids(containers)} 2>/dev/null || true"


def freeze_script(container: str) -> str:
    """Return a script that stops every process of a container, and prints `frozen` once each thread has stopped.

    `ctr task kill --all` would not do: since runc 1.2 it signals only PID 1, which may be tini or a shell.
    The script lists the processes again after each signal, in case one has forked meanwhile.
    """
    pids = _pids([container])
    return (
        f"for attempt in $(seq {_FREEZE_ATTEMPTS}); do\n"
        f"  kill -STOP {pids} 2>/dev/null || true\n"
        f"  states=$(for pid in {pids}; do grep -hs ^State: /proc/$pid/task/*/status || true; done)\n"
        '  [ -n "$states" ] || break\n'
        "  echo \"$states\" | grep -qv '^State:.[TtZX]' || { echo frozen; break; }\n"
        "  sleep 0.1\n"
        "done"
    )


def thaw_script(container: str) -> str:
    """Return a script that resumes a frozen container. It passes even if a liveness probe has ended the container."""
    return f"kill -CONT {_pids([container])} 2>/dev/null || true"


def list_sockets_script(containers: Iterable[str]) -> str:
    """Return a script that prints the containers' file descriptors and their network's TCP sockets."""
    return f"for pid in {_pids(containers)}; do ls -l /proc/$pid/fd; cat /proc/$pid/net/tcp*; done 2>/dev/null || true"


def parse_open_ports(output: str) -> OpenPorts:
    """Return the ports on which the containers listen, given the output of `list_sockets_script`."""
    # A pod with hostNetwork also sees the sockets of other programs, so keep only the containers' own inodes.
    own_inodes = set(re.findall(r"socket:\[(\d+)\]", output))
    reachable, on_loopback = set[int](), set[int]()
    for address, port, inode in _LISTENING_SOCKET.findall(output):
        if inode in own_inodes:
            ports = on_loopback if _LOOPBACK_ADDRESS.fullmatch(address) else reachable
            ports.add(int(port, 16))
    return OpenPorts(sorted(reachable), sorted(on_loopback - reachable))


def await_exit_script(containers: Iterable[str], ports: Iterable[int]) -> str:
    """Return a script that prints two times: when the ports closed, and when the first process exited."""
    any_port = "|".join(f"{port:04X}" for port in set(ports))
    return (
        f"set -- {_pids(containers)} none\n"
        f"while grep -qsE ':({any_port}) [^ ]+ 0A' /proc/$1/net/tcp*; do sleep 0.1; done; date +%s.%N\n"
        "while [ -e /proc/$1/net/tcp ]; do sleep 0.1; done; date +%s.%N"
    )


def _pids(containers: Iterable[str]) -> str:
    """Return shell command substitutions that expand to the PIDs of the containers' processes."""
    return " ".join(
        f"$(ctr -n k8s.io task ps {shlex.quote(container)} 2>/dev/null | grep -o '^[0-9][0-9]*' || true)"
        for container in containers
    )
