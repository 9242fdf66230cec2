"""Tests whether suspected misconfigurations, NetworkPolicies and platforms' networks really make webhook calls fail."""

from hookrace.core import events
from hookrace.driver.connection import Connection
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.install.plan import Misconfiguration
from hookrace.install.probes import Probe
from hookrace.lab.probing.blocked_ports import BlockedPorts, blocking
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.webhook_status import WebhookStatus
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
        self.blocked_ports = BlockedPorts(connection, recorder, install, prober, status)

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
                with blocking(self._connection, self._recorder, misconfiguration.blocked_service):
                    self._record_failure(misconfiguration)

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


def misconfigurations_that_fail_on_kind(install: Install) -> list[Misconfiguration]:
    """Return the misconfigurations that make calls fail on a plain cluster, without a network plugin."""
    return [
        misconfiguration
        for misconfiguration in install.plan.misconfigurations
        if not misconfiguration.is_known_only_from_manifests and not misconfiguration.blocked_service
    ]
