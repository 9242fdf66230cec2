"""Records the ports on which real webhook servers (servers that run their own images) listen."""

from functools import partial

from hookrace.cluster.api import RequestRefused
from hookrace.core import clock, events
from hookrace.core.error_classifier import CallError, WriteError
from hookrace.core.errors import MachineError
from hookrace.core.kube import Object, has_condition, name_of, namespace_of
from hookrace.driver.background import BackgroundTasks
from hookrace.driver.connection import Connection
from hookrace.driver.pods import node_of
from hookrace.install.plan import Server
from hookrace.lab.servers.node_scripts import OpenPorts, list_sockets_script, parse_open_ports, running_container_ids
from hookrace.lab.servers.server_set import ServerSet
from hookrace.recording.recorder import Recorder

_SCAN_INTERVAL_SECONDS = 5


class PortScanner:
    """Reads each real server's sockets on its node. A stand-in's ports are known, so stand-ins are not scanned."""

    def __init__(
        self, connection: Connection, recorder: Recorder, background: BackgroundTasks, servers: ServerSet
    ) -> None:
        self._connection = connection
        self._recorder = recorder
        self._background = background
        self._servers = servers
        self._next_scan_at = float("-inf")
        self._ready_pods: set[str] = set()
        self._ports_by_pod: dict[str, OpenPorts] = {}

    def scan(self) -> None:
        """Record the open ports of each pod whose ports have changed since the last scan."""
        self._next_scan_at = clock.monotonic() + _SCAN_INTERVAL_SECONDS
        for server, pod in self._servers.pods:
            if not server.runs_real_image or not running_container_ids(pod):
                continue
            ports = parse_open_ports(self._list_sockets(pod))
            if ports != self._ports_by_pod.get(name_of(pod)):
                self._ports_by_pod[name_of(pod)] = ports
                self._record_ports(server, pod, ports)

    def scan_if_due(self) -> None:
        if clock.monotonic() >= self._next_scan_at:
            self.scan()

    def check_newly_ready_pods(self) -> None:
        """Record each pod that has turned Ready before it listens on its webhook's port. This does not block."""
        for server, pod in self._servers.pods:
            if server.runs_real_image and has_condition(pod, "Ready") and name_of(pod) not in self._ready_pods:
                self._ready_pods.add(name_of(pod))
                self._background.start(partial(self._record_if_closed, server, pod))

    def _record_if_closed(self, server: Server, pod: Object) -> None:
        output = self._list_sockets(pod)
        closed = set(server.port_by_webhook.values()) - set(parse_open_ports(output).reachable)
        if output and closed:
            text = f"{name_of(pod)} is Ready, but does not listen on port {min(closed)} yet"
            self._recorder.add(events.ReadyWithClosedPort(lane="webhook", text=text, bad=True, **events.about(pod)))

    def _record_ports(self, server: Server, pod: Object, ports: OpenPorts) -> None:
        called, reachable = set(server.port_by_webhook.values()), set(ports.reachable)
        # If the port that the API server calls is closed, the webhook may be listening on another port. The candidates
        # are the open ports that the manifests do not use for anything else.
        candidates = reachable - called - server.other_ports if called - reachable else set()
        names = [*map(str, ports.reachable), *(f"127.0.0.1:{port}" for port in ports.loopback_only)]
        self._recorder.add(
            events.PortsSeen(
                lane="webhook",
                text=f"{name_of(pod)} listens on {', '.join(names) or 'no port'}",
                ports=ports.reachable,
                on_loopback=ports.loopback_only,
                with_tls=[port for port in sorted(candidates) if self._speaks_tls(pod, port)],
                **events.about(pod),
            )
        )

    def _speaks_tls(self, pod: Object, port: int) -> bool:
        """Return True if an HTTPS request through the API server's pod proxy gets any HTTP response."""
        path = f"/api/v1/namespaces/{namespace_of(pod)}/pods/https:{name_of(pod)}:{port}/proxy/"
        try:
            self._connection.diagnostic_api.request("GET", path, timeout=3, retry=False)
        except RequestRefused as refusal:
            is_plain_http = refusal.classified.call_error is CallError.NOT_TLS
            is_unreachable = WriteError.POD_PROXY_FAILED in refusal.classified.write_errors
            return not (refusal.is_caused_by_webhook or is_unreachable or is_plain_http)
        except MachineError:  # no answer in time
            return False
        return True

    def _list_sockets(self, pod: Object) -> str:
        return self._connection.cluster.engine.execute(node_of(pod), list_sockets_script(running_container_ids(pod)))
