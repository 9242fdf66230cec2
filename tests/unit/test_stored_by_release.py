"""What release 0.2.0 (commit b3cb331) stored: two results, the settings that accept their findings, and a snapshot."""

import json
from pathlib import Path

import pytest
from unit.subsets import is_subset

from hookrace.checks.acceptance import accepted_reasons
from hookrace.checks.judging import judge_install
from hookrace.checks.loaded_check import load_check
from hookrace.checks.pipeline import run_check
from hookrace.core.config import load_check_configs
from hookrace.report import store

FOLDER = Path(__file__).with_name("released") / "b3cb331"
CHECKS = ["profiles", "platform"]


@pytest.mark.parametrize("name", CHECKS)
def test_a_result_opens_whole_and_is_rendered_again(name, tmp_path):
    store.save(store.load(FOLDER / name), tmp_path)
    stored, again = (json.loads((folder / "result.json").read_text()) for folder in (FOLDER / name, tmp_path))
    assert is_subset(stored, again)
    assert again["status"] == "failed"
    assert stored["findings"][0]["key"] in (tmp_path / "summary.md").read_text()


@pytest.mark.parametrize("name", CHECKS)
def test_each_profiles_entries_accept_what_its_timelines_give_now(name, monkeypatch):
    monkeypatch.chdir(FOLDER / name)
    outcomes = store.load(FOLDER / name).variants
    for config in load_check_configs():
        own = [outcome for outcome in outcomes if outcome.params.get("profile", "") == config.profile_name]
        judged = judge_install(own, load_check(config).subject)
        keys = [entry.key for entry in config.accepted if entry.profile in (None, "", config.profile_name)]
        assert keys and list(accepted_reasons(judged, config)) == keys


def test_a_snapshot_is_still_read_as_a_snapshot_with_all_its_webhooks():
    result = run_check(load_check_configs(manifests=[FOLDER / "snapshot.yaml"], dry_run=True))
    assert result.check.dry_run.releases == [f"{FOLDER}/snapshot.yaml, with 11 objects and 2 webhooks, by kubectl"]
    assert [finding.key for finding in result.findings if finding.severity != "info"] == []
    skipped = {outcome.params["situation"]: outcome.skipped for outcome in result.variants}
    assert "snapshot" in skipped["uninstall"]
