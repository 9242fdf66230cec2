import pytest

from hookrace.core import events
from hookrace.core.kube import reference
from hookrace.lab.releases.idle_namespaces import waits_only_for_its_controller

DELETED = {"name": "acme", "deletionTimestamp": "2026-01-01T00:00:00Z"}
EMPTIED = {"kind": "Namespace", "metadata": DELETED, "spec": {"finalizers": ["kubernetes"]}}


def having(condition, status="True"):
    return EMPTIED | {"status": {"conditions": [{"type": condition, "status": status}]}}


def call(result, resource="configmaps"):
    return events.Admission(result=result, verb="update", resource=resource)


@pytest.mark.parametrize(
    "namespace", [EMPTIED, having("NamespaceContentRemaining"), having("NamespaceFinalizersRemaining", "False")]
)
def test_a_namespace_that_nothing_holds_up_waits_for_its_controller(namespace):
    calls = [call("admitted", "namespaces"), call("denied")]
    assert waits_only_for_its_controller(namespace, [reference("v1", "Pod", "a", "other")], calls)


@pytest.mark.parametrize(
    ("namespace", "pods", "calls"),
    [
        (having("NamespaceFinalizersRemaining"), [], []),
        (having("NamespaceDeletionDiscoveryFailure"), [], []),
        (having("NamespaceDeletionContentFailure"), [], []),
        (EMPTIED | {"metadata": {"name": "acme"}}, [], []),
        (EMPTIED | {"metadata": DELETED | {"finalizers": ["acme.example/data"]}}, [], []),
        (EMPTIED | {"spec": {"finalizers": ["kubernetes", "acme.example/data"]}}, [], []),
        (EMPTIED, [reference("v1", "Pod", "a", "acme")], []),
        (EMPTIED, [], [call("refused")]),
        (EMPTIED, [], [call("failed-open")]),
        (EMPTIED, [], [call("denied", "namespaces/finalize")]),
    ],
)
def test_a_namespace_that_the_install_may_hold_up_does_not(namespace, pods, calls):
    assert not waits_only_for_its_controller(namespace, pods, calls)
