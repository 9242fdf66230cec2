"""Waits until an install's webhooks answer.

On the first start, a server or webhook that cannot work is recorded and then "left out": later waits skip it. hookrace
never repairs it.
"""

from functools import partial

from hookrace.cluster.api import Api
from hookrace.core import clock, events
from hookrace.core.error_classifier import NEVER_ARRIVED, WRONG_ANSWER, classify_error
from hookrace.core.kube import ObjectRef, describe
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.retry import RetryQueue
from hookrace.driver.scenario_errors import OutOfTime
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.plan import Server
from hookrace.lab.deploying.ca_bundle_wait import CaBundleWait
from hookrace.lab.deploying.pod_security import record_pod_security_violations
from hookrace.lab.deploying.revision import Revision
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
        uncounted_api: Api,
        recorder: Recorder,
        waiter: Waiter,
        writer: Writer,
        object_waits: ObjectWaits,
        retry_queue: RetryQueue,
        stand_ins: StandIns,
        ca_bundles: CaBundleWait,
    ) -> None:
        self._uncounted_api = uncounted_api
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._object_waits = object_waits
        self._retry_queue = retry_queue
        self._stand_ins = stand_ins
        self._ca_bundles = ca_bundles
        self._started: set[Revision] = set()

    def has_started(self, revision: Revision) -> bool:
        """Return True if this revision of a user's install has completed its first start."""
        return revision in self._started

    def wait_until_answering(self, revision: Revision, timeout: float | None) -> None:
        """Wait until the servers are rolled out, the webhooks answer calls, and every refused object is written."""
        with self._waiter.blocking(timed=True):
            if revision.source and not self.has_started(revision):
                self._wait_for_first_start(revision, timeout)
                self._started.add(revision)
            else:
                self._wait_for_recovery(revision, timeout)

    def settle(self, revision: Revision, *, with_bundle: bool) -> None:
        """Wait only until the API server knows the servers' endpoints and the webhook configurations."""
        revision.startup.wait_for_endpoints()
        if with_bundle:
            self._ca_bundles.wait_until_in_force(revision.install.configurations, None)
        else:
            self._object_waits.wait_until_in_force(*revision.install.configurations)

    def _wait_for_first_start(self, revision: Revision, timeout: float | None) -> None:
        install, status = revision.install, revision.webhook_status
        self._wait_for_servers(revision, timeout)
        self._wait_for_services(revision, timeout)
        revision.jobs.wait_until_ended()
        revision.registration.wait(timeout)
        self._wait_for_configurations(revision)
        wait_until_crds_are_served(self._writer, [document.obj for document in install.documents])
        revision.connectivity.try_misconfigurations()
        self._leave_out_broken_servers(revision)
        has_real_server = any(server.real for server in revision.servers.working)
        revision.answers.wait(install.probes.probes, timeout, PATIENCE_SECONDS, needs_an_answer=has_real_server)
        self._record_failing_calls(revision)
        revision.conversions.run()
        self._leave_out_broken_servers(revision)
        if status.broken:  # a broken webhook would refuse the queued writes for ever
            self._retry_queue.clear()
        self._retry_queue.wait_until_written(timeout)
        record_pod_security_violations(self._uncounted_api, self._recorder, install)
        self._recorder.add(events.ReleaseUp(text="the install is up", broken=sorted(status.broken)))

    def _wait_for_recovery(self, revision: Revision, timeout: float | None) -> None:
        install, abort_if = revision.install, revision.startup_failures.abort_check(timeout)
        revision.startup.wait_until_up(timeout)
        revision.registration.wait(timeout)
        self._ca_bundles.wait_until_in_force(revision.webhook_status.working_configurations(), timeout, abort_if)
        wait_until_crds_are_served(self._writer, [document.obj for document in install.documents])
        revision.answers.wait(install.probes.probes, timeout, PATIENCE_SECONDS)
        self._retry_queue.wait_until_written(timeout)

    def _wait_for_servers(self, revision: Revision, timeout: float | None) -> None:
        """Wait for each server, and leave out any that fails to start. Raise OutOfTime if the last server fails too."""
        servers, began, seconds = revision.servers, clock.monotonic(), timeout
        while True:
            awaited_server = None
            try:
                revision.startup.wait_until_admitted(servers.working, seconds)
                for awaited_server in servers.working:
                    if self._certificate_can_arrive(revision, awaited_server):
                        revision.startup.wait_until_ready(awaited_server, seconds)
                return
            except OutOfTime as failure:
                failed = _server_named_by(failure, servers.working) or awaited_server
                if failed is None or len(servers.working) == 1 or timeout is None:
                    raise
                _leave_out(revision, failed)
                # The remaining servers were starting during the same period, so shorten their waits.
                if clock.monotonic() - began >= timeout:
                    seconds = min(timeout, PATIENCE_SECONDS)

    def _certificate_can_arrive(self, revision: Revision, server: Server) -> bool:
        """Return False if the manifests provide no certificate for the server, and none appears within a short time."""
        if "missing" not in server.sources:
            return True
        seconds = self._stand_ins.certificate_delay + _UNLIKELY_CERTIFICATE_SECONDS
        return self._waiter.holds_within(seconds, partial(revision.servers.has_certificate, server))

    def _wait_for_services(self, revision: Revision, timeout: float | None) -> None:
        """Wait for the servers' Services to exist.

        If a webhook refuses its own Service, this wait fails. The run then reports a deadlock, and not a missing
        Service.
        """
        called = set()
        for server in revision.servers.working:
            called |= {ObjectRef("", "Service", server.namespace, name) for name in server.services}
        called -= revision.apply_status.left_out
        if timeout and not revision.servers.has_running_real_server():
            timeout = min(timeout, _REFUSED_SERVICE_SECONDS)
        for document in revision.install.shipped_documents:
            if document.ref in called and document.is_installed:
                exists = partial(self._recorder.latest, document.obj)
                what = f"a write to {describe(document.obj)} to be admitted"
                self._waiter.wait(exists, timeout, what=what, reason="write", about=document.obj)

    def _wait_for_configurations(self, revision: Revision) -> None:
        configurations = revision.webhook_status.working_configurations()
        if not any("missing" in server.sources for server in revision.servers.working):
            delays = self._stand_ins.certificate_delay + self._stand_ins.injection_delay
            self._ca_bundles.allow_time(PATIENCE_SECONDS + delays, configurations)
        self._object_waits.wait_until_in_force(*configurations)

    def _record_failing_calls(self, revision: Revision) -> None:
        """Make one more call to each webhook that has not answered yet, and mark it as broken if the call fails."""
        install, status = revision.install, revision.webhook_status
        answered_or_broken = status.confirmed_probes.keys() | status.broken
        unanswered = [webhook for webhook in install.webhooks if webhook.key not in answered_or_broken]
        errors = {webhook.key: revision.prober.test_call(webhook.key) for webhook in unanswered}
        if any(errors.values()):
            revision.ports.scan()
        on_real_servers = {key for server in install.servers if server.real for key in server.webhooks}
        for webhook in unanswered:
            key, error = webhook.key, errors[webhook.key]
            if key not in install.webhooks_named_in(error):
                continue
            # A real server that received the call may have failed only because the test object is generated. Such a
            # webhook counts as untested, and not as broken.
            if key in on_real_servers and classify_error(error).call_error not in NEVER_ARRIVED | WRONG_ANSWER:
                continue
            text = f"every call to webhook {webhook.name} fails: {error}"
            self._recorder.add(events.WebhookCallFailed(lane="webhook", text=text, bad=True, key=key, error=error))
            status.mark_broken([key])
        # If a failing conversion webhook blocks the requests for another webhook, mark that webhook as broken too.
        failing_conversions = {webhook.key for webhook in unanswered if webhook.converts} & status.broken
        status.mark_broken(
            key for key, error in errors.items() if install.webhooks_named_in(error) & failing_conversions
        )

    def _leave_out_broken_servers(self, revision: Revision) -> None:
        """Leave out each server that has no certificate or only broken webhooks. Fail if all webhooks are broken."""
        broken, keys = revision.webhook_status.broken, {webhook.key for webhook in revision.install.webhooks}
        for server in revision.servers.working:
            served = keys.intersection(server.webhooks) or set(server.webhooks)
            lacks_certificate = "missing" in server.sources and not revision.servers.has_certificate(server)
            if served <= broken or lacks_certificate:
                _leave_out(revision, server)
        if keys and keys <= broken:
            raise self._waiter.give_up("every webhook of the install fails when it is called", "broken", None)


def _server_named_by(failure: OutOfTime, servers: list[Server]) -> Server | None:
    if failure.about is None:
        return None
    return next((server for server in servers if server.ref == ObjectRef.of(failure.about)), None)


def _leave_out(revision: Revision, server: Server) -> None:
    revision.servers.leave_out([server.key])
    revision.webhook_status.mark_broken(server.webhooks)
