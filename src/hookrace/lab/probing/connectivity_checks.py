"""Tests whether suspected misconfigurations, NetworkPolicies and GKE's firewall really make webhook calls fail."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hookrace.core import events
from hookrace.core.kube import dig, reference
from hookrace.driver.connection import Connection
from hookrace.driver.waiter import Waiter
from hookrace.install.firewall import GKE_PORTS
from hookrace.install.model import Install
from hookrace.install.plan import Misconfiguration
from hookrace.install.probes import Probe
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.manifests.manifest import ServiceRef
from hookrace.recording.recorder import Recorder

# How long kube-proxy gets to program new endpoints, so that its delay is not mistaken for a misconfiguration.
_ROUTING_SECONDS = 4
_SLOW_ROUTING_SECONDS = 20
_REAL_SERVER_SECONDS = 90  # a real server may open its port only once it holds a lease
_CALLS_TO_REACH_EVERY_POD = 80  # enough to reach one faulty pod among ten
_MAX_PROBES_PER_MISCONFIGURATION = 3


class ConnectivityChecks:
    """Reading the manifests only suggests that calls will fail. These checks make the calls and record the failures."""

    def __init__(
        self,
        connection: Connection,
        recorder: Recorder,
        waiter: Waiter,
        install: Install,
        prober: Prober,
        status: WebhookStatus,
    ) -> None:
        self._connection = connection
        self._recorder = recorder
        self._waiter = waiter
        self._install = install
        self._prober = prober
        self._status = status

    def try_misconfigurations(self) -> None:
        """Test each misconfiguration that this cluster can reproduce, and mark the failing webhooks as broken."""
        broken_before = set(self._status.broken_keys)
        for misconfiguration in misconfigurations_that_fail_on_kind(self._install):
            if not broken_before.issuperset(misconfiguration.webhook_keys) and self._record_failure(misconfiguration):
                self._status.mark_broken(misconfiguration.webhook_keys)

    def enforce_network_policies(self) -> None:
        """Drop the packets that the input's NetworkPolicies would drop, and record the calls that then fail."""
        for misconfiguration in self._install.plan.misconfigurations:
            if misconfiguration.blocked_service and not self._status.broken_keys.issuperset(
                misconfiguration.webhook_keys
            ):
                with self._dropping_packets(misconfiguration.blocked_service):
                    self._record_failure(misconfiguration)

    def try_gke_firewall(self, *, drop_packets: bool) -> None:
        """Record the webhooks that a private GKE cluster's firewall blocks.

        With `drop_packets`, packets are really dropped. Otherwise only the port numbers are compared.
        """
        install_servers = [server for server in self._install.servers if not server.replaces_external_server]
        pod_ports = {key: port for server in install_servers for key, port in server.port_by_webhook.items()}
        keys_by_service: dict[ServiceRef | None, list[str]] = {}
        for webhook in self._install.webhooks:
            if webhook.key in pod_ports and webhook.key not in self._status.broken_keys:
                keys_by_service.setdefault(webhook.service, []).append(webhook.key)
        # Block one Service port at a time, so that one webhook's failure does not hide the failure of another.
        for service, keys in keys_by_service.items():
            if drop_packets:
                error = self._call_through_gke_firewall(service, keys)
                is_blocked = not self._install.webhooks_named_in(error).isdisjoint(keys)
            else:
                error, is_blocked = "", pod_ports[keys[0]] not in GKE_PORTS
            if is_blocked:
                for key in keys:
                    self._record_firewalled(key, pod_ports[key], error, was_tried=drop_packets)

    def _call_through_gke_firewall(self, service: ServiceRef | None, keys: Sequence[str]) -> str:
        confirmed = [key for key in keys if key in self._status.confirmed_probes]
        if not service or not confirmed:
            return ""
        live_service = service._replace(namespace=self._install.renaming.rename_namespace(service.namespace))
        with self._dropping_packets(live_service, open_ports=GKE_PORTS):
            return self._prober.call_error_of_webhook(confirmed[0])

    def _record_firewalled(self, key: str, port: int, error: str, *, was_tried: bool) -> None:
        text = (
            f"webhook {self._install.webhook(key).name} is called on port {port}, "
            "which a private GKE cluster's firewall blocks"
        )
        self._recorder.add(
            events.BlockedByFirewall(lane="webhook", text=text, bad=was_tried, key=key, port=port, error=error)
        )

    def _record_failure(self, misconfiguration: Misconfiguration) -> bool:
        """Record the first persistently failing call to the misconfigured webhooks. Return True if a call failed."""
        for key, probe in self._calls_through(misconfiguration):
            if misconfiguration.fails_only_some_calls:
                error = self._intermittent_error(probe, key)
            else:
                error = self._persistent_error(probe, key, self._seconds_to_recover(key, misconfiguration))
            if error:
                self._recorder.add(
                    events.WebhookCallFailed(
                        lane="webhook",
                        text=f"{misconfiguration.description} {probe.label}: {error}",
                        bad=True,
                        key=key,
                        error=error,
                        probe=probe.label,
                        misconfiguration=misconfiguration.id,
                    )
                )
                return True
        return False

    def _calls_through(self, misconfiguration: Misconfiguration) -> list[tuple[str, Probe]]:
        """Return a few (webhook key, probe) pairs. CREATE probes come first, because they need no existing object."""
        probes = sorted(
            self._install.probe_plan.probes, key=lambda probe: (not probe.is_creation, len(probe.target_webhook_keys))
        )
        calls = [
            (key, probe)
            for probe in probes
            for key in misconfiguration.webhook_keys
            if key in probe.target_webhook_keys
        ]
        return calls[:_MAX_PROBES_PER_MISCONFIGURATION]

    def _seconds_to_recover(self, key: str, misconfiguration: Misconfiguration) -> float:
        servers = [server for server in self._install.servers if key in server.webhook_keys]
        # With no readiness probe, a server is Ready before it listens.
        startup_seconds = sum(
            server.startup_delay + _ROUTING_SECONDS for server in servers if not server.has_readiness_probe
        )
        is_certain = misconfiguration.fails_with_any_server or misconfiguration.blocked_service
        if any(server.runs_real_image for server in servers) and not is_certain:
            return startup_seconds + _REAL_SERVER_SECONDS
        return startup_seconds + _ROUTING_SECONDS

    def _persistent_error(self, probe: Probe, key: str, seconds: float) -> str:
        """Return the last error if every call fails for `seconds`. Return an empty string once a call succeeds."""
        error = ""

        def passes() -> bool:
            nonlocal error
            error = self._prober.call_error(probe, key)
            return not error

        self._waiter.holds_within(seconds, passes, poll=0.5)
        return error

    def _intermittent_error(self, probe: Probe, key: str) -> str:
        """Wait for one call to pass, and then return the first error among many calls."""
        if error := self._persistent_error(probe, key, _SLOW_ROUTING_SECONDS):
            return error
        for _ in range(_CALLS_TO_REACH_EVERY_POD):
            if error := self._prober.call_error(probe, key):
                return error
        return ""

    @contextmanager
    def _dropping_packets(self, service: ServiceRef, open_ports: Sequence[int] = ()) -> Iterator[None]:
        """Drop the API server's packets to a Service, except packets for the pod ports in `open_ports`.

        This simulates a network plugin or a firewall. The kubelet's probes do not use the Service, so they still pass.
        """
        live = self._connection.api.find(reference("v1", "Service", service.name, service.namespace))
        address = dig(live, "spec", "clusterIP")
        if address in (None, "None"):
            yield
            return
        exceptions = "".join(f" -m conntrack ! --ctreplsrcport {port}" for port in open_ports)
        rule = f"POSTROUTING -p tcp -m conntrack --ctorigdst {address} --ctorigdstport {service.port}{exceptions}"
        cluster = self._connection.cluster
        cluster.engine.execute(cluster.control_plane, f"iptables -w -t mangle -I {rule} -j DROP")
        text = f"packets from the API server to Service/{service.name} are dropped"
        if open_ports:
            text += f", unless they are for a pod's port {' or '.join(map(str, open_ports))}"
        self._recorder.add(events.Action(text=text))
        try:
            yield
        finally:
            cluster.engine.execute(cluster.control_plane, f"iptables -w -t mangle -D {rule} -j DROP")


def misconfigurations_that_fail_on_kind(install: Install) -> list[Misconfiguration]:
    """Return the misconfigurations that make calls fail on a plain cluster, without a network plugin."""
    return [
        misconfiguration
        for misconfiguration in install.plan.misconfigurations
        if not misconfiguration.is_known_only_from_manifests and not misconfiguration.blocked_service
    ]
