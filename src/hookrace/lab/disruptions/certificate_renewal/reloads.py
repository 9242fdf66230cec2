"""Has a Secret's current certificate delivered to the pods, and watches on the wire whether each pod serves it."""

from collections.abc import Sequence
from dataclasses import dataclass

from hookrace.core import clock, events
from hookrace.core.kube import Object, dig, has_condition, name_of
from hookrace.driver.waiter import Waiter
from hookrace.lab.disruptions.certificate_renewal.serving_secrets import ServingSecret, WebhookPort
from hookrace.lab.servers.mount_refresh import MountRefresher, has_current_mounts
from hookrace.lab.servers.served_certificate import served_certificate
from hookrace.lab.servers.server_set import ServerSet
from hookrace.machine.engine import Engine
from hookrace.recording.recorder import Recorder

# controller-runtime reads its certificate every 10 s, in case it has missed a change to the file.
_RELOAD_SECONDS = 10
_MARGIN_SECONDS = 5
_POLL_SECONDS = 0.5


@dataclass
class Reload:
    """What one port of one pod has done with the Secret's current certificate."""

    secret: ServingSecret
    port: WebhookPort
    pod: Object
    serves: events.ServedCertificate = "none"
    delivered_at: float | None = None  # When the pod's mounts were first seen to hold the certificate.
    seconds_since_delivery: float = 0  # At the start of the last handshake.

    @property
    def is_complete(self) -> bool:
        return self.serves == "current" and self.delivered_at is not None

    @property
    def has_had_its_time(self) -> bool:
        """Return True if the server has had time to poll its certificate, and the kubelet to probe its liveness."""
        probe_periods = [
            dig(container, "livenessProbe", "periodSeconds", default=0)
            for container in self.pod["spec"]["containers"]
            if container["name"] in self.port.server.container_names
        ]
        seconds: float = max([_RELOAD_SECONDS, *probe_periods]) + _MARGIN_SECONDS
        return self.seconds_since_delivery >= seconds

    @property
    def is_down(self) -> bool:
        return self.serves == "none" or not has_condition(self.pod, "Ready")


class ReloadWatch:
    """Follows the servers' pods, also through a restart or a replacement."""

    def __init__(
        self, engine: Engine, recorder: Recorder, waiter: Waiter, servers: ServerSet, mounts: MountRefresher
    ) -> None:
        self._engine = engine
        self._recorder = recorder
        self._waiter = waiter
        self._servers = servers
        self._mounts = mounts

    def run(self, secrets: Sequence[ServingSecret], timeout: float) -> list[Reload]:
        """Return once each pod serves its Secret's certificate or has had its time to, or else after `timeout`."""
        known: dict[tuple[str, int], Reload] = {}
        reloads: list[Reload] = []
        earlier_liveness_failures = self._liveness_failures()

        def have_ended() -> bool:
            reloads.clear()
            for secret in secrets:
                for port in secret.ports:
                    for pod in self._servers.active_pods_of(port.server):
                        reload = known.setdefault((pod["metadata"]["uid"], port.number), Reload(secret, port, pod))
                        reload.pod = pod
                        reloads.append(reload)
                        if not reload.is_complete:
                            self._observe(reload)
            self._mounts.refresh([reload.pod for reload in reloads if reload.delivered_at is None])
            # A server may fail its livenessProbe on purpose, so that the kubelet restarts it with the new certificate.
            awaiting_restart = {uid for uid, _ in self._liveness_failures() - earlier_liveness_failures}
            # A workload's status lags behind its pods, so it may still look rolled out as a container restarts.
            are_up = self._servers.are_rolled_out() and not any(reload.is_down for reload in reloads)
            return are_up and all(
                reload.is_complete
                or (reload.has_had_its_time and reload.pod["metadata"]["uid"] not in awaiting_restart)
                for reload in reloads
            )

        self._waiter.holds_within(timeout, have_ended, poll=_POLL_SECONDS)
        return reloads

    def _observe(self, reload: Reload) -> None:
        live = self._recorder.latest_state(reload.secret.original)
        chain = reload.secret.chain_in(live)
        if reload.delivered_at is None and live and chain and has_current_mounts(self._engine, reload.pod, live):
            reload.delivered_at = clock.monotonic()
        if reload.delivered_at is not None:
            reload.seconds_since_delivery = clock.monotonic() - reload.delivered_at
        served = served_certificate(self._engine, reload.pod, reload.port.number, reload.port.host)
        if served is None:
            reload.serves = "none"
        elif chain[:1] == [served]:
            reload.serves = "current"
        else:
            reload.serves = "old" if served == reload.secret.old_chain[0] else "other"

    def _liveness_failures(self) -> set[tuple[str, str]]:
        """Return the pod's uid and the version of each Kubernetes Event about a failed livenessProbe."""
        return {
            (dig(event, "involvedObject", "uid", default=""), f"{name_of(event)}/{event.get('count')}")
            for event in self._recorder.objects_of_kind("Event")
            if event.get("reason") == "Unhealthy" and event.get("message", "").startswith("Liveness")
        }
