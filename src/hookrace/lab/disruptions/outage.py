"""Stops an install's webhook servers, and starts them again."""

from collections.abc import Sequence

from hookrace.cluster.cluster import Cluster
from hookrace.core import phases
from hookrace.core.kube import dig
from hookrace.driver.pods import container_statuses, node_of
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.model import Install
from hookrace.install.plan import Server
from hookrace.lab.deploying.runtime_registration import is_registered
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.lab.servers.node_scripts import container_id, signal_script
from hookrace.lab.servers.pod_replacement import PodReplacement
from hookrace.lab.servers.server_set import ServerSet, shutdown_seconds
from hookrace.recording.recorder import Recorder

_EXIT_SECONDS = 10
# No node has this label. Adding it to a DaemonSet's nodeSelector stops all of the DaemonSet's pods.
_NO_SUCH_NODE = "hookrace.dev/no-such-node"


class Outage:
    """Stops and starts webhook servers. The `release` arguments select one release, or all releases if empty."""

    def __init__(
        self,
        cluster: Cluster,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        install: Install,
        servers: ServerSet,
        replacement: PodReplacement,
        prober: Prober,
        status: WebhookStatus,
    ) -> None:
        self._cluster = cluster
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._install = install
        self._servers = servers
        self._replacement = replacement
        self._prober = prober
        self._status = status

    def begin(self, release: str, timeout: float | None) -> None:
        """Stop the servers, and return only once none of them can answer."""
        servers = self._servers.expected_to_work_in(release)
        self.open_phase(release)
        self.set_running(servers, timeout, on=False)
        self.wait_until_none_answers(servers, timeout)

    def end(self, release: str, timeout: float | None) -> None:
        """Start the servers, without waiting for them."""
        self.set_running(self._servers.expected_to_work_in(release), timeout, on=True)

    def open_phase(self, release: str) -> None:
        text = f"the webhook servers of {release} are stopped" if release else "the webhook servers are stopped"
        self._recorder.open_phase(phases.STOP, text, release=release)

    def set_running(self, servers: Sequence[Server], timeout: float | None, *, on: bool) -> None:
        for server in servers:
            self._set_running(server, timeout, on=on)

    def wait_until_none_answers(self, servers: Sequence[Server], timeout: float | None) -> None:
        """Wait until servers whose workloads were scaled to zero or deleted have stopped."""
        scaled_down = [server for server in servers if not server.replaces_external_server]
        self._waiter.wait(
            lambda: not any(map(self._servers.has_active_pod, scaled_down)),
            timeout,
            what="the webhook pods to start terminating",
            reason="stop",
        )
        # The Pod object does not show reliably whether the server still runs. With no grace period, the object is
        # deleted before the process exits, and the server's own webhook can block the deletion forever. So use test
        # requests instead, provided that at least one is known to reach a webhook.
        if not self._status.confirmed_probes:
            for server in scaled_down:
                self._replacement.wait_until_stopped(server, "stop", timeout)
        elif sum(server.replicas for server in servers) > 1:  # One failed call does not prove that all have stopped.
            self._wait_for_containers_to_exit(scaled_down)
        self.wait_until_calls_fail(servers, timeout)

    def wait_until_calls_fail(self, servers: Sequence[Server], timeout: float | None) -> None:
        """Wait until no test request that is known to reach one of the servers gets an answer."""
        if self._status.confirmed_probes:
            self._waiter.wait(
                lambda: self._prober.none_answers(self._registered_webhooks_of(servers)),
                timeout,
                what="the webhooks to stop answering",
                reason="stop",
                poll=0.25,
            )

    def _set_running(self, server: Server, timeout: float | None, *, on: bool) -> None:
        if server.replaces_external_server:
            # This pod represents a server outside the cluster, whose restart no webhook could block. So the pod is not
            # deleted. Instead, it drops every connection between SIGHUP and SIGCONT.
            self._signal(server, "SIGCONT" if on else "SIGHUP")
        elif server.kind == "DaemonSet":
            pod_spec = {"nodeSelector": {_NO_SUCH_NODE: None if on else "true"}}
            self._writer.patch(server.workload, {"spec": {"template": {"spec": pod_spec}}}, timeout=timeout)
        else:
            self._writer.scale(server.workload, server.replicas if on else 0, timeout)

    def _signal(self, server: Server, signal: str) -> None:
        for pod in self._servers.active_pods_of(server):
            for status in container_statuses(pod):
                self._cluster.engine.execute(node_of(pod), signal_script(container_id(status), signal))

    def _wait_for_containers_to_exit(self, servers: Sequence[Server]) -> None:
        def have_exited() -> bool:
            pods = [pod for server in servers for pod in self._servers.pods_of(server)]
            return not any(dig(status, "state", "running") for pod in pods for status in container_statuses(pod))

        self._waiter.holds_within(max(map(shutdown_seconds, servers), default=0) + _EXIT_SECONDS, have_exited)

    def _registered_webhooks_of(self, servers: Sequence[Server]) -> set[str]:
        served = {key for server in servers for key in server.webhook_keys}
        webhooks = [webhook for webhook in self._install.webhooks if webhook.key in served]
        return {webhook.key for webhook in webhooks if is_registered(self._recorder, webhook)}
