"""Calls that keep failing although every pod is Ready, and what the install waited for."""

import pytest
from unit.checks.replay import (
    failed_call,
    found,
    ids_of,
    only_finding,
    phase,
    timeline_of,
    with_error,
    without,
)

from hookrace.core import events, phases

SLOW = "slow-to-answer"


def cited_kinds(recording, timeline=None):
    timeline = timeline or timeline_of(recording)
    return {timeline[index].kind for index in only_finding(found(recording, timeline), SLOW).evidence} - {"admission"}


def with_event(timeline, event, *, before_the_end):
    """Insert the event, that many seconds before the last failed call."""
    end = max(call.t for call in timeline if call.kind == "admission" and call.bad)
    added = event.model_copy(update={"t": end - before_the_end}).to_stored_event()
    return sorted([*timeline, added], key=lambda stored: stored.t)


def test_a_lease_of_the_earlier_install_is_named_with_the_ca_bundle_that_it_held_up():
    assert cited_kinds("lease-left-behind") == {"lease-request", "ca-injected"}
    assert "kube-system/gate" in only_finding(found("lease-left-behind"), SLOW).summary


def test_a_lease_that_a_replica_waits_for_while_another_leads_is_not_blamed():
    assert any(event.kind == "lease-request" for event in timeline_of("injects-late"))
    assert cited_kinds("injects-late") == {"ca-injected"}


@pytest.mark.parametrize(("secret", "expected"), [("gate-tls", {"certificate-issued"}), ("unrelated", set())])
def test_a_secret_is_blamed_only_if_the_server_mounts_it(secret, expected):
    issued = events.CertificateIssued(secret=secret, subject=f"Secret/{secret}", namespace="acme")
    timeline = with_event(without("injects-late", "ca-injected"), issued, before_the_end=1)
    assert cited_kinds("injects-late", timeline) == expected


@pytest.mark.parametrize(
    ("event", "before_the_end"),
    [
        (phase(phases.STOP), 25),
        (phase(phases.RENEW), 25),
        (events.DeadlineMissed(reason="answer"), -1),
    ],
    ids=["hookrace stopped the server", "the certificate was renewed", "it never answered"],
)
def test_failures_with_another_explanation_are_not_reported(event, before_the_end):
    timeline = with_event(without("injects-late", "release-up"), event, before_the_end=before_the_end)
    assert SLOW not in ids_of(found("injects-late", timeline))


def test_the_time_in_which_a_pod_is_not_ready_does_not_count():
    timeline = timeline_of("injects-late")
    pod = next(event for event in timeline if event.kind == "pod-ready" and event.lane == "webhook")
    unready = events.PodUnready(subject=pod.subject, namespace=pod.namespace)
    assert SLOW not in ids_of(found("injects-late", with_event(timeline, unready, before_the_end=25)))


@pytest.mark.parametrize(
    ("reason", "is_reported"), [("connection refused", True), ("an error on the server (500)", False)]
)
def test_only_calls_that_do_not_reach_the_server_count(reason, is_reported):
    timeline = with_error(timeline_of("injects-late"), "admission", failed_call(reason))
    assert (SLOW in ids_of(found("injects-late", timeline))) == is_reported


def test_a_server_that_is_ready_too_early_gets_only_that_finding():
    refusing = with_error(timeline_of("injects-late"), "admission", failed_call("connection refused"))
    assert only_finding(found("injects-late", refusing), SLOW).repeats == ["ready-too-early"]
    assert only_finding(found("injects-late"), SLOW).repeats == []
