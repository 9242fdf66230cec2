"""Sends a test request (probe) to the API server, and reads from the audit log how the webhooks handled it."""

import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core import clock, events
from hookrace.core.error_classifier import WriteError
from hookrace.core.kube import Object, name_of, namespace_of
from hookrace.driver.connection import Connection
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.probes import OPERATION_BY_SUBRESOURCE, UPDATE_PATCH, Probe, body_of
from hookrace.recording.recorder import Recorder

_GATEWAY_TIMEOUT = 504
_CONNECT_OPTIONS = {"command": "true", "stdout": "true", "ports": "1"}  # valid for exec, attach and portforward


@dataclass(frozen=True)
class ProbeResult:
    """The outcome of one probe."""

    refusal: str = ""  # the API server's error, if it did not admit the request
    refused_by: str = ""  # the webhook whose failed call caused that refusal
    skipped_webhooks: tuple[str, ...] = ()  # the webhooks whose calls failed under failurePolicy: Ignore
    skip_reason: str = ""  # why the call to the first skipped webhook failed
    seconds: float = 0
    timed_out: bool = False

    @property
    def error(self) -> str:
        """Why the probe did not pass every webhook, or an empty string."""
        return self.skip_error(self.skipped_webhooks[0]) if self.skipped_webhooks else self.refusal

    def skip_error(self, webhook_name: str) -> str:
        """Format a skipped call like the API server's error for a failed call, so that both are classified alike."""
        error = f'failed calling webhook "{webhook_name}", which is set to Ignore'
        return f"{error}: {self.skip_reason}" if self.skip_reason else error


class ProbeSender:
    """Sends probes as dry runs, and creates the objects that UPDATE and DELETE probes act on."""

    def __init__(
        self, connection: Connection, scope: LabScope, recorder: Recorder, waiter: Waiter, writer: Writer
    ) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self.created_objects: list[Object] = []

    def send(self, probe: Probe, api: Api) -> None:
        """Send the probe, and raise RequestRefused if it is not admitted."""
        send_request(self._impersonating(api, probe), probe, self.with_lab_labels(probe.obj), dry_run=True)

    def result_of(self, probe: Probe, api: Api, ignored_webhooks: Collection[str]) -> ProbeResult:
        """Send the probe, and wait for its audit log entry.

        Webhooks whose names are in `ignored_webhooks` are omitted from the result's `skipped`.
        """
        self._waiter.raise_if_stopped_or_failed()
        audit, audit_id = self._connection.audit_log, str(uuid.uuid4())
        first_event_index, began, message, code = len(self._recorder.recorded_events), clock.monotonic(), "", 0
        with audit.delivering(audit_id):
            try:
                self.send(probe, api.with_headers(("Audit-ID", audit_id)))
            except RequestRefused as refusal:
                # AlreadyExists is detected only after admission, so it means that the webhooks admitted the request.
                if refusal.reason != "AlreadyExists":
                    message, code = refusal.message, refusal.code
            seconds = round(clock.monotonic() - began, 1)
        entries = [
            entry for entry in self._recorder.events(events.Admission, first_event_index) if entry.audit_id == audit_id
        ]
        refused_by = next((entry.webhook for entry in entries if entry.result == "refused"), "")
        failed_open = [] if refused_by else [name for entry in entries for name in entry.failed_open]
        skipped = tuple(name for name in failed_open if name not in ignored_webhooks)
        skip_reason = audit.reason_for_failing_open(skipped[0], clock.now()) if skipped else ""
        return ProbeResult(message, refused_by, skipped, skip_reason, seconds, timed_out=code == _GATEWAY_TIMEOUT)

    def create(self, obj: Object) -> str:
        """Create (not as a dry run) the object that a probe acts on. Return the error, or an empty string."""
        try:
            scoped = self._writer.prepare_once_served(obj)
            self._connection.diagnostic_api.create(scoped)
        except RequestRefused as refusal:
            return "" if refusal.reason == "AlreadyExists" else refusal.message
        self.created_objects.append(scoped)
        return ""

    def delete_created(self) -> None:
        for obj in self.created_objects:
            with suppress(RequestRefused):
                self._connection.diagnostic_api.delete(obj)

    def with_lab_labels(self, obj: Object) -> Object:
        """On a shared cluster, add the lab's labels to a cluster-scoped object, so that the webhooks match it."""
        if self._scope.has_cluster_to_itself or namespace_of(obj) or not name_of(obj):
            return obj
        return self._scope.scoped_copy(obj)

    def _impersonating(self, api: Api, probe: Probe) -> Api:
        caller = probe.impersonated_user
        if caller is None:
            return api
        # Do not impersonate a node on a shared cluster. A node may write only its own objects, and on a shared cluster
        # the probe's objects have other names.
        if "system:nodes" in caller.groups and probe.audience == "system" and not self._scope.has_cluster_to_itself:
            return api
        groups = [("Impersonate-Group", group) for group in caller.groups]
        return api.with_headers(("Impersonate-User", caller.username), *groups)


def send_request(api: Api, probe: Probe, obj: Object, *, dry_run: bool) -> None:
    """Send the request that has the probe's operation and subresource, for the given object."""
    query = {"dryRun": "All"} if dry_run else {}
    if probe.operation == "CONNECT":
        try:
            api.request("POST", api.path(obj, probe.subresource), query=_CONNECT_OPTIONS)
        except RequestRefused as refusal:
            if WriteError.POD_NOT_SCHEDULED not in refusal.classified.write_errors:
                raise
    elif probe.subresource in OPERATION_BY_SUBRESOURCE:
        api.request("POST", api.path(obj, probe.subresource), body_of(obj, probe.subresource), query=query)
    elif probe.subresource == "finalize":  # this subresource accepts no patch
        api.request("PUT", api.path(obj, "finalize"), api.get(obj), query=query)
    elif probe.operation == "DELETE":
        api.delete(obj, dry_run=dry_run)
    elif probe.operation == "UPDATE":
        api.patch(obj, {} if probe.subresource else UPDATE_PATCH, subresource=probe.subresource, dry_run=dry_run)
    else:
        api.create(obj, dry_run=dry_run)
