"""Waits until an install's webhooks answer.

On the first start, a server or webhook that cannot work is recorded and then "left out": later waits skip it. hookrace
never repairs it.
"""

from collections.abc import Mapping
from functools import partial

from hookrace.cluster.api import Api
from hookrace.core import clock, events, phases
from hookrace.core.error_classifier import ERRORS_BEFORE_ARRIVAL, WRONG_ANSWER_ERRORS, classify_error
from hookrace.core.kube import ObjectRef, describe
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.lab.deploying.ca_bundle_wait import CaBundleWait
from hookrace.lab.deploying.deployed_version import DeployedVersion
from hookrace.lab.deploying.pod_security import record_pod_security_violations
from hookrace.lab.deploying.served_kinds import wait_until_crds_are_served
from hookrace.lab.probing.answer_wait import PATIENCE_SECONDS
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns

# How long to wait for a certificate that nothing in the manifests provides.
_UNLIKELY_CERTIFICATE_SECONDS = 6
# How long to wait for a refused Service if no real server is running that could still admit it.
_REFUSED_SERVICE_SECONDS = 25


class Readiness:
    """Waits for everything that must happen between writing an install's objects and its webhooks answering."""

    def __init__(
        self,
        diagnostic_api: Api,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        object_waits: ObjectWaits,
        retry_queue: RetryQueue,
        stand_ins: StandIns,
        ca_bundles: CaBundleWait,
    ) -> None:
        self._diagnostic_api = diagnostic_api
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._object_waits = object_waits
        self._retry_queue = retry_queue
        self._stand_ins = stand_ins
        self._ca_bundles = ca_bundles
        self._started: set[DeployedVersion] = set()

    def has_started(self, deployed_version: DeployedVersion) -> bool:
        """Return True if this version of a user's install has completed its first start."""
        return deployed_version in self._started

    def wait_until_answering(self, deployed_version: DeployedVersion, timeout: float | None) -> None:
        """Wait until the servers are rolled out, the webhooks answer calls, and every refused object is written."""
        with self._waiter.blocking_call(has_own_timeout=True):
            if deployed_version.loaded_install and not self.has_started(deployed_version):
                self._wait_for_first_start(deployed_version, timeout)
                self._started.add(deployed_version)
            else:
                self._wait_for_recovery(deployed_version, timeout)

    def wait_until_api_server_is_current(self, deployed_version: DeployedVersion, *, with_bundle: bool) -> None:
        """Wait only until the API server knows the servers' endpoints and the webhook configurations."""
        deployed_version.startup.wait_for_endpoints()
        if with_bundle:
            self._ca_bundles.wait_until_in_force(deployed_version.install.configurations, None)
        else:
            self._object_waits.wait_until_in_force(*deployed_version.install.configurations)

    def _wait_for_first_start(self, deployed_version: DeployedVersion, timeout: float | None) -> None:
        install, status = deployed_version.install, deployed_version.webhook_status
        self._wait_for_servers(deployed_version, timeout)
        self._wait_for_services(deployed_version, timeout)
        deployed_version.jobs.wait_until_ended()
        deployed_version.registration.wait(timeout)
        self._wait_for_configurations(deployed_version)
        wait_until_crds_are_served(self._writer, [document.obj for document in install.documents])
        deployed_version.connectivity.try_misconfigurations()
        self._give_up_on_broken_servers(deployed_version)
        has_real_server = any(server.runs_real_image for server in deployed_version.servers.expected_to_work)
        # After an upgrade, the failing calls are recorded for each webhook, which says more than a timeout does.
        needs_an_answer = has_real_server and not self._recorder.has_phase(phases.UPGRADE)
        deployed_version.answer_wait.wait(
            install.probe_plan.probes, timeout, PATIENCE_SECONDS, needs_an_answer=needs_an_answer
        )
        self._record_failing_calls(deployed_version)
        deployed_version.conversion_round_trips.run()
        self._give_up_on_broken_servers(deployed_version)
        if status.broken_keys:  # a broken webhook would refuse the queued writes for ever
            self._retry_queue.clear()
        self._retry_queue.wait_until_written(timeout)
        record_pod_security_violations(self._diagnostic_api, self._recorder, install)
        self._recorder.add(events.ReleaseUp(text="the install is up", broken=sorted(status.broken_keys)))

    def _wait_for_recovery(self, deployed_version: DeployedVersion, timeout: float | None) -> None:
        install, abort_if = deployed_version.install, deployed_version.startup_failures.abort_check(timeout)
        deployed_version.startup.wait_until_up(timeout)
        deployed_version.registration.wait(timeout)
        self._ca_bundles.wait_until_in_force(
            deployed_version.webhook_status.working_configurations(), timeout, abort_if
        )
        wait_until_crds_are_served(self._writer, [document.obj for document in install.documents])
        deployed_version.answer_wait.wait(install.probe_plan.probes, timeout, PATIENCE_SECONDS)
        self._retry_queue.wait_until_written(timeout)

    def _wait_for_servers(self, deployed_version: DeployedVersion, timeout: float | None) -> None:
        """Wait for each server, and give up on any that fails to start. Raise WaitFailed if all of them fail."""
        servers, began, seconds = deployed_version.servers, clock.monotonic(), timeout
        while True:
            awaited_server = None
            try:
                deployed_version.startup.wait_until_admitted(servers.expected_to_work, seconds)
                for awaited_server in servers.expected_to_work:
                    if self._certificate_can_arrive(deployed_version, awaited_server):
                        deployed_version.startup.wait_until_ready(awaited_server, seconds)
                return
            except WaitFailed as failure:
                failed = _server_named_by(failure, servers.expected_to_work) or awaited_server
                if failed is None or len(servers.expected_to_work) == 1 or timeout is None:
                    raise
                _give_up_on(deployed_version, failed)
                # The remaining servers were starting during the same period, so shorten their waits.
                if clock.monotonic() - began >= timeout:
                    seconds = min(timeout, PATIENCE_SECONDS)

    def _certificate_can_arrive(self, deployed_version: DeployedVersion, server: Server) -> bool:
        """Return False if the manifests provide no certificate for the server, and none appears within a short time."""
        if "missing" not in server.certificate_sources:
            return True
        seconds = self._stand_ins.certificate_delay + _UNLIKELY_CERTIFICATE_SECONDS
        return self._waiter.holds_within(seconds, partial(deployed_version.servers.has_certificate, server))

    def _wait_for_services(self, deployed_version: DeployedVersion, timeout: float | None) -> None:
        """Wait for the servers' Services to exist.

        If a webhook refuses its own Service, this wait fails. The run then reports a deadlock, and not a missing
        Service.
        """
        called = set()
        for server in deployed_version.servers.expected_to_work:
            called |= {ObjectRef("", "Service", server.namespace, name) for name in server.service_names}
        called -= deployed_version.apply_status.rejected_documents
        if timeout and not deployed_version.servers.has_running_real_server():
            timeout = min(timeout, _REFUSED_SERVICE_SECONDS)
        for document in deployed_version.install.input_documents:
            if document.ref in called and document.is_in_first_install:
                exists = partial(self._recorder.latest_state, document.obj)
                what = f"a write to {describe(document.obj)} to be admitted"
                self._waiter.wait(exists, timeout, what=what, reason="write", about=document.obj)

    def _wait_for_configurations(self, deployed_version: DeployedVersion) -> None:
        configurations = deployed_version.webhook_status.working_configurations()
        if not any("missing" in server.certificate_sources for server in deployed_version.servers.expected_to_work):
            delays = self._stand_ins.certificate_delay + self._stand_ins.injection_delay
            self._ca_bundles.wait_at_most(PATIENCE_SECONDS + delays, configurations)
        self._object_waits.wait_until_in_force(*configurations)

    def _record_failing_calls(self, deployed_version: DeployedVersion) -> None:
        """Make one more call to each webhook that has not answered yet, and mark it as broken if the call fails."""
        install, status = deployed_version.install, deployed_version.webhook_status
        answered_or_broken = status.confirmed_probes.keys() | status.broken_keys
        unanswered = [webhook for webhook in install.webhooks if webhook.key not in answered_or_broken]
        errors = {webhook.key: deployed_version.prober.call_error_of_webhook(webhook.key) for webhook in unanswered}
        if any(errors.values()):
            deployed_version.port_scanner.scan()
        on_real_servers = {key for server in install.servers if server.runs_real_image for key in server.webhook_keys}
        for webhook in unanswered:
            key, error = webhook.key, errors[webhook.key]
            if key not in install.webhooks_named_in(error):
                continue
            # A real server that received the call may have failed only because the test object is generated. Such a
            # webhook counts as untested, and not as broken.
            if (
                key in on_real_servers
                and classify_error(error).call_error not in ERRORS_BEFORE_ARRIVAL | WRONG_ANSWER_ERRORS
            ):
                continue
            text = f"every call to webhook {webhook.name} fails: {error}"
            self._recorder.add(events.WebhookCallFailed(lane="webhook", text=text, bad=True, key=key, error=error))
            status.mark_broken([key])
        status.mark_broken(_blocked_by_a_broken_webhook(deployed_version, errors))

    def _give_up_on_broken_servers(self, deployed_version: DeployedVersion) -> None:
        """Leave out each server that has no certificate or only broken webhooks. Fail if all webhooks are broken."""
        broken, keys = (
            deployed_version.webhook_status.broken_keys,
            {webhook.key for webhook in deployed_version.install.webhooks},
        )
        for server in deployed_version.servers.expected_to_work:
            served = keys.intersection(server.webhook_keys) or set(server.webhook_keys)
            lacks_certificate = (
                "missing" in server.certificate_sources and not deployed_version.servers.has_certificate(server)
            )
            if served <= broken or lacks_certificate:
                _give_up_on(deployed_version, server)
        if keys and keys <= broken:
            raise self._waiter.record_failed_wait(
                "every webhook of the install fails when it is called", reason=events.ALL_WEBHOOK_CALLS_FAIL, about=None
            )


def _blocked_by_a_broken_webhook(deployed_version: DeployedVersion, errors: Mapping[str, str]) -> list[str]:
    """Return the keys of the webhooks whose requests fail earlier, in conversion or at a webhook of the same server.

    `errors` has the error of a test request for each webhook's key.
    """
    install, blocked = deployed_version.install, []
    conversions = {webhook.key for webhook in install.webhooks if webhook.is_conversion}
    for key, error in errors.items():
        failed_first = install.webhooks_named_in(error) & deployed_version.webhook_status.broken_keys
        servers = [server for server in install.servers if key in server.webhook_keys]
        if failed_first & conversions.union(*(server.webhook_keys for server in servers)):
            blocked.append(key)
    return blocked


def _server_named_by(failure: WaitFailed, servers: list[Server]) -> Server | None:
    if failure.about is None:
        return None
    return next((server for server in servers if server.ref == ObjectRef.of(failure.about)), None)


def _give_up_on(deployed_version: DeployedVersion, server: Server) -> None:
    deployed_version.servers.give_up_on([server.key])
    deployed_version.webhook_status.mark_broken(server.webhook_keys)
