"""Calls that a rolling restart loses to the new pods or to the old ones."""

import pytest
from installs.faults import add_document, match_resource
from unit.checks.replay import (
    failed_call,
    found,
    found_in,
    ids_of,
    only_finding,
    subject_of,
    timeline_of,
    with_error,
    without,
)
from unit.recordings import FAULTS

from hookrace.core.kube import dig

ONE_REPLICA = ("replicas: 2", "replicas: 1")
CONTROLLER_RUNTIME = ("mountPath: /tls", "mountPath: /tmp/k8s-webhook-server/serving-certs")
RECREATE = ("  replicas:", "  strategy: {type: Recreate}\n  replicas:")
IGNORE, MUTATING = ("Policy: Fail", "Policy: Ignore"), ("kind: Validating", "kind: Mutating")
MAY_CREATE_LEASES = add_document(
    """\
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader, namespace: acme}
rules: [{apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leader, namespace: acme}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader}
subjects: [{kind: ServiceAccount, name: default, namespace: acme}]"""
)


def test_a_missing_readiness_probe_is_found_even_if_a_slow_node_spares_every_call():
    assert ids_of(found("readiness", without("readiness", "admission", "listening"))) == ["ready-too-early"]


def test_a_real_pod_that_is_seen_ready_with_its_port_closed_is_found_with_no_call_lost():
    timeline = timeline_of("stops-at-once-fixed")
    ready = next(event for event in reversed(timeline) if event.kind == "pod-ready" and event.lane == "webhook")
    closed = ready.model_copy(update={"kind": "ready-and-closed"})
    assert ids_of(found("stops-at-once-fixed", [*timeline, closed])) == ["ready-too-early"]


@pytest.mark.parametrize("strategy", ["Recreate", "RollingUpdate"])
def test_the_patch_for_readiness_also_corrects_a_strategy_that_would_lose_calls(strategy):
    subject = subject_of("readiness", ("  replicas:", f"  strategy: {{type: {strategy}}}\n  replicas:"))
    finding = only_finding(found_in(timeline_of("readiness"), subject), "ready-too-early")
    assert bool(dig(finding.patch, "spec", "strategy")) == (strategy == "Recreate")


@pytest.mark.parametrize(
    ("edits", "severity"),
    [
        ((), "warning"),
        ((ONE_REPLICA,), "info"),
        ((("      containers:", "      terminationGracePeriodSeconds: 60\n      containers:"),), "info"),
        ((CONTROLLER_RUNTIME,), "warning"),
    ],
)
@pytest.mark.parametrize("spares_every_call", [False, True])
def test_a_stand_ins_gap_is_a_warning_with_a_patch_only_if_the_manifest_causes_it(edits, severity, spares_every_call):
    timeline = without("shutdown", "admission") if spares_every_call else timeline_of("shutdown")
    (gap,) = found_in(timeline, subject_of("shutdown", *edits))
    assert (gap.id, gap.severity, bool(gap.patch)) == ("rollout-gap", severity, severity == "warning")
    assert dig(gap.patch, "spec", "strategy") is None


def test_with_no_call_lost_there_is_a_gap_only_if_a_stand_in_stopped_abruptly_under_requests():
    spared = without("shutdown", "admission")
    assert found_in(spared, subject_of("shutdown", *FAULTS["shutdown"].control)) == []
    assert found_in(spared, subject_of("shutdown", real=True)) == []
    for kind in ("pod-terminating", "calls-sent"):
        assert found("shutdown", without("shutdown", "admission", kind)) == []


@pytest.mark.parametrize(
    ("edits", "severity"),
    [
        ((IGNORE,), "info"),
        ((IGNORE, MUTATING), "info"),
        ((IGNORE, MUTATING, match_resource("pods")), "info"),
        ((IGNORE, MUTATING, match_resource("pods"), RECREATE), "warning"),
    ],
)
def test_the_gap_of_a_best_effort_webhook_is_the_authors_choice(edits, severity):
    (gap,) = found_in(timeline_of("shutdown"), subject_of("shutdown", *edits))
    assert (gap.id, gap.severity) == ("rollout-gap", severity)


@pytest.mark.parametrize(
    ("edits", "severity"),
    [
        ((ONE_REPLICA,), "info"),
        ((ONE_REPLICA, match_resource("configmaps")), "info"),
        ((MAY_CREATE_LEASES,), "info"),
        ((MAY_CREATE_LEASES, match_resource("configmaps")), "warning"),
    ],
)
def test_an_inferred_gap_is_info_with_a_patch_unless_the_replicas_are_there_for_the_webhook(edits, severity):
    (gap,) = found_in(timeline_of("shutdown"), subject_of("shutdown", CONTROLLER_RUNTIME, *edits))
    assert (gap.severity, bool(gap.patch)) == (severity, True)


@pytest.mark.parametrize(
    ("edits", "severity"),
    [
        ((), "warning"),
        ((("containerPort: 9443", "containerPort: 9443, hostPort: 9443"),), "info"),
        ((("volumes: [", "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}, "),), "info"),
    ],
)
def test_a_strategy_that_frees_a_port_or_a_volume_first_is_the_authors_choice(edits, severity):
    recreate = ("  replicas: 2", "  strategy: {type: Recreate}\n  replicas: 1")
    (gap,) = found_in(timeline_of("shutdown"), subject_of("shutdown", recreate, *edits))
    assert (gap.severity, bool(gap.patch)) == (severity, severity == "warning")


def test_a_webhook_at_a_url_has_no_rollout_to_lose_calls_in():
    at_a_url = ("service: {name: gate, namespace: acme, path: /check}", "url: https://far.invalid")
    assert found_in(timeline_of("shutdown"), subject_of("shutdown", at_a_url)) == []


@pytest.mark.parametrize(("recording", "has_a_patch"), [("stops-at-once", True), ("drops-connections", False)])
def test_a_real_server_gets_a_pre_stop_sleep_only_if_it_stops_listening_too_soon(recording, has_a_patch):
    (gap,) = found(recording)
    assert (gap.id, gap.basis, bool(gap.patch)) == ("rollout-gap", "observed", has_a_patch)


@pytest.mark.parametrize(("replicas", "severity"), [(1, "info"), (2, "warning")])
def test_an_early_ready_pod_under_ignore_is_a_warning_only_if_the_server_is_meant_to_stay_up(replicas, severity):
    edits = (IGNORE, MUTATING, match_resource("pods"), ("replicas: 1", f"replicas: {replicas}"))
    finding = only_finding(found_in(timeline_of("readiness"), subject_of("readiness", *edits)), "ready-too-early")
    assert finding.severity == severity


@pytest.mark.parametrize(("operations", "severity"), [("CREATE", "info"), ("CREATE, UPDATE", "warning")])
def test_a_short_gap_is_info_if_only_the_creation_of_pods_can_fail(operations, severity):
    (gap,) = found_in(timeline_of("shutdown"), subject_of("shutdown", match_resource("pods", operations)))
    assert (gap.id, gap.severity) == ("rollout-gap", severity)


def _with_last_call_changed(recording, *, later_by=0.0, error=""):
    timeline = timeline_of(recording)
    last = next(event for event in reversed(timeline) if event.kind == "admission" and event.bad)
    (changed,) = with_error([last], "admission", error) if error else [last]
    timeline[timeline.index(last)] = changed.model_copy(update={"t": last.t + later_by})
    return timeline


@pytest.mark.parametrize(
    ("change", "severity"),
    [({}, "info"), ({"later_by": 1.5}, "warning"), ({"error": failed_call("connection refused")}, "warning")],
)
def test_calls_that_are_cut_off_for_a_moment_are_info_unless_a_connection_is_refused(change, severity):
    (gap,) = found("drops-connections", _with_last_call_changed("drops-connections", **change))
    assert (gap.id, gap.severity) == ("rollout-gap", severity)


def test_a_server_that_stops_listening_at_once_gets_a_warning_even_if_every_lost_call_was_cut_off():
    (gap,) = found("stops-at-once", with_error(timeline_of("stops-at-once"), "admission", failed_call("EOF")))
    assert (gap.severity, bool(gap.patch)) == ("warning", True)
