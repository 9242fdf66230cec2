"""Timelines that are hard to stage on a cluster. The usual ones are in tests/e2e/test_causes.py."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookrace.analysis.judge import judge
from hookrace.core.result import Event

NO_ENDPOINTS = 'failed calling webhook "w": no endpoints available for service "s"'


def event(t, kind, lane="workload", subject="", bad=False, **data):
    return Event(t=t, lane=lane, kind=kind, subject=subject, namespace="n", bad=bad, data=data, text=kind)


def attempt(t, result, error="", user="system:serviceaccount:kube-system:replicaset-controller", probe=False):
    facts = {
        "webhook": "w",
        "namespace": "n",
        "verb": "create",
        "resource": "pods",
        "dry_run": False,
        "seconds": 0,
        "mutated": result == "admitted",
    }
    return event(t, "admission", bad=result != "admitted", result=result, error=error, user=user, probe=probe, **facts)


def pod(t, name="app", lane="workload", missing=None):
    return event(
        t,
        "pod-created",
        lane,
        f"Pod/{name}",
        namespace="n",
        component=name,
        account="a",
        mutated=not missing,
        missing=missing,
    )


def crash(t, log):
    facts = {"subject": "Pod/app", "container": "c", "bad": True}
    return [
        event(t, "container-exited", exit_code=1, reason="Error", log=[log], **facts),
        event(t + 1, "container-restarted", count=1, **facts),
    ]


def test_the_chain_of_two_backoffs():
    outcome = judge(
        [
            event(0, "configuration-written", "configuration", "C", webhooks=[{"name": "w", "service": "n/s"}]),
            event(0, "certificate-requested", "certificate", secret="tls"),
            event(0.5, "mount-failed", "certificate", "Pod/hook", secret="tls"),
            attempt(1, "refused", NO_ENDPOINTS),
            event(17, "certificate-issued", "certificate", "Secret/tls"),
            event(17, "ca-injected", "certificate", "C"),
            attempt(21, "refused", NO_ENDPOINTS),
            event(32, "container-started", "webhook", "Pod/hook"),
            event(33, "pod-ready", "webhook", "Pod/hook"),
            event(33, "endpoints", "webhook", service="n/s", ready=1),
            attempt(45, "admitted"),
        ]
    )
    assert outcome.cause.id == "certificate-late"
    assert outcome.cause.chain == [
        "Secret 17 s late",
        "the kubelet's backoff added 15 s",
        "pod refused 2 times",
        "the ReplicaSet's backoff added 12 s",
    ]
    assert [(window.start, window.end) for window in outcome.exposed] == [(0, 33)]


@pytest.mark.parametrize(
    ("before", "log", "blamed"),
    [
        ([pod(1, missing="TOKEN")], "TOKEN is not set", True),
        ([pod(1, missing="TOKEN")], "out of cheese", False),
        ([pod(1), attempt(19, "refused", NO_ENDPOINTS, user="system:serviceaccount:n:a")], "out of cheese", True),
        ([pod(1), attempt(2, "refused", NO_ENDPOINTS, user="system:serviceaccount:n:a")], "out of cheese", False),
        ([pod(1), attempt(19, "refused", NO_ENDPOINTS)], "out of cheese", False),
    ],
)
def test_a_restart_is_blamed_only_on_evidence(before, log, blamed):
    assert [restart.blamed_on_webhook for restart in judge([*before, *crash(20, log)]).restarts] == [blamed]


def test_an_unfamiliar_error_is_not_guessed_at():
    assert judge([attempt(1, "refused", "the moon is full")]).cause.id == "unknown"


def test_the_harness_probes_do_not_count():
    outcome = judge([attempt(1, "refused", NO_ENDPOINTS, probe=True), attempt(2, "admitted")])
    assert (outcome.verdict, outcome.admission.rejected) == ("healthy", 0)


@pytest.mark.parametrize(("writes", "verdict"), [(3, "healthy"), (12, "degraded")])
def test_a_hand_over_is_not_a_fight(writes, verdict):
    changes = [
        event(t, "configuration-changed", "configuration", "C", field="f", manager="ab"[t % 2]) for t in range(writes)
    ]
    assert judge(changes).verdict == verdict


@pytest.mark.parametrize(("start", "distorted"), [(2, False), (12, True)])
def test_a_slow_node_is_reported(start, distorted):
    events = [event(0, "deadline-set", "install", at=15), pod(0), event(start, "container-started", subject="Pod/app")]
    assert bool(judge([*events, event(start, "rollout-complete", replicas=1)]).distortions) == distorted


HARMS = {
    "error": event(9, "harness-error", "cluster"),
    "stuck": event(8, "deadline-missed", "install"),
    "degraded": pod(2, missing="TOKEN"),
    "delayed": attempt(1, "refused", NO_ENDPOINTS),
}


@given(st.sets(st.sampled_from(list(HARMS))))
def test_the_verdict_is_the_worst_that_applies(harms):
    outcome = judge(sorted((HARMS[harm] for harm in harms), key=lambda event: event.t))
    assert outcome.verdict == next((verdict for verdict in HARMS if verdict in harms), "healthy")
    assert (outcome.cause is None) == (not harms)


def test_rollouts_of_one_name_in_two_namespaces_are_told_apart():
    east, west = (
        event(t, kind, "webhook", "Deployment/twin", replicas=1)
        for t, kind in enumerate(("rollout-started", "rollout-complete"))
    )
    assert judge([east, west]).rollout.complete
    assert not judge([east, west.model_copy(update={"namespace": "west"})]).rollout.complete
