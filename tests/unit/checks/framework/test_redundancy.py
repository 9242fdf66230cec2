"""A problem is left out if another one reports its cause."""

import pytest

from hookrace.checks.framework.problems import Affected, Problem, Symptom
from hookrace.checks.framework.redundancy import Detection, without_redundant
from hookrace.checks.framework.rules import Rule
from hookrace.core import events
from hookrace.core.kube import ObjectRef

TIMEOUT = events.DeadlineMissed(index=7)


def detection(rule_id, severity="error", server="gate", **fields):
    detector = Rule(rule_id, severity, description="", how_detected="", how_to_fix="").detects()(lambda evidence: [])
    affected = Affected([f"{server}.example"], server=ObjectRef("apps", "Deployment", "acme", server))
    return Detection(detector, Problem(affected, "", "", **fields))


def remaining(*detections):
    return [kept.detector.rule.id for kept in without_redundant(detections, TIMEOUT)]


def test_a_cause_replaces_its_symptom_and_a_rule_that_it_names():
    symptom = detection("symptom", symptoms=[Symptom.REJECTED_INSTALL])
    cause = detection("cause", makes_redundant=[Symptom.REJECTED_INSTALL, "named"])
    assert remaining(symptom, detection("named"), cause, detection("unrelated")) == ["cause", "unrelated"]


def test_a_problem_that_is_left_out_explains_nothing():
    chain = [detection("a", makes_redundant=["b"]), detection("b", makes_redundant=["c"]), detection("c")]
    assert remaining(*chain) == ["a", "c"]


@pytest.mark.parametrize(("server", "expected"), [("gate", ["cause"]), ("other", ["symptom", "cause"])])
def test_a_server_that_is_down_explains_only_its_own_webhooks(server, expected):
    cause = detection("cause", server=server, makes_redundant=[Symptom.SERVER_DOWN])
    assert remaining(detection("symptom", symptoms=[Symptom.SERVER_DOWN]), cause) == expected


@pytest.mark.parametrize(("severity", "expected"), [("error", ["cause"]), ("warning", ["symptom", "cause"])])
def test_only_an_error_explains_failing_calls_or_the_timeout_that_it_cites(severity, expected):
    failing_calls = detection("symptom", symptoms=[Symptom.FAILING_CALLS])
    unfinished = detection("symptom", symptoms=[Symptom.UNFINISHED_SITUATION])
    assert remaining(failing_calls, detection("cause", severity, makes_redundant=[Symptom.FAILING_CALLS])) == expected
    assert remaining(unfinished, detection("cause", severity, events=[TIMEOUT])) == expected


def test_a_root_cause_is_reported_only_with_a_consequence():
    root_cause = detection("root", makes_redundant=["consequence"], report_only_if_root_cause=True)
    assert (remaining(root_cause), remaining(root_cause, detection("consequence"))) == ([], ["root"])
