"""What several situations show becomes one finding for each problem."""

import pytest
from installs.faults import BASE_INSTALL
from unit.checks.replay import (
    GATE_SERVER,
    GUARD_ANSWERED,
    found,
    in_order,
    only_finding,
    outcome_of,
    subject_of,
    timeline_of,
)
from unit.samples import configuration, service, workload

from hookrace.checks.findings import findings
from hookrace.core import events, phases


def test_a_problem_is_reported_once_at_its_worst():
    outage = outcome_of(timeline_of("widgets.outage"), "outage")
    restore = outcome_of([events.Action(t=0, phase=phases.RESTORE), *outage.timeline], "restore")
    subject = subject_of("widgets.outage")
    alone, together = (only_finding(findings(run, subject), "self-deadlock") for run in ([restore], [restore, outage]))
    assert (alone.severity, together.severity, together.variant) == ("warning", "error", "outage")


def test_a_timeline_that_ends_in_a_failure_of_the_harness_raises_nothing():
    timeline, subject = timeline_of("widgets.outage"), subject_of("widgets.outage")
    assert findings([outcome_of(timeline)], subject)
    assert findings([outcome_of([*timeline, events.HarnessError(t=999, text="the node is gone")])], subject) == []


def test_a_rejected_object_is_reported_whatever_its_name(read_objects):
    rejected = outcome_of([events.ObjectRejected(t=0, subject="ClusterRole/acme:all", error="no")])
    shown = findings([GUARD_ANSWERED, rejected], read_objects(service(), workload(), configuration()))
    assert [finding.key for finding in shown] == ["install-fails:ClusterRole/acme:all"]


def test_a_server_that_timed_out_is_reported_although_the_situation_went_on(tmp_path):
    timeline = in_order(events.DeadlineMissed(reason="ready", **GATE_SERVER), events.ReleaseUp())
    (finding,) = findings([outcome_of(timeline)], BASE_INSTALL.read(tmp_path))
    assert (finding.key, finding.evidence) == ("never-answers:Deployment/acme/gate", [0])


@pytest.mark.parametrize(
    ("recording", "rule_id", "basis"),
    [
        ("self-heal", "drift-fight", "stand-in"),
        ("flux-dry-run", "self-deadlock", "stand-in"),
        ("mutual", "deadlock", "observed"),
    ],
)
def test_what_depends_on_a_simulated_deploy_tool_has_the_basis_stand_in(recording, rule_id, basis):
    finding = only_finding(found(recording), rule_id)
    assert (finding.basis, bool(finding.assumption)) == (basis, basis == "stand-in")
