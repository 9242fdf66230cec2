"""Deletes the servers' namespaces, and waits until each is gone or is stuck in Terminating."""

from collections.abc import Iterable, Sequence

from hookrace.checks.namespace_deleted.events import FinalizersStuck, NamespaceStuck
from hookrace.checks.namespace_deleted.finalizers import FinalizerRemoval
from hookrace.cluster.api import RequestRefused
from hookrace.core import clock, events
from hookrace.core.kube import Object, dig, has_condition, name_of, namespace_of, reference
from hookrace.install.plan import Server
from hookrace.lab.internals import LabInternals
from hookrace.lab.releases.idle_namespaces import waits_only_for_its_controller
from hookrace.manifests.kinds import INITIAL_NAMESPACES

# The namespace controller looks at a namespace 5 s after each change, so a failure that lasts longer was retried.
_RETRIED_SECONDS = 6
_FAILURE_CONDITIONS = ("NamespaceDeletionContentFailure", "NamespaceDeletionDiscoveryFailure")


def deletable_namespaces(servers: Iterable[Server]) -> list[str]:
    names = {server.namespace for server in servers if not server.replaces_external_server}
    return sorted(names.difference(INITIAL_NAMESPACES))


def is_refused_cleanup(request: events.Admission, namespace: str) -> bool:
    """Return True if a failed call refused a request with which Kubernetes empties or removes the namespace."""
    is_about_the_namespace = request.resource.partition("/")[0] == "namespaces" and request.name == namespace
    if request.result != "refused" or not request.user.startswith("system:") or request.dry_run:
        return False
    if is_about_the_namespace:
        return request.resource != "namespaces/status"
    return request.namespace == namespace and request.verb in ("delete", "deletecollection")


class NamespaceDeletion:
    """Does what a person does: deletes the namespaces, waits, and removes the finalizers that hold them up."""

    def __init__(self, internals: LabInternals, namespaces: Sequence[str], finalizers: FinalizerRemoval) -> None:
        self._internals = internals
        self._recorder = internals.recorder
        self._api = internals.connection.unrecorded_api
        self._finalizers = finalizers
        self._waiting_for = list(namespaces)
        self._woken_for: set[str] = set()
        self._failing_since: dict[str, float] = {}
        self._finalizer_messages: dict[str, list[str]] = {}
        self._first_event_index = len(internals.recorder.recorded_events)

    def begin(self) -> str:
        """Delete the namespaces. Return the API server's message if it refuses, and otherwise an empty string."""
        version = self._internals.deployed_version
        version.probe_sender.delete_created()
        for name in self._waiting_for:
            try:
                self._internals.connection.diagnostic_api.delete(_namespace(name))
            except RequestRefused as refusal:
                return refusal.message
            self._recorder.add(events.Action(text=f"Namespace/{name} is deleted"))
        version.servers.give_up_on([server.key for server in version.servers.all])
        return ""

    def wait_until_gone_or_stuck(self) -> None:
        def all_are_settled() -> bool:
            self._waiting_for = [name for name in self._waiting_for if not self._is_settled(name)]
            return not self._waiting_for

        waiter, seconds = self._internals.waiter, self._internals.deployed_version.default_timeout(replacing_pods=True)
        with waiter.blocking_call(has_own_timeout=True), waiter.measuring("the namespace to disappear"):
            waiter.holds_within(seconds, all_are_settled, poll=0.5)
        for name in self._waiting_for:
            if namespace := self._api.find(_namespace(name)):
                self._record_stuck(namespace)

    def _is_settled(self, name: str) -> bool:
        namespace = self._api.find(_namespace(name))
        if namespace is None:
            return True
        if not self._pods_in(name):
            self._wake_the_controller_once(namespace)
            self._remove_remaining_finalizers(namespace)
        if self._is_stuck(namespace):
            self._record_stuck(namespace)
            return True
        return False

    def _wake_the_controller_once(self, namespace: Object) -> None:
        """Without a change, the controller would wait for half of the pods' grace period before it looks again.

        Repeated changes would make the controller's own updates of the status fail with a conflict.
        """
        if name_of(namespace) not in self._woken_for:
            self._woken_for.add(name_of(namespace))
            self._internals.writer.touch([namespace])

    def _remove_remaining_finalizers(self, namespace: Object) -> None:
        """Look for finalizers each time the controller reports something new. A search lists every kind."""
        name, messages = name_of(namespace), _true_conditions(namespace)
        if has_condition(namespace, "NamespaceFinalizersRemaining") and self._finalizer_messages.get(name) != messages:
            self._finalizer_messages[name] = messages
            self._finalizers.remove_all_in(name)

    def _is_stuck(self, namespace: Object) -> bool:
        name = name_of(namespace)
        if any(event.namespace == name for event in self._recorder.events(FinalizersStuck, self._first_event_index)):
            return True
        requests = self._recorder.events(events.Admission, self._first_event_index)
        times = [request.t for request in requests if is_refused_cleanup(request, name)]
        if times and times[-1] - times[0] > _RETRIED_SECONDS:
            return True
        if self._pods_in(name) or not any(has_condition(namespace, failure) for failure in _FAILURE_CONDITIONS):
            self._failing_since.pop(name, None)
            return False
        return clock.monotonic() - self._failing_since.setdefault(name, clock.monotonic()) > _RETRIED_SECONDS

    def _record_stuck(self, namespace: Object) -> None:
        name, pods = name_of(namespace), self._recorder.objects_of_kind("Pod")
        requests = self._recorder.events(events.Admission, self._first_event_index)
        if waits_only_for_its_controller(namespace, pods, requests):
            why = "the namespace controller did not finish in time, although nothing blocked it"
            text = f"hookrace did not see Namespace/{name} disappear: {why}."
            self._recorder.add(events.NotTried(text=text, what=f"the deletion of Namespace/{name}", why=why))
            return
        error = " ".join(_true_conditions(namespace))
        self._recorder.add(
            NamespaceStuck(
                text=f"Namespace/{name} stays Terminating. {error}",
                bad=True,
                error=error,
                **events.about(namespace),
            )
        )

    def _pods_in(self, name: str) -> list[Object]:
        return [pod for pod in self._recorder.objects_of_kind("Pod") if namespace_of(pod) == name]


def _namespace(name: str) -> Object:
    return reference("v1", "Namespace", name)


def _true_conditions(namespace: Object) -> list[str]:
    conditions = dig(namespace, "status", "conditions", default=[])
    return [f"{condition['message'].rstrip('.')}." for condition in conditions if condition["status"] == "True"]
