"""Calls that are lost while a certificate is renewed."""

import pytest
from unit.checks.replay import GATE_SERVER, found_in, subject_of, timeline_of, without

from hookrace.core import events


@pytest.mark.parametrize(
    ("left_out", "is_real", "severity"),
    [((), True, "info"), (("bundles-replaced",), True, "warning"), (("bundles-replaced",), False, "info")],
)
def test_a_loss_is_a_warning_only_for_a_real_server_while_both_cas_are_trusted(left_out, is_real, severity):
    (finding,) = found_in(without("self-signed", *left_out), subject_of("self-signed", real=is_real))
    assert (finding.id, finding.severity) == ("rotation-gap", severity)


def renewed(method, *, is_new_trusted=True, is_old_trusted=True):
    return events.CertificateRenewed(
        secret="gate-tls", method=method, is_new_trusted=is_new_trusted, is_old_trusted=is_old_trusted, **GATE_SERVER
    )


def with_events(timeline, *added):
    return [*timeline, *(event.model_copy(update={"t": timeline[-1].t}).to_stored_event() for event in added)]


@pytest.mark.parametrize(
    ("event", "severities"),
    [
        (renewed("cert-manager", is_old_trusted=False), ["warning"]),
        (renewed("cert-manager-stand-in", is_old_trusted=False), ["info"]),
        (renewed("deletion", is_old_trusted=False), ["info"]),
        (renewed("deletion", is_new_trusted=False), ["warning"]),
        (events.NotTried(what="a new certificate", why="none was issued", **GATE_SERVER), []),
    ],
)
def test_the_severity_of_a_loss_depends_on_who_dropped_the_old_ca(event, severities):
    timeline = with_events(without("self-signed", "bundles-replaced"), event)
    found = found_in(timeline, subject_of("self-signed", real=True))
    assert [(finding.id, finding.severity) for finding in found] == [
        ("rotation-gap", severity) for severity in severities
    ]


def test_a_server_that_exits_to_reload_gets_no_finding_for_the_restart_or_for_the_calls_lost_to_it():
    recording = "never-reloads-fixed"
    kinds = {(event.kind, event.bad) for event in timeline_of(recording)}
    assert {("container-restarted", True), ("admission", True)} <= kinds
    assert found_in(timeline_of(recording), subject_of(recording)) == []
    # The control: the same calls count if no restart explains them.
    (finding,) = found_in(without(recording, "container-exited", "container-restarted"), subject_of(recording))
    assert finding.id == "rotation-gap"


def test_a_pod_that_does_not_recover_is_a_warning():
    timeline = [
        event.model_copy(update={"data": event.data | {"serves": "none", "is_down": True}})
        if event.kind == "certificate-served"
        else event
        for event in timeline_of("never-reloads-fixed")
    ]
    (finding,) = found_in(timeline, subject_of("never-reloads-fixed"))
    assert (finding.id, finding.severity) == ("rotation-gap", "warning")
