"""Waits for common states of Kubernetes objects: ready, in force, with endpoints, and gone."""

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
from hookrace.driver.waiter import Abort, AbortCheck, Waiter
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
    """Waits for objects, given under the names in the user's files. `timeout` and `abort_if` are as for `Waiter`."""

    def __init__(self, connection: Connection, scope: LabScope, recorder: Recorder, waiter: Waiter) -> None:
        self._connection = connection
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter

    def wait_until_ready(self, obj: Object, timeout: float | None = None, abort_if: AbortCheck | None = None) -> None:
        """Wait until a workload is rolled out, a Certificate is Ready, and so on. Other kinds pass at once."""
        is_ready = _READINESS_BY_KIND.get(obj["kind"])
        if is_ready is None:
            return
        api, owned = self._connection.api, self._scope.owned(obj)
        what = f"{describe(owned)} to be ready"
        if not is_watched(owned):
            self._waiter.wait(
                lambda: is_ready(api.find(owned) or {}),
                timeout,
                what=what,
                reason="ready",
                about=owned,
                poll=0.1,
                abort_if=abort_if,
            )
            return
        generation = _generation(api.find(owned))

        def current() -> Object | None:
            # The watch may still show the object as it was before the last write.
            watched = self._recorder.latest(owned)
            return watched if _generation(watched) >= generation else None

        def is_current_and_ready() -> bool:
            watched = current()
            return bool(watched and is_ready(watched))

        def cannot_get_ready() -> Abort | None:
            watched = current()
            if watched and (image := self._missing_image(watched)):
                return Abort(f"{describe(owned)} can never be ready without {image}", "ready", owned)
            return abort_if() if abort_if else None

        self._waiter.wait(
            is_current_and_ready, timeout, what=what, reason="ready", about=owned, abort_if=cannot_get_ready
        )

    def wait_for_certificate(
        self, secret: Object, timeout: float | None = None, abort_if: AbortCheck | None = None
    ) -> None:
        """Wait until a Secret, given under its name on the cluster, holds a certificate."""
        self._waiter.wait(
            lambda: holds_a_certificate(self._recorder.latest(secret)),
            timeout,
            what=f"a certificate in {describe(secret)}",
            reason="certificate",
            about=secret,
            abort_if=abort_if,
        )

    def wait_until_in_force(self, *configurations: Object) -> None:
        """Wait until the API server acts on these webhook configurations, and record that it does."""
        owned = [self._scope.owned(configuration) for configuration in configurations]
        last_of_each_kind = {configuration["kind"]: configuration for configuration in owned}
        for configuration in last_of_each_kind.values():
            self.catch_up(configuration)
        for configuration in owned:
            text = f"{name_of(configuration)} is in force"
            self._recorder.add(
                events.ConfigurationInForce(lane="configuration", text=text, **events.about(configuration))
            )

    def catch_up(self, configuration: Object) -> None:
        """Wait until the API server acts on every earlier write to webhook configurations of this kind."""
        with self._waiter.blocking(timed=True):
            wait_for_earlier_writes(self._connection.unrecorded_api, self._scope.labels, self._waiter, configuration)

    def wait_for_pod_request(self, workload: Object, seen: int) -> None:
        """Wait a while for a new workload's controller to request its first pod, whether or not that is admitted.

        `seen` is the number of events that were recorded before the workload was written.
        """
        owned = self._scope.owned(workload)

        def is_its_request(request: events.Admission) -> bool:
            if request.creates_a_pod and request.namespace == namespace_of(owned):
                return True
            return request.call_failed and request.resource == "replicasets"

        def has_requested() -> bool:
            return any(map(is_its_request, self._recorder.events(events.Admission, seen)))

        if not pods_of(self._recorder, owned) and dig(owned, "spec", "replicas") != 0:
            self._waiter.holds_within(_POD_REQUEST_SECONDS, has_requested)

    def wait_for_pods_to_stop(
        self, workload: Object, selector: Object, reason: events.WaitReason, timeout: float | None
    ) -> None:
        """Wait until a server's pods are gone, or until a write is refused: its own webhook may block their removal.

        The workload is given under its name on the cluster, and need not exist any more.
        """
        seen = len(self._recorder.observed)

        def has_settled() -> bool:
            if any(
                request.result in ("refused", "denied") for request in self._recorder.events(events.Admission, seen)
            ):
                return True
            return not pods_of(self._recorder, workload | {"spec": {"selector": selector}})

        what = f"the pods of {name_of(workload)} to stop"
        self._waiter.wait(has_settled, timeout, what=what, reason=reason, about=workload)

    def wait_for_endpoints(self, service: Object, count: int = 1, timeout: float | None = None) -> None:
        """Wait until a Service has at least `count` ready endpoints or, if `count` is 0, none."""
        owned = self._scope.owned(service)

        def has_the_count() -> bool:
            ready = sum(
                object_events.ready_endpoints(endpoint_slice)
                for endpoint_slice in self._recorder.every("EndpointSlice")
                if namespace_of(endpoint_slice) == namespace_of(owned)
                and labels_of(endpoint_slice).get(SERVICE_LABEL) == name_of(owned)
            )
            return ready >= count if count else ready == 0

        what = f"{describe(owned)} to have {count} endpoints"
        self._waiter.wait(has_the_count, timeout, what=what, reason="endpoints", about=owned)

    def wait_until_gone(
        self, obj: Object, reason: events.WaitReason = "deletion", timeout: float | None = None
    ) -> None:
        """Wait until an object is gone. For a webhook configuration, also wait until it is out of force."""
        api, owned = self._connection.api, self._scope.owned(obj)
        what = f"{describe(owned)} to go away"
        self._waiter.wait(lambda: not api.find(owned), timeout, what=what, reason=reason, about=owned, poll=0.25)
        if obj["kind"] in CONFIGURATION_KINDS and group_of(obj) == "admissionregistration.k8s.io":
            self.catch_up(owned)

    def _missing_image(self, workload: Object) -> str | None:
        for pod in pods_of(self._recorder, workload):
            for image in pod_events.missing_images(pod):
                return image
        return None


def _generation(obj: Object | None) -> int:
    return int(dig(obj, "metadata", "generation", default=0))
