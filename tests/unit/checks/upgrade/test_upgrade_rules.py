"""Upgrades that fail, lose calls, or reject what the earlier release accepted."""

import pytest
from installs.faults import BASE_INSTALL
from installs.inputs import Install
from unit.checks.replay import (
    GATE,
    GATE_KEY,
    GATE_SERVER,
    failed_call,
    found,
    found_in,
    ids_of,
    in_order,
    only_finding,
    phase,
    subject_of,
    timeline_of,
    with_error,
    without,
)

from hookrace.core import events, phases

PLACEHOLDER = ("clientConfig: {", "clientConfig: {caBundle: Cg==, ")


def in_upgrade(subject, *observed):
    return found_in(in_order(phase(phases.UPGRADE), *observed), subject)


def tightened(crd, field, reason):
    return events.SchemaRejectsEarlierObject(
        subject=f"CustomResourceDefinition/{crd}", obj="{}", field=field, error="no", reason=reason
    )


def test_one_changed_bound_is_one_finding_wherever_its_type_is_used(tmp_path):
    same = [tightened("a", "spec.size", "over 5"), tightened("b", "spec.x.size", "over 5")]
    others = [tightened("b", "spec.size", "over 7"), tightened("b", "spec.count", "over 5")]
    first, *rest = in_upgrade(BASE_INSTALL.read(tmp_path), *same, *others)
    assert (first.key, first.earlier_keys) == ("schema-tightened:a:spec.size", ["schema-tightened:b:spec.x.size"])
    assert [finding.key for finding in rest] == ["schema-tightened:b:spec.size", "schema-tightened:b:spec.count"]


@pytest.mark.parametrize(
    ("observed", "key"),
    [
        (events.ReleaseFailed(verb="upgrade", error="field is immutable", **GATE_SERVER), "refused/acme"),
        (events.ReleaseFailed(verb="rollback", error="no", **GATE_SERVER), "rollback/acme"),
        (events.ToolFailed(tool="kubectl", reason="webhook-call", error="no", **GATE_SERVER), "webhook-call/acme"),
        (events.DeadlineMissed(reason="ready", **GATE_SERVER), "incomplete/acme"),
    ],
)
def test_each_way_to_fail_has_a_key_of_its_own(tmp_path, observed, key):
    (finding,) = in_upgrade(BASE_INSTALL.read(tmp_path), observed)
    assert (finding.key, finding.severity) == (f"upgrade-fails:Deployment/gate:{key}", "error")


@pytest.mark.parametrize("bundle", ["Cg==", '""'])
def test_a_conflict_over_a_ca_bundle_is_patched_by_leaving_it_out(tmp_path, bundle):
    conflict = events.ReleaseFailed(verb="upgrade", error='conflict with "cainjector": .clientConfig.caBundle')
    finding = only_finding(
        in_upgrade(BASE_INSTALL.edited(PLACEHOLDER, ("Cg==", bundle)).read(tmp_path), conflict), "upgrade-fails"
    )
    assert finding.patch["webhooks"] == [{"name": GATE, "clientConfig": {"caBundle": None}}]


@pytest.mark.parametrize(
    ("install", "basis"), [(Install("cases/issues-its-own/install.yaml"), "stand-in"), (BASE_INSTALL, "observed")]
)
def test_a_conflict_with_what_a_replaced_program_wrote_rests_on_its_stand_in(tmp_path, install, basis):
    conflict = events.ReleaseFailed(verb="upgrade", error='applying gate: conflict with "x": .clientConfig.caBundle')
    assert only_finding(in_upgrade(install.read(tmp_path), conflict), "upgrade-fails").basis == basis


def test_conflicts_over_several_ca_bundles_are_one_finding_that_has_all_their_keys(tmp_path):
    subjects = ["ValidatingWebhookConfiguration/gate", "MutatingWebhookConfiguration/gate"]
    error = 'conflict with "cainjector": .clientConfig.caBundle'
    conflicts = [events.ReleaseFailed(verb="upgrade", subject=subject, error=error) for subject in subjects]
    (finding,) = in_upgrade(BASE_INSTALL.edited(PLACEHOLDER).read(tmp_path), *conflicts)
    assert {f"upgrade-fails:{subject}:refused" for subject in subjects} <= set(finding.every_key)


def test_the_advice_for_any_other_conflict_names_its_field(tmp_path):
    conflict = events.ReleaseFailed(verb="upgrade", error='Apply failed with 1 conflict: conflict with "x": .rules')
    (finding,) = in_upgrade(BASE_INSTALL.read(tmp_path), conflict)
    assert ".rules" in finding.fix


@pytest.mark.parametrize(("is_starved", "expected"), [(True, []), (False, ["upgrade-gap"])])
def test_calls_are_not_lost_to_the_upgrade_if_an_untouched_stand_in_failed_its_probes(is_starved, expected):
    timeline = with_error(
        without("new-path", "pod-terminating", "service-created"), "admission", failed_call("connection refused")
    )
    start = next(event for event in timeline if event.data.get("phase") == phases.UPGRADE)
    unready = events.PodUnready(t=start.t + 0.001, lane="webhook").to_stored_event()
    timeline = sorted([*timeline, unready] if is_starved else timeline, key=lambda event: event.t)
    assert ids_of(found("new-path", timeline)) == expected


@pytest.mark.parametrize(("broken", "expected"), [([GATE_KEY], []), ([], ["upgrade-gap"])])
def test_calls_are_not_lost_to_the_upgrade_if_their_webhook_was_broken_before(tmp_path, broken, expected):
    error = failed_call("connection refused")
    lost = events.Admission(
        result="refused", webhook=GATE, verb="create", resource="widgets", dry_run=True, error=error
    )
    timeline = in_order(events.ReleaseUp(broken=broken), phase(phases.UPGRADE), lost, events.CallsSent(calls={}))
    assert ids_of(found_in(timeline, BASE_INSTALL.read(tmp_path))) == expected


@pytest.mark.parametrize(("managers", "expected"), [(["kubectl", "cainjector"], ["upgrade-gap"]), (["kubectl"], [])])
def test_a_placeholder_that_overwrites_an_injected_ca_is_a_gap_with_no_call_lost(tmp_path, managers, expected):
    subject = BASE_INSTALL.edited(PLACEHOLDER).read(tmp_path)
    change = {"field": f"webhooks[{GATE}].clientConfig.caBundle", **events.about(subject.install.configurations[0])}
    changes = [events.ConfigurationChanged(manager=manager, **change) for manager in managers]
    shown = in_upgrade(subject, *changes, events.CallsSent(calls={}))
    assert [finding.id for finding in shown if finding.patch] == expected


@pytest.mark.parametrize(
    ("left_out", "expected"), [((), ["upgrade-gap"]), (("pod-terminating", "service-created"), [])]
)
def test_a_call_to_a_stand_in_that_times_out_is_lost_only_if_a_pod_or_a_service_changed(left_out, expected):
    timeline = with_error(without("new-path", *left_out), "admission", failed_call("context deadline exceeded"))
    assert ids_of(found("new-path", timeline)) == expected


def test_a_loss_that_any_rollout_has_is_left_to_the_rollouts_own_finding():
    subject = subject_of("new-path", ("readinessProbe:", "livenessProbe:"))
    (gap,) = found_in(with_error(timeline_of("new-path"), "admission", failed_call("connection refused")), subject)
    assert sorted(gap.repeats) == ["ready-too-early", "rollout-gap"]


@pytest.mark.parametrize(("is_gone", "severity"), [(True, "error"), (False, "warning")])
def test_a_webhook_that_a_rollback_does_not_restore(tmp_path, is_gone, severity):
    (finding,) = in_upgrade(
        BASE_INSTALL.read(tmp_path), phase(phases.ROLL_BACK), events.NotRolledBack(key=GATE_KEY, is_gone=is_gone)
    )
    assert (finding.key, finding.severity) == ("upgrade-gap:Deployment/acme/gate:rollback", severity)
