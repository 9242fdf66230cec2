"""Distinguishes a terminating namespace that is blocked from one that a busy controller has not processed yet."""

from collections.abc import Iterable

from hookrace.core import events
from hookrace.core.kube import Object, dig, has_condition, name_of, namespace_of
from hookrace.driver.pods import is_terminating

_BLOCKING_CONDITIONS = (
    "NamespaceDeletionDiscoveryFailure",
    "NamespaceDeletionGroupVersionParsingFailure",
    "NamespaceDeletionContentFailure",
    "NamespaceFinalizersRemaining",
)


def waits_only_for_its_controller(obj: Object, pods: Iterable[Object], requests: Iterable[events.Admission]) -> bool:
    """Return True if the object is a terminating Namespace whose deletion is not blocked by anything.

    The namespace controller reports blockers in the Namespace's status, unless a webhook refuses that status update. So
    `requests`, the requests since the deletion, must not contain such a refusal.
    """
    return (
        obj["kind"] == "Namespace"
        and is_terminating(obj)
        and not dig(obj, "metadata", "finalizers")
        and dig(obj, "spec", "finalizers") == ["kubernetes"]
        and not any(has_condition(obj, condition) for condition in _BLOCKING_CONDITIONS)
        and name_of(obj) not in map(namespace_of, pods)
        and not any(request.call_failed or _denies_a_namespace(request) for request in requests)
    )


def _denies_a_namespace(request: events.Admission) -> bool:
    return request.result == "denied" and request.resource.partition("/")[0] == "namespaces"
