"""Waits for webhook servers to start: first for a pod to be admitted, and then for the rollout to finish."""

import json
from collections.abc import Sequence
from functools import partial

from hookrace.cluster.api import Api
from hookrace.core import clock, events
from hookrace.core.kube import dig, has_condition, reference
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.pods import is_running
from hookrace.driver.waiter import AbortReason, Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.lab.servers.lockouts import Lockouts
from hookrace.lab.servers.server_set import ServerSet
from hookrace.lab.servers.startup_failures import CrashLoops
from hookrace.recording.pod_events import missing_images
from hookrace.recording.recorder import Recorder

# A controller retries a refused pod after about 1, 2, 5, 10 and 20 s, so this timeout covers several retries.
_ADMISSION_SECONDS = 25
# A short timeout for a pod that, according to its manifest, can never become Ready.
_NEVER_READY_SECONDS = 10
_RETRY_TRIGGER_SECONDS = 2
_AUTOSCALER_SECONDS = 20
_ROUTING_SECONDS = 4  # for a server that is Ready to become reachable through its Service
_RESOURCES_NEEDED_TO_START = ("pods/binding", "pods/status", "serviceaccounts/token", "certificates", "issuers")


class ServerStartup:
    """Waits for servers to start.

    A wait with a timeout ends early if it cannot succeed. A wait without a timeout lasts until the scenario's deadline.
    """

    def __init__(
        self,
        api: Api,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        object_waits: ObjectWaits,
        servers: ServerSet,
        failures: CrashLoops,
        lockouts: Lockouts,
    ) -> None:
        self._api = api
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._object_waits = object_waits
        self._servers = servers
        self._failures = failures
        self._lockouts = lockouts

    def wait_until_up(self, timeout: float | None) -> None:
        """Wait until every working server is rolled out."""
        self.wait_until_admitted(self._servers.expected_to_work, timeout)
        for server in self._servers.expected_to_work:
            self.wait_until_ready(server, timeout)

    def wait_until_admitted(self, servers: Sequence[Server], timeout: float | None) -> None:
        """Wait until each of these servers has a pod."""
        if timeout:
            self._wait_for_dependent_servers(servers, timeout)
        a_real_server_runs = self._servers.has_running_real_server()
        for server in servers:
            has_pod = partial(self._servers.has_active_pod, server)
            what = f"a pod of {server.name} to be admitted"
            wait = partial(self._waiter.wait, what=what, reason="server-pod", about=server.workload)
            # A real server may still start to answer, and would then admit the pod.
            if a_real_server_runs:
                wait(partial(self._has_pod_after_retry, server), timeout, poll=_RETRY_TRIGGER_SECONDS)
            elif timeout is None:
                wait(has_pod, None)
            else:
                wait(has_pod, min(timeout, _ADMISSION_SECONDS), abort_if=self._lockouts.abort_check(server))

    def wait_until_ready(self, server: Server, timeout: float | None) -> None:
        """Wait until the server has its certificate and has finished its rollout."""
        if timeout is not None:
            if server.cannot_get_ready:
                timeout = min(timeout, server.startup_delay + _NEVER_READY_SECONDS)
            self._wait_until_a_pod_starts(server, timeout)
        abort_if = self._failures.abort_check(timeout)
        for credentials in server.certificate_supplies:
            if credentials.secret_name and credentials.source != "own":
                secret = reference("v1", "Secret", credentials.secret_name, server.namespace)
                self._object_waits.wait_for_certificate(secret, timeout, abort_if)
        self._waiter.holds_within(_AUTOSCALER_SECONDS, partial(self._servers.is_scaled_up, server))
        self._object_waits.wait_until_ready(server.workload, timeout, abort_if)

    def wait_for_endpoints(self) -> None:
        """Wait until the Services of each server that has finished a rollout have an endpoint."""
        rolled_out = {rollout.ref for rollout in self._recorder.events(events.RolloutComplete) if rollout.replicas}
        for server in self._servers.expected_to_work:
            if server.ref in rolled_out:
                for name in server.service_names:
                    self._object_waits.wait_for_endpoints(reference("v1", "Service", name, server.namespace))

    def _wait_for_dependent_servers(self, servers: Sequence[Server], timeout: float) -> None:
        """Allow time for servers whose pods are refused until another server is up. Such a delay is not a deadlock."""
        if len(servers) > 1:
            self._waiter.wait(
                lambda: any(map(self._servers.has_active_pod, servers)),
                min(timeout, _ADMISSION_SECONDS),
                what="a server's pod to be admitted",
                reason="server-pod",
                about=servers[0].workload,
            )
        if len(self._servers.expected_to_work) > 1:
            self._waiter.holds_within(timeout, partial(self._pod_creation_has_settled, servers), poll=0.2)

    def _pod_creation_has_settled(self, servers: Sequence[Server]) -> bool:
        if all(map(self._servers.has_active_pod, servers)):
            return True
        if self._servers.has_unready_pod():
            return False

        def a_new_pod_starts() -> bool:
            self._trigger_controller_retries()
            return self._servers.has_unready_pod()

        return not self._waiter.holds_within(_ROUTING_SECONDS, a_new_pod_starts, poll=_RETRY_TRIGGER_SECONDS / 2)

    def _has_pod_after_retry(self, server: Server) -> bool:
        self._trigger_controller_retries()
        return self._servers.has_active_pod(server)

    def _trigger_controller_retries(self) -> None:
        """Make the controllers of servers that have no pod retry immediately, without their backoff."""
        servers_without_pods = [
            server for server in self._servers.expected_to_work if not self._servers.has_active_pod(server)
        ]
        for namespace in {server.namespace for server in servers_without_pods}:
            self._writer.touch(self._api.items(reference("apps/v1", "ReplicaSet", namespace=namespace)))
        self._writer.touch(server.workload for server in servers_without_pods if server.kind != "Deployment")

    def _wait_until_a_pod_starts(self, server: Server, timeout: float) -> None:
        first_event_index, admission_deadline = (
            len(self._recorder.recorded_events),
            clock.monotonic() + _ADMISSION_SECONDS,
        )

        def has_started() -> bool:
            # A missing image also ends this wait, because the readiness wait that follows reports it.
            return any(is_running(pod) or missing_images(pod) for pod in self._servers.active_pods_of(server))

        def cannot_start() -> AbortReason | None:
            is_overdue = clock.monotonic() > admission_deadline and not self._a_webhook_may_yet_answer()
            if is_overdue and (resource := self._refused_prerequisite(server, first_event_index)):
                text = (
                    f"no pod of {server.name} has started, because a request for "
                    f"{resource} that the pod needs is refused"
                )
                return AbortReason(text, "server-pod", server.workload)
            return self._failures.find_abort_reason()

        what = f"a pod of {server.name} to start"
        self._waiter.wait(has_started, timeout, what=what, reason="ready", about=server.workload, abort_if=cannot_start)

    def _a_webhook_may_yet_answer(self) -> bool:
        is_starting = any(is_running(pod) and not has_condition(pod, "Ready") for _, pod in self._servers.pods)
        return is_starting or self._servers.has_running_real_server()

    def _refused_prerequisite(self, server: Server, first_event_index: int) -> str | None:
        """Return the resource of a refused write without which the server's pods cannot start."""
        volumes = json.dumps([dig(pod, "spec", "volumes") for pod in self._servers.active_pods_of(server)])
        for request in self._recorder.events(events.Admission, first_event_index):
            if request.result != "refused" or request.dry_run or request.namespace != server.namespace:
                continue
            is_mounted = request.resource in ("secrets", "configmaps") and json.dumps(request.name) in volumes
            if is_mounted or request.resource in _RESOURCES_NEEDED_TO_START:
                return request.resource
        return None
