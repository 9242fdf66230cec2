"""Each finding, on a timeline that a real cluster gave and on a near miss. `make timelines` records them again."""

import re
from dataclasses import replace

import pytest
from e2e.together import Checked
from unit.checks.replay import subject_of, timeline_of, without
from unit.recordings import FAULTS, RECORDINGS

from hookrace import Event
from hookrace.analysis.coverage import coverage
from hookrace.analysis.judge import judge
from hookrace.checks.findings import findings, shown_by
from hookrace.core import events
from hookrace.core.result import Result
from hookrace.lab.crash_loops import has_had_its_chances
from hookrace.privacy import PrivateValues
from hookrace.privacy.redaction import Unredacted, redacted


def found(recording, timeline=None):
    return shown_by(timeline_of(recording) if timeline is None else timeline, subject_of(recording))


def happened(recording, kind, **data):
    return any(each.kind == kind and data.items() <= each.data.items() for each in timeline_of(recording))


RAISED = {
    "widgets.cold-start": {("install-race", "pods.example.com")},
    "widgets.rollout": {("ready-too-early", "pods.example.com")},
    "widgets.outage": {
        ("self-deadlock", "pods.example.com"),
        ("blocks-system", "pods.example.com"),
        ("blocks-bystanders", "pods.example.com"),
        ("silent-skip", "maps.example.com"),
        ("guards-own-kinds", "widgets.example.com"),
    },
    "widgets.enforcer": {("selector-conflict", "maps.example.com")},
    "widgets.uninstall": {("stuck-uninstall", "precious.example.com")},
    "crashing": {("never-answers", "pods.tagger.example.test")},
    "crashing-once": {("restarts-while-starting", "pods.tagger.example.test")},
    "sound": set(),
    **{f"careful.{each}": set() for each in ("hang", "drain", "restore")},
}


@pytest.mark.parametrize("recording", RAISED)
def test_a_timeline_raises_just_these(recording):
    raised = [each for each in found(recording) if each.basis != "read"]
    assert {(each.id, each.webhook) for each in raised} == RAISED[recording]
    for finding in raised:
        assert any(timeline_of(recording)[index].bad for index in finding.evidence)


@pytest.mark.parametrize(
    ("finding", "recording", "kind", "data"),
    [
        # Each has what makes it near: the event of that kind, with that data.
        ("install-race", "tagger.cold-start", "configuration-in-force", {}),
        ("install-race", "widgets.outage", "probe", {"refused_by": "pods.example.com"}),
        ("rollout-gap", "careful.rollout", "pod-terminating", {}),
        ("rollout-gap", "self-signed", "admission", {"result": "refused", "dry_run": True}),
        ("rotation-gap", "widgets.rollout", "admission", {"result": "refused", "dry_run": True}),
        ("self-deadlock", "careful.outage", "admission", {"result": "refused", "resource": "pods"}),
        ("rollout-gap", "readiness", "admission", {"result": "refused", "dry_run": True}),
        ("ready-too-early", "shutdown", "admission", {"result": "refused", "dry_run": True}),
        ("install-race", "restored-settings", "document-refused", {}),
        ("hang-blocks", "careful.hang", "probe", {"audience": "bystander", "refused_by": "pods.tagger.example.test"}),
        ("never-answers", "tls-secret", "deadline-missed", {}),
        ("never-answers", "widgets.outage", "deadline-missed", {"reason": "server-pod"}),
        ("never-answers", "widgets.uninstall", "deadline-missed", {"reason": "uninstall"}),
        ("blocks-system", "careful.outage", "probe", {"audience": "bystander"}),
        ("blocks-system", "widgets.cold-start", "probe", {"audience": "system", "refused_by": "pods.example.com"}),
        ("blocks-bystanders", "tagger.outage", "probe", {"refused_by": "palettes.tagger.example.com"}),
        ("guards-own-kinds", "careful.outage", "probe", {"refused_by": "pods.tagger.example.test"}),
        ("silent-skip", "careful.outage", "probe", {"skipped": []}),
        ("selector-conflict", "careful.enforcer", "action", {}),
        ("stuck-uninstall", "careful.uninstall", "action", {"verb": "uninstall"}),
        ("restarts-while-starting", "crashing", "container-restarted", {}),
        ("never-answers", "crashing-once", "container-exited", {"exit_code": 1}),
        ("stuck-uninstall", "owner", "orphaned", {}),
        ("upgrade-fails", "new-path", "admission", {"result": "refused"}),
        ("rollout-gap", "new-path", "admission", {"result": "refused", "dry_run": True}),
    ],
)
def test_a_near_miss_does_not(finding, recording, kind, data):
    assert happened(recording, kind, **data)
    assert finding not in {each.id for each in found(recording)}


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_raised_and_its_fix_is_not(name):
    def replayed(recording):
        outcomes, subject = [judge(timeline_of(recording))], subject_of(recording)
        return Checked(findings(outcomes, subject), outcomes, coverage(outcomes, subject))

    FAULTS[name].assert_found_and_cleared(replayed(name), replayed(f"{name}-fixed"))


def test_a_missing_readiness_probe_is_found_even_if_a_slow_node_spares_every_call():
    timeline = without("readiness", "admission", "listening")
    assert [each.id for each in found("readiness", timeline)] == ["ready-too-early"]


def test_a_contradiction_that_no_call_confirms_is_no_finding():
    assert found("target-port", without("target-port", "contradicted")) == []


def test_a_renewal_that_loses_calls_although_both_cas_are_trusted_is_a_warning():
    timeline = without("self-signed", "bundles-replaced")
    assert [(each.id, each.severity) for each in found("self-signed", timeline)] == [("rotation-gap", "warning")]


@pytest.mark.parametrize(
    ("edits", "severity", "advice"),
    [
        ((), "warning", "preStop"),
        ((("replicas: 2", "replicas: 1"),), "info", "--image"),
        ((("      containers:", "      terminationGracePeriodSeconds: 60\n      containers:"),), "info", "--image"),
        (
            (("replicas: 2", "replicas: 1"), ("mountPath: /tls", "mountPath: /tmp/k8s-webhook-server/serving-certs")),
            "warning",
            "preStop",
        ),
    ],
)
@pytest.mark.parametrize("spared", [False, True])
def test_a_stand_ins_rollout_gap_is_a_warning_only_with_evidence(edits, severity, advice, spared):
    timeline = without("shutdown", "admission") if spared else timeline_of("shutdown")
    (gap,) = shown_by(timeline, subject_of("shutdown", *edits))
    assert (gap.id, gap.severity) == ("rollout-gap", severity)
    assert (advice in gap.fix, "maxUnavailable" in gap.fix) == (True, False)
    assert bool(re.search(r"lost [1-9]", gap.summary)) != spared


def test_spared_calls_leave_no_rollout_gap_unless_a_stand_in_stopped_at_once_under_requests():
    spared, lingering = without("shutdown", "admission"), FAULTS["shutdown"].followed
    assert shown_by(spared, subject_of("shutdown", *lingering)) == []
    assert shown_by(spared, subject_of("shutdown", real=True)) == []
    for kind in ("pod-terminating", "calls-sent"):
        assert found("shutdown", without("shutdown", "admission", kind)) == []


def test_a_selector_conflict_is_a_warning_only_on_aks():
    timeline, subject = timeline_of("widgets.enforcer"), subject_of("widgets.enforcer")
    subjects = [replace(subject, platforms=frozenset([each])) for each in ("gke", "aks")]
    conflicts = [
        finding for each in subjects for finding in shown_by(timeline, each) if finding.id == "selector-conflict"
    ]
    assert [finding.severity for finding in conflicts] == ["info", "warning"]


def test_a_server_that_is_rarely_down_is_not_told_to_be_so():
    (finding,) = found("careful.outage")
    assert (finding.id, finding.severity, finding.server) == ("blocks-bystanders", "info", "Deployment tagger/tagger")


def test_a_deadlock_is_reported_once_at_its_worst():
    outage = judge(timeline_of("widgets.outage"))
    restored = judge([events.Action(t=0, verb="restore").as_event(), *outage.timeline])

    def severities(*outcomes):
        return [
            each.severity for each in findings(outcomes, subject_of("widgets.outage")) if each.id == "self-deadlock"
        ]

    assert (severities(restored), severities(restored, outage)) == (["warning"], ["error"])


def test_a_server_that_does_not_come_up_with_nothing_refused_is_no_deadlock():
    timeline = [each for each in timeline_of("tls-secret") if each.subject != "secrets"]
    assert {"never-answers", "self-deadlock"} & {each.id for each in found("tls-secret", timeline)} == {"never-answers"}


def test_a_webhook_at_a_url_has_no_rollout_to_lose_calls_in():
    at_a_url = ("service: {name: gate, namespace: acme, path: /check}", "url: https://far.invalid")
    assert shown_by(timeline_of("shutdown"), subject_of("shutdown", at_a_url)) == []


def test_what_is_left_behind_without_a_refusal_is_not_the_webhooks_doing():
    timeline = [each for each in timeline_of("widgets.uninstall") if each.kind not in ("admission", "delete-refused")]
    assert any(each.kind == "left-behind" for each in timeline)
    observed = [finding for finding in found("widgets.uninstall", timeline) if finding.basis != "read"]
    assert [(finding.id, finding.severity) for finding in observed] == [("not-exercised", "error")]


def test_the_crash_of_a_workload_with_a_longer_name_is_not_the_servers():
    def replayed(name):
        lines = (each.model_dump_json() for each in timeline_of("crashing-once"))
        timeline = [Event.model_validate_json(each.replace("Pod/tagger-", f"Pod/{name}-")) for each in lines]
        for each in (one for one in timeline if one.kind == "pod-created"):
            each.data["owner"] = f"Deployment/{name}"
        return [each.id for each in found("crashing-once", timeline) if each.severity != "info"]

    assert (replayed("tagger"), replayed("tagger-worker")) == (["restarts-while-starting"], [])


def test_a_timeline_that_ends_in_the_harness_failing_raises_nothing():
    failure = events.HarnessError(t=999, text="the node is gone").as_event()
    outcome, subject = judge(timeline_of("widgets.outage")), subject_of("widgets.outage")
    assert findings([outcome], subject)
    assert findings([judge([*outcome.timeline, failure])], subject) == []


@pytest.mark.parametrize("recording", RECORDINGS)
def test_redaction_moves_no_key_even_if_every_word_of_the_clusters_messages_is_some_private_value(recording):
    outcome, subject = judge(timeline_of(recording)), subject_of(recording)
    words = [word for each in outcome.timeline for word in f"{each.text} {each.data.get('error', '')}".split()]
    observed = Unredacted.of(outcome, PrivateValues.of_data(words))
    shown = redacted(Result(variants=[observed], findings=findings([observed], subject)), subject.source.private_values)
    assert [(finding.key, finding.severity, finding.patch) for finding in shown.findings] == [
        (finding.key, finding.severity, finding.patch) for finding in findings([outcome], subject)
    ]
    assert [events.typed(event).kind for event in shown.variants[0].timeline] == [e.kind for e in outcome.timeline]


def test_coverage_is_read_from_the_timeline():
    subject = subject_of("widgets.outage")
    covered = {each.name: each.exercised for each in coverage([judge(timeline_of("widgets.enforcer"))], subject)}
    assert [name for name, exercised in covered.items() if not exercised] == ["never.example.com"]
    unproved = [each for each in timeline_of("widgets.enforcer") if each.kind != "webhook-exercised"]
    assert not any(each.exercised for each in coverage([judge(unproved)], subject))


@pytest.mark.parametrize("recording", RECORDINGS)
def test_an_event_keeps_its_json_through_its_model(recording):
    timeline = timeline_of(recording)
    for event, again in ((each, events.typed(each).as_event()) for each in timeline):
        assert again.model_copy(update={"data": {name: again.data[name] for name in event.data}}) == event


def test_an_image_that_exits_at_once_and_always_alike_is_given_up_at_its_third_exit():
    happened = [events.typed(each) for each in timeline_of("crashing") if each.kind.startswith("container-")]
    exits = [each for each in happened if each.kind == "container-exited"]
    until = [[each for each in happened if each.t <= ended.t] for ended in exits]
    assert [has_had_its_chances(each) for each in until[:3]] == [False, False, True]
    exits[0].log = ["no lease yet"]
    assert not has_had_its_chances(until[2])


@pytest.mark.parametrize(("gone", "raised"), [((), {"upgrade-gap"}), (("pod-terminating", "service-created"), set())])
def test_a_call_to_a_stand_in_that_times_out_is_lost_only_if_a_pod_or_a_service_changed(gone, raised):
    error = 'failed calling webhook "gate.acme.example": context deadline exceeded'

    def timed_out(event):
        failed = event.kind == "admission" and event.data.get("error")
        return event.model_copy(update={"data": event.data | {"error": error}}) if failed else event

    timeline = list(map(timed_out, without("new-path", *gone)))
    assert {each.id for each in found("new-path", timeline)} == raised
