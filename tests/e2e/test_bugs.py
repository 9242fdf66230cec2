"""Four real bugs and their fixes. The fifth bug is in test_schema_tightening.py."""

import re

import pytest
from e2e.outcome_queries import (
    admission_attempts,
    assert_healthy,
    events,
    mutated_and_unmutated,
    time_of,
    verdict_and_cause,
)

from hookrace import assert_no_crashing_pods


def created_pods(outcome, component):
    return [pod for pod in events(outcome, "pod-created") if pod.data["component"] == component]


@pytest.mark.long
@pytest.mark.hookrace("sidecar-race", design=["fail", "native-sidecar"])
def test_fail_restarts_only_the_workload_that_creates_pods(outcome):
    """A native sidecar has the same race as an ordinary one."""
    assert verdict_and_cause(outcome) == ("degraded", "webhook-not-ready")
    assert "127.0.0.1:9443: connect: connection refused" in admission_attempts(outcome, "refused")[0].data["error"]
    assert mutated_and_unmutated(outcome) == (2, 0)
    assert (
        created_pods(outcome, "control")[0].t < time_of(outcome, "listening") < created_pods(outcome, "tolerant")[0].t
    )
    assert outcome.rollout.complete
    # The workload exits once for each of its refused requests, so the audit log gives the number of restarts.
    own_refusals = [
        request for request in admission_attempts(outcome, "refused") if request.data["user"].endswith(":creates-pods")
    ]
    assert [restart.component for restart in outcome.restarts] == ["creates-pods" for _ in own_refusals]
    assert_no_crashing_pods(outcome, allow={"creates-pods": len(own_refusals)})
    with pytest.raises(AssertionError, match=f"is allowed {len(own_refusals) - 1}"):
        assert_no_crashing_pods(outcome, allow={"creates-pods": len(own_refusals) - 1})
    with pytest.raises(AssertionError, match=r"(?s)exit code 1 \(Error\), linked to the webhook.*cannot create a pod"):
        assert_no_crashing_pods(outcome)


@pytest.mark.long
@pytest.mark.hookrace("sidecar-race", design="ignore")
def test_no_controller_replaces_the_pods_that_missed_the_mutation(outcome):
    assert verdict_and_cause(outcome) == ("degraded", "webhook-not-ready")
    assert (outcome.admission.rejected, mutated_and_unmutated(outcome)) == (0, (0, 2))
    assert events(outcome, "pod-terminating") == []
    assert outcome.restarts == []
    assert outcome.rollout.complete


@pytest.mark.long
@pytest.mark.hookrace("sidecar-race", design="native-sidecar-gated")
def test_a_gated_native_sidecar_keeps_the_api_server_from_starting(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "startup-deadlock")
    assert time_of(outcome, "api-down") < time_of(outcome, "deadline-missed") < time_of(outcome, "api-up")


@pytest.mark.long
@pytest.mark.hookrace("sidecar-race", design="register-when-ready")
def test_registering_after_the_sidecar_listens_avoids_the_race(outcome):
    assert time_of(outcome, "listening") < time_of(outcome, "configuration-written")
    assert_healthy(outcome, mutated=2)


@pytest.mark.hookrace("cert-phase", ordering="same-phase")
def test_the_kubelets_backoff_makes_a_17_s_lag_miss_a_28_s_deadline(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "certificate-late")
    assert time_of(outcome, "container-started") - time_of(outcome, "pod-created") >= 31.5
    assert re.match(r"Secret \d+ s late; the kubelet's backoff added \d+ s", "; ".join(outcome.cause.chain))
    assert (outcome.admission.rejected, outcome.restarts, outcome.rollout.complete) == (0, [], False)


@pytest.mark.hookrace("cert-phase", ordering="cert-first")
def test_issuing_the_certificate_one_phase_earlier_meets_the_deadline(outcome):
    assert_healthy(outcome, mutated=0)
    assert 17 <= outcome.rollout.webhook_seconds <= 28


@pytest.mark.long
@pytest.mark.own_cluster
@pytest.mark.hookrace("bootstrap-deadlock", design="reject")
def test_refusing_pods_without_nodes_deadlocks_the_join(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "bootstrap-deadlock")
    assert outcome.admission.rejected > 0
    assert mutated_and_unmutated(outcome) == (0, 0)
    assert events(outcome, "csr-filed") and not events(outcome, "csr-approved")
    assert not outcome.rollout.complete


@pytest.mark.long
@pytest.mark.own_cluster
@pytest.mark.hookrace("bootstrap-deadlock", design=["allow-unmutated", "decide-without-nodes"])
def test_either_fix_lets_the_worker_join(outcome):
    assert time_of(outcome, "csr-filed") < time_of(outcome, "csr-approved") < events(outcome, "node-joined")[-1].t
    assert created_pods(outcome, "latecomer")[0].data["mutated"]
    if outcome.params["design"] == "allow-unmutated":
        assert verdict_and_cause(outcome) == ("degraded", "not-mutated")
        assert [pod.data["mutated"] for pod in created_pods(outcome, "approver")] == [False]
        assert outcome.rollout.complete
    else:
        assert_healthy(outcome, mutated=2)


def selector_writers(outcome):
    changes = events(outcome, "configuration-changed")
    return [change.data["manager"] for change in changes if change.data["field"].endswith(".namespaceSelector")]


@pytest.mark.hookrace("selector-fight", design="overwrite")
def test_overwriting_the_selector_causes_an_endless_reconcile_fight(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "reconcile-fight")
    assert re.fullmatch(
        r"admissionsenforcer and toy-operator .*namespaceSelector, at [\d.]+ writes a second\.", outcome.cause.summary
    )


@pytest.mark.hookrace("selector-fight", design="opt-out", opt_out_by=["label", "annotation"])
@pytest.mark.hookrace("selector-fight", design="keep-live-selector")
def test_either_fix_ends_the_fight(outcome):
    assert_healthy(outcome)
    assert selector_writers(outcome) == ([] if outcome.params["design"] == "opt-out" else ["admissionsenforcer"])


@pytest.mark.hookrace("selector-fight", design="server-side-apply")
def test_server_side_apply_turns_the_fight_into_a_conflict(outcome):
    assert verdict_and_cause(outcome) == ("stuck", "field-conflict")
    assert selector_writers(outcome) == ["admissionsenforcer"]
