"""Tells a namespace that its controller has not got to, on a starved machine, from one that the install holds up."""

from collections.abc import Iterable

from hookrace.core import events
from hookrace.core.kube import Object, dig, has_condition, name_of, namespace_of

_HELD_UP = (
    "NamespaceDeletionDiscoveryFailure",
    "NamespaceDeletionGroupVersionParsingFailure",
    "NamespaceDeletionContentFailure",
    "NamespaceFinalizersRemaining",
)


def waits_only_for_its_controller(obj: Object, pods: Iterable[Object], meanwhile: Iterable[events.Admission]) -> bool:
    """The controller writes down what holds it up, unless admission keeps it from getting that far."""
    return (
        obj["kind"] == "Namespace"
        and bool(dig(obj, "metadata", "deletionTimestamp"))
        and not dig(obj, "metadata", "finalizers")
        and dig(obj, "spec", "finalizers") == ["kubernetes"]
        and not any(has_condition(obj, each) for each in _HELD_UP)
        and name_of(obj) not in map(namespace_of, pods)
        and not any(each.call_failed or _denies_a_namespace(each) for each in meanwhile)
    )


def _denies_a_namespace(admission: events.Admission) -> bool:
    return admission.result == "denied" and admission.resource.partition("/")[0] == "namespaces"
