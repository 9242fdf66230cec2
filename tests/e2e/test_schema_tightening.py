import pytest
from e2e.reading import diagnosis, writes

UNRELATED = ("unrelated update", "status")
ALWAYS_REFUSED = ("edit under the rule", "re-create", "type change")


@pytest.mark.hookrace("schema-tightening", rules=["tightened", "never-ratcheted"])
def test_only_ratcheting_lets_unrelated_writes_through(outcome, request):
    server_ratchets = "1.29" not in (request.config.getoption("hookrace_kubernetes") or "")
    unrelated = "warn" if server_ratchets and outcome.params["rules"] == "tightened" else "fail"
    assert writes(outcome) == dict.fromkeys(UNRELATED, unrelated) | dict.fromkeys(ALWAYS_REFUSED, "fail") | {
        "repair": "pass"
    }
    assert "type is immutable" in next(each.message for each in outcome.writes if each.label == "type change")
    assert diagnosis(outcome) == ("delayed", "schema-rejected")


@pytest.mark.hookrace("schema-tightening", rules="unchanged")
def test_every_write_passes_under_the_old_rules(outcome):
    assert writes(outcome) == dict.fromkeys((*UNRELATED, *ALWAYS_REFUSED, "repair"), "pass")
    assert outcome.verdict == "healthy"


@pytest.mark.hookrace("mixed-topology")
def test_only_each_objects_own_field_treats_both_kinds_rightly(outcome):
    by_object = outcome.params["decided_by"] == "object"
    assert writes(outcome) == {"managed": "pass", "older": "pass", "self-managed": "pass" if by_object else "fail"}
    assert diagnosis(outcome) == (("healthy", None) if by_object else ("stuck", "denied"))
