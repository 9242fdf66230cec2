"""The scenarios `schema-tightening` and `mixed-topology`: which writes pass after the validation rules change."""

import pytest
from e2e.outcome_queries import verdict_and_cause, write_results

from hookrace.machine import pins

RATCHETED_FROM = {"unrelated update": "1.30", "status": "1.33"}
ALWAYS_REFUSED = ("edit under the rule", "re-create", "type change")


@pytest.mark.hookrace("schema-tightening", rules=["tightened", "never-ratcheted"])
def test_only_ratcheting_lets_unrelated_writes_through(outcome, request):
    server = pins.kubernetes_minor(request.config.getoption("hookrace_kubernetes") or pins.DEFAULT_KUBERNETES)
    tightened = outcome.params["rules"] == "tightened"
    unrelated = {write: "warn" if tightened and server >= since else "fail" for write, since in RATCHETED_FROM.items()}
    assert write_results(outcome) == unrelated | dict.fromkeys(ALWAYS_REFUSED, "fail") | {"repair": "pass"}
    assert "type is immutable" in next(write.message for write in outcome.writes if write.label == "type change")
    assert verdict_and_cause(outcome) == ("delayed", "schema-rejected")


@pytest.mark.hookrace("schema-tightening", rules="unchanged")
def test_every_write_passes_under_the_old_rules(outcome):
    assert write_results(outcome) == dict.fromkeys((*RATCHETED_FROM, *ALWAYS_REFUSED, "repair"), "pass")
    assert outcome.verdict == "healthy"


@pytest.mark.hookrace("mixed-topology")
def test_only_a_decision_by_the_objects_own_field_admits_both_topologies(outcome):
    by_object = outcome.params["decided_by"] == "object"
    assert write_results(outcome) == {
        "managed": "pass",
        "older": "pass",
        "self-managed": "pass" if by_object else "fail",
    }
    assert verdict_and_cause(outcome) == (("healthy", None) if by_object else ("stuck", "denied"))
