import pytest
from e2e.outcome_queries import diagnosis, writes

from hookrace.machine import pins

RATCHETED_FROM = {"unrelated update": "1.30", "status": "1.33"}
ALWAYS_REFUSED = ("edit under the rule", "re-create", "type change")


@pytest.mark.hookrace("schema-tightening", rules=["tightened", "never-ratcheted"])
def test_only_ratcheting_lets_unrelated_writes_through(outcome, request):
    server = pins.kubernetes_minor(request.config.getoption("hookrace_kubernetes") or pins.DEFAULT_KUBERNETES)
    tightened = outcome.params["rules"] == "tightened"
    unrelated = {write: "warn" if tightened and server >= since else "fail" for write, since in RATCHETED_FROM.items()}
    assert writes(outcome) == unrelated | dict.fromkeys(ALWAYS_REFUSED, "fail") | {"repair": "pass"}
    assert "type is immutable" in next(each.message for each in outcome.writes if each.label == "type change")
    assert diagnosis(outcome) == ("delayed", "schema-rejected")


@pytest.mark.hookrace("schema-tightening", rules="unchanged")
def test_every_write_passes_under_the_old_rules(outcome):
    assert writes(outcome) == dict.fromkeys((*RATCHETED_FROM, *ALWAYS_REFUSED, "repair"), "pass")
    assert outcome.verdict == "healthy"


@pytest.mark.hookrace("mixed-topology")
def test_only_each_objects_own_field_treats_both_kinds_rightly(outcome):
    by_object = outcome.params["decided_by"] == "object"
    assert writes(outcome) == {"managed": "pass", "older": "pass", "self-managed": "pass" if by_object else "fail"}
    assert diagnosis(outcome) == (("healthy", None) if by_object else ("stuck", "denied"))
