"""The startup matrix on the toy webhook: each failure policy with each install ordering."""

import pytest
from e2e.outcome_queries import (
    admission_attempts,
    assert_healthy,
    assert_refused_then_mutated,
    events,
    mutated_and_unmutated,
    server_startup_seconds,
    time_of,
    verdict_and_cause,
)

from hookrace import Phase

GATED = ["same-phase", "cert-first", "verified"]
SLOW_START = {"startup_delay": 10, "cert_lag": 0}


def matrix(**values):
    return pytest.mark.hookrace("startup-matrix", **values)


def assert_delays_were_real(outcome):
    """A variant that asserts no harm means something only if its delays really happened."""
    assert server_startup_seconds(outcome) >= outcome.params["startup_delay"]
    assert outcome.rollout.webhook_seconds >= outcome.params["startup_delay"] + outcome.params["cert_lag"]


@matrix(failure_policy="Fail", ordering="register-first")
def test_pod_is_refused_and_then_mutated(outcome):
    assert_refused_then_mutated(outcome)
    assert_delays_were_real(outcome)
    assert outcome.rollout.workload_seconds > outcome.rollout.webhook_seconds
    assert outcome.cause.id == ("certificate-late" if outcome.params["cert_lag"] else "webhook-not-ready")


@matrix(failure_policy="Ignore", ordering="register-first")
def test_pod_is_admitted_and_stays_unmutated(outcome):
    assert verdict_and_cause(outcome) == (
        "degraded",
        "certificate-late" if outcome.params["cert_lag"] else "webhook-not-ready",
    )
    assert outcome.admission.rejected == 0
    assert mutated_and_unmutated(outcome) == (0, 1)
    assert admission_attempts(outcome, "failed-open")[0].t < outcome.rollout.webhook_seconds
    assert events(outcome, "pod-deleted", "workload") == []
    assert outcome.restarts == []
    assert outcome.rollout.complete
    assert_delays_were_real(outcome)


@matrix(ordering=GATED)
def test_gated_orderings_create_the_pod_after_the_webhook_answers(outcome):
    assert_healthy(outcome)
    assert_delays_were_real(outcome)
    assert outcome.rollout.workload_seconds > outcome.rollout.webhook_seconds
    missed_secret = any(event.data["secret"] for event in events(outcome, "mount-failed"))
    if outcome.params["ordering"] != "same-phase":
        assert not missed_secret
    elif outcome.params["cert_lag"]:
        assert missed_secret


@matrix(
    failure_policy="Ignore", ordering="register-first", workload="needs-injection", rollout_deadline=60, **SLOW_START
)
def test_an_unmutated_pod_crash_loops_for_ever(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "webhook-not-ready")
    assert (outcome.admission.rejected, mutated_and_unmutated(outcome)) == (0, (0, 1))
    assert {(restart.exit_code, restart.reason, restart.blamed_on_webhook) for restart in outcome.restarts} == {
        (3, "Error", True)
    }
    assert outcome.restarts and events(outcome, "container-restarted")[-1].t > time_of(outcome, "listening")
    assert not outcome.rollout.complete
    assert outcome.rollout.workload_seconds is None


@matrix(failure_policy="Fail", ordering="register-first", workload="needs-injection", **SLOW_START)
def test_the_same_workload_is_only_delayed_when_pods_are_refused(outcome):
    assert_refused_then_mutated(outcome)


@matrix(failure_policy="Fail", ordering="register-first", workload="creates-pods", startup_delay=15, cert_lag=0)
def test_a_controller_that_creates_pods_restarts(outcome):
    assert verdict_and_cause(outcome) == ("degraded", "webhook-not-ready")
    assert outcome.admission.rejected == len(outcome.restarts) > 0
    assert mutated_and_unmutated(outcome) == (1, 0)
    assert {(restart.component, restart.exit_code, restart.blamed_on_webhook) for restart in outcome.restarts} == {
        ("creates-pods", 1, True)
    }
    assert outcome.rollout.complete


@matrix(failure_policy="Fail", ordering="verified", workload="creates-pods", **SLOW_START)
@matrix(failure_policy="Ignore", ordering="verified", workload="needs-injection", **SLOW_START)
@matrix(failure_policy="Ignore", ordering="verified", readiness="early", ca_lag=5, **SLOW_START)
def test_a_dry_run_gate_protects_whatever_else_is_wrong(outcome):
    assert_healthy(outcome)


@matrix(failure_policy="Fail", ordering="cert-first", workload_start="first", startup_delay=0, cert_lag=0)
def test_a_workload_that_starts_first_is_unmutated_under_any_policy(outcome):
    assert verdict_and_cause(outcome) == ("degraded", "not-registered")
    assert (outcome.admission.rejected, mutated_and_unmutated(outcome)) == (0, (0, 1))
    assert outcome.restarts == []
    assert outcome.rollout.complete


@matrix(failure_policy="Fail", ordering=[Phase("Configuration", "in-force"), Phase("*", "mutating")], **SLOW_START)
def test_a_custom_ordering_is_followed(outcome):
    assert time_of(outcome, "configuration-in-force") < time_of(outcome, "pod-created", "webhook")
    assert_healthy(outcome)
