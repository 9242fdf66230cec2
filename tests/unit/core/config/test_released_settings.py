"""What 1b4285e stored: three results of `hookrace check` in tests/e2e, and the settings in which it accepted them."""

import json
import shlex
from pathlib import Path

import pytest
from installs.inputs import INSTALLS
from unit.install.plan.miswired import MISWIRED
from unit.subsets import is_subset

from hookrace import Subject
from hookrace.checks.findings import findings
from hookrace.core.config import load_check_configs
from hookrace.core.migration import first_release_fault_ids
from hookrace.report import store

FOLDER = (Path(__file__).parents[2] / "released") / "1b4285e"
RESULTS = ["untested", "refused", "miswired"]


@pytest.fixture(autouse=True)
def where_it_ran(monkeypatch):
    monkeypatch.chdir(INSTALLS)


def subject_of(result):
    words = shlex.split(result.variants[0].rerun)
    return Subject.read(words[2], from_=words[words.index("--from") + 1 :] if "--from" in words else [])


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_opens_whole_and_is_rendered_again(name, tmp_path):
    store.save(store.load(FOLDER / name), tmp_path)
    stored, again = (json.loads((folder / "result.json").read_text()) for folder in (FOLDER / name, tmp_path))
    assert stored["findings"] and is_subset(stored, again)
    assert stored["findings"][0]["id"] in (tmp_path / "report.html").read_text()


def test_each_entry_still_accepts_what_the_same_timelines_give_now():
    (config,) = load_check_configs(config=FOLDER / "hookrace.toml")
    results = [store.load(FOLDER / name) for name in RESULTS]
    found = [finding for result in results for finding in findings(result.variants, subject_of(result))]
    failing = [finding for finding in found if finding.severity != "info"]
    assert len(config.accepted) == 5
    assert [finding.key for finding in failing if not any(entry.accepts(finding) for entry in config.accepted)] == []
    assert [entry.key for entry in config.accepted if not any(map(entry.accepts, found))] == []


@pytest.mark.parametrize("name", MISWIRED)
def test_a_contradiction_keeps_the_key_that_its_sentence_gave_it(name, tmp_path):
    (found,) = MISWIRED[name].install.read(tmp_path).install.plan.misconfigurations
    assert first_release_fault_ids(found.fault) == [json.loads((FOLDER / "contradictions.json").read_text())[name]]


def test_its_key_is_now_made_of_fields():
    result = store.load(FOLDER / "miswired")
    assert [finding.key for finding in findings(result.variants, subject_of(result))] == [
        "wrong-certificate:Deployment/acme/gate:dns-name-missing/Certificate/acme/gate/rel-gate.acme.svc"
    ]


def test_a_webhook_that_refused_once_and_then_went_is_not_blamed_for_another_finalizer():
    result = store.load(FOLDER / "untested")
    (uninstall,) = [outcome for outcome in result.variants if outcome.params["situation"] == "uninstall"]
    without_deletion = [event for event in uninstall.timeline if event.kind != "configuration-deleted"]
    webhook_stayed = type(uninstall)(**dict(uninstall) | {"timeline": without_deletion})
    assert "stuck-uninstall" not in [finding.id for finding in findings([uninstall], subject_of(result))]
    assert "stuck-uninstall" in [finding.id for finding in findings([webhook_stayed], subject_of(result))]
