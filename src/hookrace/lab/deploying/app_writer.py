"""Deploys the test app alongside a user's install, and tells the recorder which webhooks should mutate it.

The test app is `install.test_app`: objects that the user gives with --workload, or that hookrace generates.
"""

import uuid
from collections.abc import Sequence
from functools import partial

from hookrace.cluster.api import APPLY_PATCH, RequestRefused
from hookrace.core import events, labels
from hookrace.core.errors import RejectedInput
from hookrace.core.kube import Object, describe
from hookrace.driver.connection import Connection
from hookrace.driver.retry import Retry, RetryQueue
from hookrace.driver.waiter import Waiter
from hookrace.driver.writer import Writer
from hookrace.install.app_plan import AppPods
from hookrace.install.model import Install
from hookrace.install.probes import Probe
from hookrace.lab.probing.probe_sender import send_request
from hookrace.recording.mutation import ExpectedMutators
from hookrace.recording.recorder import Recorder

_ADVICE = "Provide objects that the webhooks accept with --workload FILE."
# These errors may be temporary: the object's CRD, Namespace or ServiceAccount may not have been created yet.
_RETRYABLE_CODES = (403, 404)


class AppWriter:
    """Writes the test app's objects. A refused write is retried every second, as a GitOps tool would do."""

    def __init__(
        self, connection: Connection, recorder: Recorder, waiter: Waiter, writer: Writer, retry_queue: RetryQueue
    ) -> None:
        self._api = connection.api_with_user_agent(labels.TEST_APP_USER_AGENT)
        self._diagnostic_api = connection.diagnostic_api
        self._recorder = recorder
        self._waiter = waiter
        self._writer = writer
        self._retry_queue = retry_queue
        self._expected_pods: list[AppPods] = []

    def start(self, install: Install, *, until_admitted: bool) -> None:
        """Write the test app. With `until_admitted`, wait until each admitted object that creates pods has a pod."""
        workload = install.test_app
        if not workload.writes:
            raise RejectedInput(f"hookrace cannot generate a test app that this install's webhooks accept. {_ADVICE}")
        self._recorder.expect_pod_mutations(
            [(pods, _mutators(install, pods.target_webhook_keys)) for pods in workload.pods]
        )
        self._recorder.add(events.AppWriteStarted(lane="workload", text="hookrace starts to create the test app"))
        tally = _WriteTally(self._recorder, len(workload.writes))
        for write in workload.writes:
            self._retry_queue.put(write.obj, Retry(partial(self._attempt, install, write, tally)))
        expected = [pods for pods in workload.pods if pods.start_at_once]
        self._expected_pods += expected
        if until_admitted:
            for pods in expected:
                if pods.workload not in self._retry_queue:
                    self._wait_for_a_pod(pods)

    def wait_for_pods(self) -> None:
        """Wait for a pod from each test app object that is expected to create pods immediately."""
        for pods in self._expected_pods:
            self._wait_for_a_pod(pods)

    def _wait_for_a_pod(self, pods: AppPods) -> None:
        owner = describe(pods.workload)
        what = f"{owner} to be admitted" if pods.workload["kind"] == "Pod" else f"a pod of {owner} to be admitted"
        self._waiter.wait(
            lambda: any(map(pods.includes, self._recorder.objects_of_kind("Pod"))),
            None,
            what=what,
            reason="write",
            about=pods.workload,
        )

    def _attempt(self, install: Install, write: Probe, tally: "_WriteTally") -> bool:
        """Return True if the write succeeded or was skipped, and False if it should be retried."""
        try:
            obj = (
                self._writer.prepare_scenario_object(write.obj)
                if write.is_from_user
                else self._first_valid_form(write, tally)
            )
            if obj:
                self._send(write, obj, _mutators(install, write.target_webhook_keys))
        except RequestRefused as refusal:
            if refusal.is_caused_by_webhook or refusal.code in _RETRYABLE_CODES:
                return False
            if write.is_from_user:
                raise RejectedInput(f"the API server refuses to {write.label}: {refusal.message}") from None
            tally.leave_out(write, refusal.message)
        tally.mark_one_done()
        return True

    def _first_valid_form(self, write: Probe, tally: "_WriteTally") -> Object | None:
        """Return the first form of a generated object that passes a dry run, or None if all forms are rejected.

        An object that is rejected as invalid, by its schema or by a real webhook, would reveal nothing about timing.
        """
        api, error = self._diagnostic_api, ""
        query, headers = {"fieldManager": "hookrace", "dryRun": "All"}, {"Content-Type": APPLY_PATCH}
        for candidate in (write.obj, *write.alternative_objects):
            obj = self._writer.prepare_scenario_object(candidate)
            try:
                api.request("PATCH", api.path(obj), obj, query=query, headers=headers)
            except RequestRefused as refusal:
                if not refusal.classified.call_failed and refusal.code != 404:
                    error = refusal.message
                    continue
            return obj
        tally.leave_out(write, error)
        return None

    def _send(self, write: Probe, obj: Object, mutators: ExpectedMutators | None) -> None:
        api = self._api
        # The recorder checks pods for mutations when its watch sees them, so pods need no audit ID.
        if mutators and obj["kind"] != "Pod":
            audit_id = str(uuid.uuid4())
            self._recorder.expect_mutation(audit_id, mutators)
            api = api.with_headers(("Audit-ID", audit_id))
        if write.is_creation:
            # Use apply, because the API server delays a POST by 2 s just after the kind's CRD is established.
            api.apply(obj)
        else:
            self._diagnostic_api.apply(obj)
            send_request(api, write, obj, dry_run=False)


class _WriteTally:
    """Counts the test app's remaining writes, and records an event when all of them are done."""

    def __init__(self, recorder: Recorder, total: int) -> None:
        self._recorder = recorder
        self._pending = total
        self._not_skipped = total

    def mark_one_done(self) -> None:
        self._pending -= 1
        if not self._pending:
            self._recorder.add(events.AppWritten(lane="workload", text="all objects of the test app are written"))

    def leave_out(self, write: Probe, error: str) -> None:
        """Record that a generated object was rejected. Raise RejectedInput if every object has been rejected."""
        self._not_skipped -= 1
        if not self._not_skipped:
            raise RejectedInput(
                f"every object that hookrace generated for the test app was rejected: {error}. {_ADVICE}"
            )
        text = f"the test app does not {write.label}, because the object that hookrace generated was rejected: {error}"
        self._recorder.add(events.DocumentLeftOut(lane="workload", text=text, **events.about(write.obj)))


def _mutators(install: Install, keys: Sequence[str]) -> ExpectedMutators | None:
    """Return the mutating webhooks that have one of these keys, or None if there are none."""
    webhooks = [webhook for webhook in install.webhooks if webhook.mutating and webhook.key in keys]
    if not webhooks:
        return None
    on_stand_ins = {key for server in install.servers if not server.runs_real_image for key in server.webhook_keys}
    live_name = install.renaming.webhook_name_on_cluster
    return ExpectedMutators(
        names=[live_name(webhook) for webhook in webhooks],
        names_with_conditions=[live_name(webhook) for webhook in webhooks if webhook.spec.get("matchConditions")],
        names_with_stand_ins=[live_name(webhook) for webhook in webhooks if webhook.key in on_stand_ins],
    )
