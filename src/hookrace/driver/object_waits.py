"""Waits until a Kubernetes object is ready, has taken effect, has endpoints, or is deleted."""

from base64 import b64decode
from collections.abc import Callable

from hookrace.core import events
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    SERVICE_LABEL,
    Object,
    describe,
    dig,
    group_of,
    has_condition,
    labels_of,
    name_of,
    namespace_of,
)
from hookrace.driver.configuration_marker import wait_for_earlier_writes
from hookrace.driver.connection import Connection
from hookrace.driver.pods import pods_of
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import AbortCheck, AbortReason, Waiter
from hookrace.recording import object_events, pod_events
from hookrace.recording.observer import is_watched
from hookrace.recording.recorder import Recorder

_READINESS_BY_KIND: dict[str, Callable[[Object], bool]] = {
    **dict.fromkeys(object_events.ROLLOUT_KINDS, object_events.is_rolled_out),
    **dict.fromkeys(("Certificate", "Issuer", "ClusterIssuer", "Pod"), lambda obj: has_condition(obj, "Ready")),
    "CustomResourceDefinition": lambda obj: has_condition(obj, "Established"),
    "Namespace": lambda obj: dig(obj, "status", "phase") == "Active",
    "PersistentVolumeClaim": lambda obj: dig(obj, "status", "phase") == "Bound",
}
_POD_REQUEST_SECONDS = 30


def holds_a_certificate(secret: Object | None) -> bool:
    """Return True if any key of the Secret holds PEM data."""
    return any(b"-----BEGIN " in b64decode(value) for value in dig(secret, "data", default={}).values())


class ObjectWaits:
    """Waits for objects to reach a state.

    Pass each object with the name that it has in the user's files, even if it is renamed on a shared cluster.
    `Waiter.wait` describes `timeout` and `abort_if`.
    """

    def __init__(self, connection: Connection, scope: LabScope, recorder: Recorder, waiter: Waiter) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter

    def wait_until_ready(self, obj: Object, timeout: float | None = None, abort_if: AbortCheck | None = None) -> None:
        """Wait until a workload is rolled out, a Certificate is Ready, and so on.

        Returns immediately for a kind that is not in `_READINESS_BY_KIND`.
        """
        is_ready = _READINESS_BY_KIND.get(obj["kind"])
        if is_ready is None:
            return
        api, scoped = self._connection.api, self._scope.scoped_copy(obj)
        what = f"{describe(scoped)} to be ready"
        if not is_watched(scoped):
            self._waiter.wait(
                lambda: is_ready(api.find(scoped) or {}),
                timeout,
                what=what,
                reason="ready",
                about=scoped,
                poll=0.1,
                abort_if=abort_if,
            )
            return
        generation = _generation(api.find(scoped))

        def watched_if_current() -> Object | None:
            # The watch may still show the object as it was before the last write.
            watched = self._recorder.latest_state(scoped)
            return watched if _generation(watched) >= generation else None

        def is_current_and_ready() -> bool:
            watched = watched_if_current()
            return bool(watched and is_ready(watched))

        def cannot_get_ready() -> AbortReason | None:
            watched = watched_if_current()
            if watched and (image := self._missing_image(watched)):
                return AbortReason(
                    f"{describe(scoped)} cannot become ready, because the image {image} is not available",
                    "ready",
                    scoped,
                )
            return abort_if() if abort_if else None

        self._waiter.wait(
            is_current_and_ready, timeout, what=what, reason="ready", about=scoped, abort_if=cannot_get_ready
        )

    def wait_for_certificate(
        self, secret: Object, timeout: float | None = None, abort_if: AbortCheck | None = None
    ) -> None:
        """Wait until a Secret contains a certificate. Pass the Secret with the name that it has on the cluster."""
        self._waiter.wait(
            lambda: holds_a_certificate(self._recorder.latest_state(secret)),
            timeout,
            what=f"a certificate in {describe(secret)}",
            reason="certificate",
            about=secret,
            abort_if=abort_if,
        )

    def wait_until_in_force(self, *configurations: Object) -> None:
        """Wait until these webhook configurations have taken effect in the API server, and record an event for each."""
        scoped = [self._scope.scoped_copy(configuration) for configuration in configurations]
        last_of_each_kind = {configuration["kind"]: configuration for configuration in scoped}
        for configuration in last_of_each_kind.values():
            self.wait_for_configuration_writes(configuration)
        for configuration in scoped:
            text = f"{name_of(configuration)} is in force"
            self._recorder.add(
                events.ConfigurationInForce(lane="configuration", text=text, **events.about(configuration))
            )

    def wait_for_configuration_writes(self, configuration: Object) -> None:
        """Wait until all earlier writes to webhook configurations of the same kind as `configuration` take effect."""
        with self._waiter.blocking_call(has_own_timeout=True):
            wait_for_earlier_writes(self._connection.unrecorded_api, self._scope.labels, self._waiter, configuration)

    def wait_for_pod_request(self, workload: Object, first_event_index: int) -> None:
        """Wait up to 30 s for a new workload's controller to try to create a pod. The pod need not be admitted.

        `first_event_index` is the number of events that were recorded before the workload was written.
        """
        scoped = self._scope.scoped_copy(workload)

        def is_from_workload_controller(request: events.Admission) -> bool:
            if request.creates_a_pod and request.namespace == namespace_of(scoped):
                return True
            return request.call_failed and request.resource == "replicasets"

        def has_requested() -> bool:
            return any(map(is_from_workload_controller, self._recorder.events(events.Admission, first_event_index)))

        if not pods_of(self._recorder, scoped) and dig(scoped, "spec", "replicas") != 0:
            self._waiter.holds_within(_POD_REQUEST_SECONDS, has_requested)

    def wait_for_pods_to_stop(
        self, workload: Object, selector: Object, reason: events.WaitReason, timeout: float | None
    ) -> None:
        """Wait until a server's pods are gone, or until a write is refused: its own webhook may block their removal.

        The workload must have the name that it has on the cluster. It may already be deleted.
        """
        first_event_index = len(self._recorder.recorded_events)

        def is_stopped_or_blocked() -> bool:
            if any(
                request.result in ("refused", "denied")
                for request in self._recorder.events(events.Admission, first_event_index)
            ):
                return True
            return not pods_of(self._recorder, workload | {"spec": {"selector": selector}})

        what = f"the pods of {name_of(workload)} to stop"
        self._waiter.wait(is_stopped_or_blocked, timeout, what=what, reason=reason, about=workload)

    def wait_for_endpoints(self, service: Object, count: int = 1, timeout: float | None = None) -> None:
        """Wait until a Service has at least `count` ready endpoints or, if `count` is 0, none."""
        scoped = self._scope.scoped_copy(service)

        def has_expected_endpoints() -> bool:
            ready = sum(
                object_events.ready_endpoints(endpoint_slice)
                for endpoint_slice in self._recorder.objects_of_kind("EndpointSlice")
                if namespace_of(endpoint_slice) == namespace_of(scoped)
                and labels_of(endpoint_slice).get(SERVICE_LABEL) == name_of(scoped)
            )
            return ready >= count if count else ready == 0

        what = f"{describe(scoped)} to have {count} endpoints"
        self._waiter.wait(has_expected_endpoints, timeout, what=what, reason="endpoints", about=scoped)

    def wait_until_gone(
        self, obj: Object, reason: events.WaitReason = "deletion", timeout: float | None = None
    ) -> None:
        """Wait until an object is deleted. For a webhook configuration, also wait until the deletion takes effect."""
        api, scoped = self._connection.api, self._scope.scoped_copy(obj)
        what = f"{describe(scoped)} to be deleted"
        self._waiter.wait(lambda: not api.find(scoped), timeout, what=what, reason=reason, about=scoped, poll=0.25)
        if obj["kind"] in CONFIGURATION_KINDS and group_of(obj) == "admissionregistration.k8s.io":
            self.wait_for_configuration_writes(scoped)

    def _missing_image(self, workload: Object) -> str | None:
        for pod in pods_of(self._recorder, workload):
            for image in pod_events.missing_images(pod):
                return image
        return None


def _generation(obj: Object | None) -> int:
    return int(dig(obj, "metadata", "generation", default=0))
