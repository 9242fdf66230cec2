"""Redaction takes private values out of a result, and changes no finding."""

import json
import pydoc_data.topics
import re
from pathlib import Path

import pytest
from installs.inputs import INSTALLS
from unit.checks.replay import subject_of, timeline_of
from unit.fakes.session import replay_timelines
from unit.privacy.passwords import HOLDERS, MARK, PLACES, PROSE, go_quoted, passwords, shown_of
from unit.recordings import FAULTS, FOLDER, RECORDINGS
from unit.samples import obj, text_of

from hookrace.analysis.judge import judge
from hookrace.checks.findings import findings
from hookrace.checks.pipeline import run_check
from hookrace.core import events
from hookrace.core.config import Config
from hookrace.core.errors import InputError
from hookrace.core.result import Result, typed_timeline
from hookrace.privacy import HIDDEN, PrivateValues
from hookrace.privacy.redaction import UnredactedOutcome, redacted, redacted_outcome
from hookrace.report import store, terminal


def test_an_object_that_a_tightened_schema_refuses_may_be_the_users_own():
    refused = events.SchemaRejectsEarlierObject(t=0, field="spec", error="no", obj=json.dumps(HOLDERS["custom-object"]))
    private = PrivateValues.of_objects([HOLDERS["custom-object"]])
    outcome = redacted_outcome(UnredactedOutcome.of(judge([refused.to_stored_event()]), private))
    assert MARK not in outcome.model_dump_json()


@pytest.mark.parametrize("recording", [name for name in RECORDINGS if name in FAULTS])
def test_a_long_private_text_garbles_no_finding(recording):
    subject, outcome = subject_of(recording), judge(timeline_of(recording))
    long_text = "\n".join([PROSE, pydoc_data.topics.topics["execmodel"], "idle", "returned"])
    found = findings([outcome], subject)
    result = Result(variants=[UnredactedOutcome.of(outcome, PrivateValues.of_data([long_text]))], findings=found)
    assert redacted(result, subject.install.private_values).findings == found


def check_with(monkeypatch, timeline, *objects):
    """Run a whole check of a failing conversion, in which every situation gives this timeline."""
    replay_timelines(monkeypatch, lambda variant: timeline)
    recorded = RECORDINGS["convert-not-served"]
    Path("install.yaml").write_text(f"{(INSTALLS / recorded.install.path).read_text()}\n---\n{text_of(*objects)}")
    return run_check([Config(manifests=["install.yaml"], only=[recorded.only])])


def test_a_private_value_that_is_a_word_of_the_error_changes_no_diagnosis(monkeypatch):
    recorded = (FOLDER / "convert-not-served.jsonl").read_text()
    values = {f"word-{at}": word for at, word in enumerate(sorted(set(re.findall(r"[a-z]+ [a-z]+", recorded))))}
    found = [
        check_with(monkeypatch, timeline_of("convert-not-served"), obj("v1", "ConfigMap", "a", data=data)).findings
        for data in ({}, values | {"a": "returned", "b": "idle"})
    ]
    assert "conversion-fails" in {finding.id for finding in found[0]}
    assert [finding.key for finding in found[1]] == [finding.key for finding in found[0]]


def test_no_report_of_a_check_holds_a_password_that_the_cluster_quoted(monkeypatch, capsys):
    planted = list(passwords("reports", len(PLACES)))
    error = "; ".join(f"Invalid value: {go_quoted(password)}" for password in planted)
    holder = obj("v1", "Secret", "a", stringData={f"key-{at}": password for at, password in enumerate(planted)})
    rejected = events.ObjectRejected(t=1, subject="Secret/a", namespace="default", error=error, text=error, bad=True)
    result = check_with(monkeypatch, [rejected.to_stored_event(), *timeline_of("convert-not-served")], holder)
    store.save(result, Path("out"))
    terminal.print_result(result, Path("out"), verbose=True)
    outputs = [capsys.readouterr().out, *(file.read_text() for file in Path("out").glob("*") if file.is_file())]
    assert any(finding.summary.count(HIDDEN) > 3 for finding in result.findings)
    assert [run for password in planted for output in outputs for run in shown_of(password, output)] == []


def test_the_error_that_ends_a_check_holds_no_password(monkeypatch):
    failure = events.HarnessError(t=1, text='rejected "Hj4&p2<Wc8\\"v5"', bad_input=True).to_stored_event()
    with pytest.raises(InputError, match=r'^rejected "\[redacted\]"$'):
        check_with(monkeypatch, [failure], obj("v1", "Secret", "a", stringData={"a": 'Hj4&p2<Wc8"v5'}))


@pytest.mark.parametrize("recording", [name for name in RECORDINGS if name in FAULTS])
def test_redaction_moves_no_key_even_if_every_word_of_the_messages_is_private(recording):
    outcome, subject = judge(timeline_of(recording)), subject_of(recording)
    words = " ".join(f"{event.text} {event.data.get('error', '')}" for event in outcome.timeline).split()
    found = findings([outcome], subject)
    result = Result(variants=[UnredactedOutcome.of(outcome, PrivateValues.of_data(words))], findings=found)
    shown = redacted(result, subject.install.private_values)
    assert [(finding.key, finding.patch) for finding in shown.findings] == [
        (finding.key, finding.patch) for finding in found
    ]
    assert len(typed_timeline(shown.variants[0])) == len(outcome.timeline)


def test_a_redacted_outcome_keeps_no_unredacted_typed_event():
    left = events.ConfigurationLeft(why="", webhooks=[events.LeftWebhook(name="a", error=f"got {MARK}")])
    outcome = UnredactedOutcome.of(judge([left.to_stored_event()]), PrivateValues.of_data([MARK]))
    assert MARK in repr(list(typed_timeline(outcome)))
    assert MARK not in repr(list(typed_timeline(redacted_outcome(outcome))))
