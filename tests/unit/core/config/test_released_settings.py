"""What 1b4285e stored: three results of `hookrace check` in tests/e2e, and the settings in which it accepted them."""

import json
import shlex
from pathlib import Path

import pytest
from e2e.together import HERE
from unit.install.plan.test_contradictions import MISWIRED
from unit.test_docs import is_within

from hookrace import Subject
from hookrace.checks.findings import findings, shown_by
from hookrace.checks.pipeline import mark_accepted
from hookrace.core.config import SettingsFile
from hookrace.core.migration import earlier_keys
from hookrace.report import store

FOLDER = (Path(__file__).parents[2] / "released") / "1b4285e"
RESULTS = ["untested", "refused", "miswired"]


@pytest.fixture(autouse=True)
def where_it_ran(monkeypatch):
    monkeypatch.chdir(HERE)


def subject_of(result):
    words = shlex.split(result.variants[0].rerun)
    return Subject.read(words[2], from_=words[words.index("--from") + 1 :] if "--from" in words else [])


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole_and_is_rendered_again(name, tmp_path):
    store.save(store.load(FOLDER / name), tmp_path)
    stored, again = (json.loads((each / "result.json").read_text()) for each in (FOLDER / name, tmp_path))
    assert stored["findings"] and is_within(stored, again)
    assert stored["findings"][0]["id"] in (tmp_path / "report.html").read_text()


def test_each_entry_still_accepts_what_the_same_timelines_give_now():
    options, matched = SettingsFile.find(str(FOLDER / "hookrace.toml")).read(), set()
    for name in RESULTS:
        result = store.load(FOLDER / name)
        result.findings, result.fail_on = findings(result.variants, subject_of(result)), "warning"
        assert result.exit_status == 1
        mark_accepted(result, options)
        assert result.exit_status == 0
        matched |= {key for each in result.findings for key in each.every_key}
    assert len(options.accepted) == 5
    assert [each.key for each in options.accepted if each.key not in matched] == []


@pytest.mark.parametrize("name", MISWIRED)
def test_a_contradiction_keeps_the_key_that_its_sentence_gave_it(name, tmp_path):
    (found,) = MISWIRED[name].install.read(tmp_path).installable.plan.contradictions
    assert earlier_keys(found.fault) == [json.loads((FOLDER / "contradictions.json").read_text())[name]]


def test_its_key_is_now_made_of_fields():
    result = store.load(FOLDER / "miswired")
    assert [each.key for each in findings(result.variants, subject_of(result))] == [
        "wrong-certificate:Deployment/acme/gate:dns-name-missing/Certificate/acme/gate/rel-gate.acme.svc"
    ]


def test_a_webhook_that_refused_once_and_then_went_is_not_blamed_for_another_finalizer():
    result = store.load(FOLDER / "untested")
    (timeline,) = [each.timeline for each in result.variants if each.params["situation"] == "uninstall"]
    stayed = [each for each in timeline if each.kind != "configuration-deleted"]
    assert [[found.id for found in shown_by(each, subject_of(result))] for each in (timeline, stayed)] == [
        ["not-exercised"],
        ["stuck-uninstall"],
    ]
