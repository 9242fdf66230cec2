"""Four real bugs, each beside its fixes. The fifth is in test_schema_tightening.py."""

import re

import pytest
from e2e.outcome_queries import assert_untroubled, attempts, diagnosis, events, pods, when

from hookrace import assert_no_crashing_pods


def created(outcome, component):
    return [each for each in events(outcome, "pod-created") if each.data["component"] == component]


@pytest.mark.long
@pytest.mark.hookrace("sidecar-race", design=["fail", "native-sidecar"])
def test_fail_restarts_only_the_workload_that_creates_pods(outcome):
    """A native sidecar has the same race as an ordinary one."""
    assert diagnosis(outcome) == ("degraded", "webhook-not-ready")
    assert "127.0.0.1:9443: connect: connection refused" in attempts(outcome, "refused")[0].data["error"]
    assert pods(outcome) == (2, 0)
    assert created(outcome, "control")[0].t < when(outcome, "listening") < created(outcome, "tolerant")[0].t
    assert outcome.rollout.complete
    # Each refusal of its own request ends it once, so the audit log says how many restarts there must be.
    its_refusals = [each for each in attempts(outcome, "refused") if each.data["user"].endswith(":creates-pods")]
    assert [each.component for each in outcome.restarts] == ["creates-pods" for _ in its_refusals]
    assert_no_crashing_pods(outcome, allow={"creates-pods": len(its_refusals)})
    with pytest.raises(AssertionError, match=f"is allowed {len(its_refusals) - 1}"):
        assert_no_crashing_pods(outcome, allow={"creates-pods": len(its_refusals) - 1})
    with pytest.raises(AssertionError, match=r"(?s)exit code 1 \(Error\), linked to the webhook.*cannot create a pod"):
        assert_no_crashing_pods(outcome)


@pytest.mark.long
@pytest.mark.hookrace("sidecar-race", design="ignore")
def test_no_controller_replaces_the_pods_that_missed_the_mutation(outcome):
    assert diagnosis(outcome) == ("degraded", "webhook-not-ready")
    assert (outcome.admission.rejected, pods(outcome)) == (0, (0, 2))
    assert events(outcome, "pod-terminating") == []
    assert outcome.restarts == []
    assert outcome.rollout.complete


@pytest.mark.long
@pytest.mark.hookrace("sidecar-race", design="native-sidecar-gated")
def test_a_gated_native_sidecar_keeps_the_api_server_from_starting(outcome):
    assert diagnosis(outcome) == ("stuck", "startup-deadlock")
    assert when(outcome, "api-down") < when(outcome, "deadline-missed") < when(outcome, "api-up")


@pytest.mark.long
@pytest.mark.hookrace("sidecar-race", design="register-when-ready")
def test_registering_once_the_sidecar_listens_closes_the_window(outcome):
    assert when(outcome, "listening") < when(outcome, "configuration-written")
    assert_untroubled(outcome, mutated=2)


@pytest.mark.hookrace("cert-phase", ordering="same-phase")
def test_the_kubelets_backoff_makes_a_17_s_lag_miss_a_28_s_deadline(outcome):
    assert diagnosis(outcome) == ("stuck", "certificate-late")
    assert when(outcome, "container-started") - when(outcome, "pod-created") >= 31.5
    assert re.match(r"Secret \d+ s late; the kubelet's backoff added \d+ s", "; ".join(outcome.cause.chain))
    assert (outcome.admission.rejected, outcome.restarts, outcome.rollout.complete) == (0, [], False)


@pytest.mark.hookrace("cert-phase", ordering="cert-first")
def test_the_certificate_one_phase_earlier_meets_it(outcome):
    assert_untroubled(outcome, mutated=0)
    assert 17 <= outcome.rollout.webhook_seconds <= 28


@pytest.mark.long
@pytest.mark.own_cluster
@pytest.mark.hookrace("bootstrap-deadlock", design="reject")
def test_refusing_pods_without_nodes_deadlocks_the_join(outcome):
    assert diagnosis(outcome) == ("stuck", "bootstrap-deadlock")
    assert outcome.admission.rejected > 0
    assert pods(outcome) == (0, 0)
    assert events(outcome, "csr-filed") and not events(outcome, "csr-approved")
    assert not outcome.rollout.complete


@pytest.mark.long
@pytest.mark.own_cluster
@pytest.mark.hookrace("bootstrap-deadlock", design=["allow-unmutated", "decide-without-nodes"])
def test_either_fix_lets_the_worker_join(outcome):
    assert when(outcome, "csr-filed") < when(outcome, "csr-approved") < events(outcome, "node-joined")[-1].t
    assert created(outcome, "latecomer")[0].data["mutated"]
    if outcome.params["design"] == "allow-unmutated":
        assert diagnosis(outcome) == ("degraded", "not-mutated")
        assert [each.data["mutated"] for each in created(outcome, "approver")] == [False]
        assert outcome.rollout.complete
    else:
        assert_untroubled(outcome, mutated=2)


def selector_writers(outcome):
    changes = events(outcome, "configuration-changed")
    return [each.data["manager"] for each in changes if each.data["field"].endswith(".namespaceSelector")]


@pytest.mark.hookrace("selector-fight", design="overwrite")
def test_overwriting_the_selector_never_ends(outcome):
    assert diagnosis(outcome) == ("stuck", "reconcile-fight")
    assert re.fullmatch(
        r"admissionsenforcer and toy-operator .*namespaceSelector, at [\d.]+ writes a second\.", outcome.cause.summary
    )


@pytest.mark.hookrace("selector-fight", design="opt-out", opt_out_by=["label", "annotation"])
@pytest.mark.hookrace("selector-fight", design="keep-live-selector")
def test_either_fix_ends_the_fight(outcome):
    assert_untroubled(outcome)
    assert selector_writers(outcome) == ([] if outcome.params["design"] == "opt-out" else ["admissionsenforcer"])


@pytest.mark.hookrace("selector-fight", design="server-side-apply")
def test_server_side_apply_turns_the_fight_into_a_conflict(outcome):
    assert diagnosis(outcome) == ("stuck", "field-conflict")
    assert selector_writers(outcome) == ["admissionsenforcer"]
