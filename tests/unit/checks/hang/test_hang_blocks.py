"""Requests that wait for a server that never answers."""

import pytest
from installs.faults import BASE_INSTALL, match_resource
from unit.checks.replay import GATE, found_in, in_order, outcome_of, phase, probe

from hookrace.checks.findings import findings
from hookrace.core import phases


@pytest.mark.parametrize(("policy", "timeout"), [("Fail", None), ("Ignore", 4)])
def test_a_timeout_is_cut_only_where_no_request_is_then_refused(tmp_path, policy, timeout):
    subject = BASE_INSTALL.edited(
        match_resource("pods"), ("Policy: Fail", f"Policy: {policy}\n  timeoutSeconds: 30")
    ).read(tmp_path)
    fate = {"refused_by": GATE} if policy == "Fail" else {"skipped": [GATE]}
    (finding,) = found_in(in_order(phase(phases.HANG), probe("bystander", seconds=30, **fate)), subject)
    assert (finding.patch and finding.patch["webhooks"][0]["timeoutSeconds"]) == timeout


@pytest.mark.parametrize(
    ("audience", "fields", "severity"),
    [
        ("system", {"resource": "pods"}, "info"),
        ("system", {"resource": "leases"}, "warning"),
        ("bystander", {"resource": "pods", "timed_out": True}, "warning"),
    ],
)
def test_a_delay_is_a_warning_only_if_the_request_fails(tmp_path, audience, fields, severity):
    subject = BASE_INSTALL.edited(("Policy: Fail", "Policy: Ignore")).read(tmp_path)
    (finding,) = found_in(in_order(phase(phases.HANG), probe(audience, seconds=10, skipped=[GATE], **fields)), subject)
    assert finding.severity == severity


def test_a_delay_that_the_timeout_does_not_explain_is_the_machines(tmp_path):
    subject = BASE_INSTALL.edited(("Policy: Fail", "Policy: Ignore\n  timeoutSeconds: 2")).read(tmp_path)
    assert found_in(in_order(phase(phases.HANG), probe("system", seconds=30, skipped=[GATE])), subject) == []


def test_a_hang_on_the_very_requests_that_an_outage_refuses_is_one_finding(tmp_path):
    subject = BASE_INSTALL.read(tmp_path)
    refused = probe("system", refused_by=GATE, namespace="kube-system", seconds=10)
    outage, hang = (outcome_of(in_order(phase(name), refused)) for name in (phases.STOP, phases.HANG))

    def warnings(*outcomes):
        return [
            (finding.id, finding.repeats) for finding in findings(outcomes, subject) if finding.severity == "warning"
        ]

    assert (warnings(outage, hang), warnings(hang)) == ([("blocks-system", [])], [("hang-blocks", ["blocks-system"])])
