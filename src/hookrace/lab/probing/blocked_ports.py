"""Blocks the API server's connections to webhook servers, as a firewall, a network plugin or a sidecar would."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from hookrace.core import events
from hookrace.core.kube import Object, dig, reference
from hookrace.driver.connection import Connection
from hookrace.install.model import Install
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.manifests.manifest import Manifest, ServiceRef
from hookrace.recording.recorder import Recorder

# From Google's "Automatically created firewall rules", for the rule gke-[cluster-name]-[cluster-hash]-master.
GKE_PORTS = (443, 10250)


class Reach(NamedTuple):
    """What a platform's control plane can reach."""

    platform: str  # the value of --platform
    # Takes the server's workload as the user wrote it, the pod's port, and the whole input.
    reaches: Callable[[Object, int, Manifest], bool]
    # True if something else answers at a port that is out of reach, and ends the connection. False if packets are lost.
    resets_connections: bool = False


GKE_FIREWALL = Reach("gke", lambda workload, port, manifest: port in GKE_PORTS)


class BlockedByFirewall(events.EventWithError, kind="firewalled"):
    """A call failed while hookrace blocked a pod's port, which a platform's control plane cannot reach.

    `error` is empty in the results of older hookrace versions that made no such call.
    """

    key: str  # the webhook's key, which identifies it within the install
    port: int  # the blocked port of the pod
    platform: str = "gke"  # the value of --platform


class BlockedPorts:
    """Calls each webhook whose port is out of a platform's reach, while that port is blocked."""

    def __init__(
        self, connection: Connection, recorder: Recorder, install: Install, prober: Prober, status: WebhookStatus
    ) -> None:
        self._connection = connection
        self._recorder = recorder
        self._install = install
        self._prober = prober
        self._status = status

    def try_calls(self, reach: Reach) -> None:
        """Record each call that fails, and each webhook for which no call could be made to fail."""
        install = self._install
        workloads = {document.ref: document.obj for document in install.documents}
        pod_ports = {
            key: port
            for server in install.servers
            for key, port in server.port_by_webhook.items()
            if not server.replaces_external_server and not reach.reaches(workloads[server.ref], port, install.manifest)
        }
        keys_by_service: dict[ServiceRef, list[str]] = {}
        for webhook in install.webhooks:
            if webhook.service and webhook.key in pod_ports and webhook.key not in self._status.broken_keys:
                keys_by_service.setdefault(webhook.service, []).append(webhook.key)
        # Block one Service port at a time, so that one webhook's failure does not hide the failure of another.
        for service, keys in keys_by_service.items():
            error = self._call_while_blocked(service, keys, resets=reach.resets_connections)
            if install.webhooks_named_in(error).isdisjoint(keys):
                self._record_not_tried(service, reach.platform)
                continue
            for key in keys:
                self._record_out_of_reach(key, pod_ports[key], reach.platform, error)

    def _call_while_blocked(self, service: ServiceRef, keys: Sequence[str], *, resets: bool) -> str:
        confirmed = [key for key in keys if key in self._status.confirmed_probes]
        if not confirmed:
            return ""
        live_service = service._replace(namespace=self._install.renaming.rename_namespace(service.namespace))
        with blocking(self._connection, self._recorder, live_service, resets=resets):
            return self._prober.call_error_of_webhook(confirmed[0])

    def _record_out_of_reach(self, key: str, port: int, platform: str, error: str) -> None:
        text = f"webhook {self._install.webhook(key).name} is called on port {port}, which {platform} blocks"
        self._recorder.add(
            BlockedByFirewall(lane="webhook", text=text, bad=True, key=key, port=port, platform=platform, error=error)
        )

    def _record_not_tried(self, service: ServiceRef, platform: str) -> None:
        what = f"calls to Service {service.namespace}/{service.name} on {platform}"
        why = "its port looks out of reach there, but no test request went through that port"
        self._recorder.add(events.NotTried(text=f"hookrace did not test {what}: {why}.", what=what, why=why))


@contextmanager
def blocking(
    connection: Connection, recorder: Recorder, service: ServiceRef, *, resets: bool = False
) -> Iterator[None]:
    """Drop the API server's packets to a Service or, with `resets`, answer them with a TCP reset.

    The kubelet's probes do not use the Service, so they still pass.
    """
    live = connection.api.find(reference("v1", "Service", service.name, service.namespace))
    address = dig(live, "spec", "clusterIP")
    if address in (None, "None"):
        yield
        return
    match = f"-p tcp -m conntrack --ctorigdst {address} --ctorigdstport {service.port}"
    # A packet that is dropped in OUTPUT fails its sender at once, and REJECT exists only in the filter table.
    table, rule = (
        ("filter", f"OUTPUT {match} --ctdir ORIGINAL -j REJECT --reject-with tcp-reset")
        if resets
        else ("mangle", f"POSTROUTING {match} -j DROP")
    )
    cluster = connection.cluster
    cluster.engine.execute(cluster.control_plane, f"iptables -w -t {table} -I {rule}")
    effect = "answered with a reset" if resets else "dropped"
    recorder.add(events.Action(text=f"packets from the API server to Service/{service.name} are {effect}"))
    try:
        yield
    finally:
        cluster.engine.execute(cluster.control_plane, f"iptables -w -t {table} -D {rule}")
