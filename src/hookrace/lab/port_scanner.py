"""Looks at real servers: the ports that they listen on, and what they ask the API server for."""

import time
from functools import partial

from hookrace.cluster.api import Refused
from hookrace.core import events
from hookrace.core.call_errors import CallError, classify
from hookrace.core.errors import MachineError
from hookrace.core.kube import Object, has_condition, name_of, namespace_of
from hookrace.driver.state import LabState
from hookrace.install.installable import Installable
from hookrace.install.plan import Server
from hookrace.lab.processes import listeners_in, sockets_of, tasks_of
from hookrace.lab.servers import Servers
from hookrace.manifests.pod_templates import is_workload, pod_of

_LOOK_SECONDS = 5


class Watching:
    def __init__(self, state: LabState, install: Installable, servers: Servers) -> None:
        self._state, self._install, self._servers = state, install, servers
        self._last_look = 0.0
        self._ready: set[str] = set()
        self._ports: dict[str, tuple[list[int], list[int]]] = {}  # by pod

    def begin(self) -> None:
        """Have the timeline show what the real programs ask the API server for."""
        real = self._install.plan.real_images
        for obj in (each.obj for each in self._install.documents if is_workload(each.obj)):
            pod = pod_of(obj)
            if any(each.get("image") in real for each in pod["containers"]):
                name = pod.get("serviceAccountName") or pod.get("serviceAccount") or "default"
                self._state.recorder.real_accounts.add(f"system:serviceaccount:{namespace_of(obj)}:{name}")

    def look_at_ports(self, *, if_due: bool = False) -> None:
        """They go on the timeline when they change."""
        if if_due and time.monotonic() - self._last_look < _LOOK_SECONDS:
            return
        self._last_look = time.monotonic()
        for server, pod in self._servers.pods:
            if server.real and (tasks := tasks_of(pod)):
                ports = listeners_in(self._on_its_node(pod, sockets_of(tasks)))
                if ports != self._ports.get(name_of(pod)):
                    self._ports[name_of(pod)] = ports
                    self._record_ports(server, pod, *ports)

    def look_at_those_newly_ready(self) -> None:
        for server, pod in self._servers.pods:
            if server.real and has_condition(pod, "Ready") and name_of(pod) not in self._ready:
                self._ready.add(name_of(pod))
                self._state.in_background(partial(self._see_if_it_listens, server, pod))

    def _see_if_it_listens(self, server: Server, pod: Object) -> None:
        said = self._on_its_node(pod, sockets_of(tasks_of(pod)))
        if said and (closed := set(server.ports.values()) - set(listeners_in(said)[0])):
            text = f"{name_of(pod)} is Ready, and does not listen on {min(closed)} yet"
            self._state.record(events.ReadyAndClosed(lane="webhook", text=text, bad=True, **events.about(pod)))

    def _record_ports(self, server: Server, pod: Object, ports: list[int], on_loopback: list[int]) -> None:
        misses_one = not set(server.ports.values()) <= set(ports)
        unexplained = set(ports) - server.other_ports - set(server.ports.values()) if misses_one else set()
        said = ", ".join([*map(str, ports), *(f"127.0.0.1:{each}" for each in on_loopback)]) or "no port"
        self._state.record(
            events.PortsSeen(
                lane="webhook",
                text=f"{name_of(pod)} listens on {said}",
                ports=ports,
                on_loopback=on_loopback,
                with_tls=[each for each in sorted(unexplained) if self._speaks_tls(pod, each)],
                **events.about(pod),
            )
        )

    def _speaks_tls(self, pod: Object, port: int) -> bool:
        path = f"/api/v1/namespaces/{namespace_of(pod)}/pods/https:{name_of(pod)}:{port}/proxy/"
        try:
            self._state.uncounted_api.request("GET", path, timeout=3, retry=False)
        except Refused as refusal:
            is_plain_http = classify(refusal.message) is CallError.NOT_TLS
            return not (refusal.by_webhook or "trying to reach" in refusal.message or is_plain_http)
        except MachineError:  # no answer in time
            return False
        return True

    def _on_its_node(self, pod: Object, script: str) -> str:
        return self._state.cluster.engine.execute(pod["spec"]["nodeName"], script)
