"""Evictions that are refused."""

import pytest
from unit.checks.replay import found, timeline_of, with_error

from hookrace.core.kube import dig


@pytest.mark.parametrize(
    ("error", "spec"),
    [
        ("it would violate the pod's disruption budget", {"minAvailable": None, "maxUnavailable": 1}),
        ("this pod has more than one PodDisruptionBudget", None),
        ("denied by a webhook", None),
    ],
)
def test_the_budget_is_patched_only_if_its_bound_holds_the_pod(error, spec):
    (finding,) = found("budget", with_error(timeline_of("budget"), "eviction-refused", error))
    assert (finding.id, dig(finding.patch, "spec")) == ("drain-blocked", spec)
