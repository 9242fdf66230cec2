"""Each finding, on a timeline that a real cluster gave and on a near miss. `make timelines` records them again."""

import base64
from functools import cache
from pathlib import Path

import pytest

from hookrace import Event, Subject, events
from hookrace.observe.dump import Redactor
from hookrace.outcome.coverage import coverage
from hookrace.outcome.findings import findings, shown_by
from hookrace.outcome.judge import judge

RECORDED = Path(__file__).with_name("recorded")
MANIFESTS = Path(__file__).parents[1] / "e2e/manifests"


@cache
def subject_of(recording):
    return Subject.read(MANIFESTS / f"{recording.partition('.')[0]}.yaml")


def timeline_of(recording):
    return [Event.model_validate_json(line) for line in (RECORDED / f"{recording}.jsonl").read_text().splitlines()]


def found(recording, timeline=None):
    return shown_by(timeline_of(recording) if timeline is None else timeline, subject_of(recording))


def happened(recording, kind, **data):
    return any(each.kind == kind and data.items() <= each.data.items() for each in timeline_of(recording))


RAISED = {
    "widgets.cold-start": {("install-race", "pods.example.com"), ("install-race", "widgets.example.com")},
    "widgets.rollout": {("rollout-gap", "pods.example.com")},
    "widgets.rotation": {("rotation-gap", "pods.example.com")},
    "widgets.outage": {
        ("self-deadlock", "pods.example.com"),
        ("blocks-system", "pods.example.com"),
        ("blocks-bystanders", "pods.example.com"),
        ("silent-skip", "maps.example.com"),
        ("guards-own-kinds", "widgets.example.com"),
        ("guards-own-kinds", "precious.example.com"),
    },
    "widgets.enforcer": {("selector-conflict", "maps.example.com")},
    "widgets.uninstall": {("stuck-uninstall", "precious.example.com")},
    "service-lacks-port.cold-start": {
        ("never-answers", "pods.tagger.example.test"),
        ("install-race", "pods.tagger.example.test"),
    },
}


@pytest.mark.parametrize("recording", RAISED)
def test_a_timeline_raises_just_these(recording):
    raised = found(recording)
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
        ("rollout-gap", "widgets.rotation", "admission", {"result": "refused", "dry_run": True}),
        ("rotation-gap", "widgets.rollout", "admission", {"result": "refused", "dry_run": True}),
        ("self-deadlock", "careful.outage", "admission", {"result": "refused", "resource": "pods"}),
        ("self-deadlock", "service-lacks-port.cold-start", "deadline-missed", {"reason": "answer"}),
        ("never-answers", "widgets.outage", "deadline-missed", {"reason": "server-pod"}),
        ("never-answers", "widgets.uninstall", "deadline-missed", {"reason": "uninstall"}),
        ("blocks-system", "careful.outage", "probe", {"audience": "bystander"}),
        ("blocks-system", "widgets.cold-start", "probe", {"audience": "system", "refused_by": "pods.example.com"}),
        ("blocks-bystanders", "tagger.outage", "probe", {"refused_by": "palettes.tagger.example.com"}),
        ("guards-own-kinds", "careful.outage", "probe", {"refused_by": "pods.tagger.example.test"}),
        ("silent-skip", "careful.outage", "probe", {"skipped": []}),
        ("selector-conflict", "careful.enforcer", "action", {}),
        ("stuck-uninstall", "careful.uninstall", "action", {"verb": "uninstall"}),
    ],
)
def test_a_near_miss_does_not(finding, recording, kind, data):
    assert happened(recording, kind, **data)
    assert finding not in {each.id for each in found(recording)}


def test_a_renewal_that_loses_no_call_is_no_gap():
    timeline = [each for each in timeline_of("widgets.rotation") if not (each.kind == "admission" and each.bad)]
    assert found("widgets.rotation", timeline) == []


def test_a_webhook_at_a_url_has_no_rollout_to_lose_calls_in(tmp_path):
    text = (MANIFESTS / "widgets.yaml").read_text()
    file = tmp_path / "widgets.yaml"
    file.write_text(text.replace("service: {name: webhook, namespace: widgets}", "url: https://far.invalid", 1))
    subject = Subject.read(file)
    lost = [each for each in timeline_of("widgets.rollout") if each.data.get("webhook") == "pods.example.com"]
    assert [each.id for each in shown_by(timeline_of("widgets.rollout"), subject_of("widgets"))] == ["rollout-gap"]
    others = [each for each in timeline_of("widgets.rollout") if each.kind != "admission" or each in lost]
    assert shown_by(others, subject) == []


def test_what_is_left_behind_without_a_refusal_is_not_the_webhooks_doing():
    timeline = [each for each in timeline_of("widgets.uninstall") if each.kind not in ("admission", "delete-refused")]
    assert any(each.kind == "left-behind" for each in timeline)
    assert found("widgets.uninstall", timeline) == []


def test_a_timeline_that_ends_in_the_harness_failing_raises_nothing():
    failure = events.HarnessError(t=999, text="the node is gone").as_event()
    outcome, subject = judge(timeline_of("widgets.outage")), subject_of("widgets")
    assert findings([outcome], subject)
    assert findings([judge([*outcome.timeline, failure])], subject) == []


def test_a_secret_that_is_part_of_a_webhooks_name_moves_no_finding():
    secret = {"data": {"name": base64.b64encode(b"widgets.example").decode()}}
    outcome, subject = judge(timeline_of("widgets.cold-start")), subject_of("widgets")
    redacted = Redactor([secret]).outcome(outcome)
    assert 'webhook "[redacted].com"' in " ".join(each.text for each in redacted.timeline)
    assert [each.webhook for each in findings([redacted], subject)] == [
        each.webhook for each in findings([outcome], subject)
    ]


def test_coverage_is_read_from_the_timeline():
    subject = subject_of("widgets")
    covered = {each.name: each.exercised for each in coverage([judge(timeline_of("widgets.enforcer"))], subject)}
    assert [name for name, exercised in covered.items() if not exercised] == ["never.example.com"]
    unproved = [each for each in timeline_of("widgets.enforcer") if each.kind != "webhook-exercised"]
    assert not any(each.exercised for each in coverage([judge(unproved)], subject))


@pytest.mark.parametrize("recording", sorted(path.stem for path in RECORDED.glob("*.jsonl")))
def test_an_event_keeps_its_json_through_its_model(recording):
    timeline = timeline_of(recording)
    assert [events.typed(each).as_event() for each in timeline] == timeline
