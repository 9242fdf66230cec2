"""[profile.NAME] tables: several installs in one result."""

import shlex
import shutil
from pathlib import Path

import pytest
from installs.inputs import INSTALLS
from unit.checks.replay import timeline_of, variants_of, write_install

from hookrace.checks.loaded_check import load_check
from hookrace.checks.shards import merge_shards
from hookrace.core.config import load_check_configs
from hookrace.core.errors import InputError

SETTINGS = """\
only = ["drain"]
fail-on = "warning"
[profile.plain]
manifests = ["plain.yaml"]
[profile.ha]
manifests = ["ha.yaml"]
"""
KEY = "drain-blocked:Deployment/acme/gate"


@pytest.fixture
def check_profiles(check):
    """Return a function that runs both profiles. In those that `blocked` names, the drain is blocked."""

    def run(*blocked, settings="", **flags):
        Path("hookrace.toml").write_text(SETTINGS + settings)
        write_install("budget", "plain.yaml")
        write_install("budget", "ha.yaml")

        def timeline_for(variant):
            return timeline_of("budget" if Path(variant.subject.name).stem in blocked else "budget-fixed")

        return check(timeline_for, **flags)

    return run


def test_a_finding_that_several_profiles_have_is_shown_once(check_profiles):
    result = check_profiles("plain", "ha")
    assert [(finding.key, finding.profiles) for finding in result.findings] == [(KEY, ["plain", "ha"])]
    assert [webhook.profile for webhook in result.check.webhooks] == ["plain", "ha"]


def test_a_finding_names_the_outcome_of_its_profile_and_is_replayed_there(check_profiles):
    result = check_profiles("ha")
    (finding,) = result.findings
    assert {outcome.id: outcome.params["profile"] for outcome in result.variants}[finding.variant] == "ha"
    assert shlex.split(finding.replay)[-2:] == ["--profile", "ha"]


@pytest.mark.parametrize("table", ['[[accepted]]\nprofile = "ha"', "[[profile.ha.accepted]]"])
def test_an_entry_for_one_profile_does_not_cover_another(check_profiles, table):
    settings = f'{table}\nkey = "{KEY}"\nreason = "known"\n'
    result = check_profiles("plain", "ha", settings=settings)
    assert [(finding.profiles, finding.accepted) for finding in result.findings] == [
        (["plain"], None),
        (["ha"], "known"),
    ]
    assert (result.exit_status, check_profiles("ha", settings=settings).exit_status) == (1, 0)


@pytest.mark.parametrize(("profiles", "unmatched"), [(["ha"], []), (None, [KEY])])
def test_an_entry_is_not_unmatched_while_a_profile_has_not_run(check_profiles, profiles, unmatched):
    result = check_profiles(settings=f'[[accepted]]\nkey = "{KEY}"\nreason = "known"\n', profile=profiles)
    assert result.check.unmatched == unmatched


@pytest.mark.parametrize(("blocked", "exit_status"), [("ha", 0), ("plain", 1)])
def test_each_profile_fails_at_its_own_severity(check_profiles, blocked, exit_status):
    assert check_profiles(blocked, settings='fail-on = "error"\n').exit_status == exit_status


def test_merged_shards_keep_the_profiles_of_each_finding(check_profiles):
    situations = ["drain", "outage"]
    parts = [check_profiles("plain", only=situations, shard="1/2"), check_profiles("ha", only=situations, shard="2/2")]
    merged = merge_shards(parts)
    assert ([finding.profiles for finding in merged.findings], merged.incomplete) == ([["plain", "ha"]], [])


@pytest.mark.parametrize(
    ("flags", "settings", "profiles"),
    [
        ({}, "", ["ha"]),
        ({"profile": ["plain", "ha"]}, "", ["plain", "ha"]),
        ({}, 'namespace = "acme"\n', ["plain", "ha"]),
    ],
)
def test_profiles_that_a_path_makes_equal_run_once(check_profiles, flags, settings, profiles):
    result = check_profiles(manifests=["ha.yaml"], settings=settings, **flags)
    assert [webhook.profile for webhook in result.check.webhooks] == profiles


@pytest.mark.parametrize(("flags", "needs_a_copy"), [({}, False), ({"helm_set": ["replicas=2"]}, True)])
def test_a_replay_names_no_copy_of_the_helm_values_that_the_settings_have(tmp_path, monkeypatch, flags, needs_a_copy):
    monkeypatch.chdir(shutil.copytree(INSTALLS.parent / "faults/binary-diff-and-local-replay", tmp_path / "checkout"))
    (config,) = load_check_configs(**flags)
    (variant,) = variants_of(load_check(config).subject, "drain")
    assert ("--helm-set" in shlex.split(variant.command)) == needs_a_copy


def test_bad_input_names_its_profile_before_any_situation_runs(check_profiles):
    with pytest.raises(InputError, match="in the profile ha: --nodes cannot be 0"):
        check_profiles(settings="nodes = 0\n")
