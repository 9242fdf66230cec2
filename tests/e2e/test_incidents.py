"""The built-in incident scenarios, each with its fault and with its fix."""

import json

import pytest
from e2e.outcome_queries import (
    admission_attempts,
    assert_healthy,
    assert_refused_then_mutated,
    events,
    mutated_and_unmutated,
    time_of,
    verdict_and_cause,
)

hookrace = pytest.mark.hookrace


@hookrace("ready-too-early", readiness="tls")
@hookrace("ca-injected-late", ordering="verified")
@hookrace("self-deadlock", selector="excludes-itself")
@hookrace("hanging-webhook", design="answers")
def test_the_fix_leaves_nothing_to_report(outcome):
    assert_healthy(outcome)


@hookrace("ready-too-early", readiness="early")
def test_ready_before_listening_refuses_pods(outcome):
    assert_refused_then_mutated(outcome)
    assert (
        time_of(outcome, "pod-ready", "webhook")
        < admission_attempts(outcome, "refused")[0].t
        < time_of(outcome, "listening")
    )
    assert outcome.cause.id == "webhook-not-ready"
    assert "Ready before its TLS port" in outcome.cause.summary


@hookrace("ca-injected-late", ordering="cert-first")
def test_a_late_ca_bundle_refuses_pods(outcome):
    assert_refused_then_mutated(outcome)
    assert outcome.cause.id == "ca-bundle-mismatch"


@hookrace("ca-rotation")
def test_only_a_bundle_with_both_cas_survives_a_rotation(outcome):
    assert events(outcome, "ca-injected")[-1].t < time_of(outcome, "certificate-reloaded")
    if outcome.params["bundle"] == "both-cas":
        assert_healthy(outcome)
        assert outcome.requests.admitted > 10
    else:
        assert verdict_and_cause(outcome) == ("delayed", "ca-bundle-mismatch")


@pytest.mark.long
@hookrace("certificate-read-once", server="reloads")
def test_a_certificate_that_is_reloaded_does_not_expire(outcome):
    assert_healthy(outcome)


@pytest.mark.long
@hookrace("certificate-read-once", server="reads-once")
def test_a_certificate_that_is_read_once_expires(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "certificate-expired")
    assert len(events(outcome, "certificate-issued")) == 2
    assert mutated_and_unmutated(outcome) == (0, 0)


@pytest.mark.long
@hookrace("certificate-read-once", server="reads-once-pooled")
def test_a_pooled_connection_hides_the_expiry(outcome):
    assert_healthy(outcome)
    assert not events(outcome, "certificate-reloaded")
    assert (
        time_of(outcome, "pod-created", "workload")
        > time_of(outcome, "certificate-issued") + outcome.params["lifetime"]
    )


@hookrace("self-deadlock", selector="matches-itself")
def test_a_webhook_that_matches_itself_never_comes_back(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "self-deadlock")
    assert len(events(outcome, "pod-created", "webhook")) == 1
    assert outcome.rollout.webhook_seconds is None


@hookrace("rolling-restart")
def test_only_a_shutdown_delay_loses_no_calls(outcome):
    assert len(events(outcome, "pod-deleted", "webhook")) == 2
    assert outcome.requests.admitted > 10
    if outcome.params["shutdown_delay"]:
        assert_healthy(outcome)
    else:
        assert verdict_and_cause(outcome) == ("delayed", "webhook-terminating")


@hookrace("orphaned-configuration")
def test_an_orphaned_configuration_keeps_a_namespace_terminating(outcome):
    namespaces = {
        obj["status"]["phase"] for obj in json.loads(outcome.files["objects.json"]) if obj["kind"] == "Namespace"
    }
    if outcome.params["uninstall"] == "configuration-first":
        assert (outcome.verdict, namespaces) == ("healthy", {"Active"})
        assert events(outcome, "namespace-deleted")
    else:
        assert verdict_and_cause(outcome) == ("stuck", "service-missing")
        assert namespaces == {"Active", "Terminating"}


@hookrace("hanging-webhook", design=["hangs", "short-timeout"])
def test_ignore_still_costs_the_whole_timeout(outcome):
    assert verdict_and_cause(outcome) == ("degraded", "webhook-timeout")
    assert mutated_and_unmutated(outcome) == (0, 1)
    assert admission_attempts(outcome, "failed-open")[0].data["seconds"] >= (
        10 if outcome.params["design"] == "hangs" else 3
    )
