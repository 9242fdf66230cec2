"""Servers that restart, or do not come up."""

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
    without,
)

from hookrace import Event
from hookrace.checks.findings import findings
from hookrace.core import events

TIMED_OUT = in_order(events.DeadlineMissed(reason="ready", **GATE_SERVER))


@pytest.mark.parametrize(("name", "expected"), [("tagger", ["restarts-while-starting"]), ("tagger-worker", [])])
def test_the_crash_of_a_workload_with_a_longer_name_is_not_the_servers(name, expected):
    lines = [event.model_dump_json() for event in timeline_of("crashing-once")]
    timeline = [Event.model_validate_json(line.replace("Pod/tagger-", f"Pod/{name}-")) for line in lines]
    for event in timeline:
        if event.kind == "pod-created":
            event.data["owner"] = f"Deployment/{name}"
    assert [finding.id for finding in found("crashing-once", timeline) if finding.severity != "info"] == expected


def test_a_probe_that_cannot_pass_is_one_error_that_cites_the_timeout(tmp_path):
    wrong_scheme = ("tcpSocket: {port: 9443}", "httpGet: {port: 9443, path: /}")
    (finding,) = findings([outcome_of(TIMED_OUT)], BASE_INSTALL.edited(wrong_scheme).read(tmp_path))
    assert (finding.id, finding.basis, finding.evidence) == ("never-answers", "stand-in", [0])


def test_an_object_that_the_input_lacks_is_read_from_it():
    finding = only_finding(findings([GUARD_ANSWERED], subject_of("widgets.outage")), "missing-object")
    assert (finding.key, finding.basis) == ("missing-object:Secret/widgets/webhook-cert", "read")


@pytest.mark.parametrize(
    ("exit_code", "without_kinds", "is_reported"), [(0, (), False), (1, (), True), (0, ("certificate-issued",), True)]
)
def test_a_clean_exit_that_follows_a_new_certificate_is_a_reload(exit_code, without_kinds, is_reported):
    timeline = [
        event.model_copy(update={"data": event.data | {"exit_code": exit_code}})
        if event.kind == "container-exited"
        else event
        for event in without("crashing-once", *without_kinds)
    ]
    assert ("restarts-while-starting" in {finding.id for finding in found("crashing-once", timeline)}) == is_reported
