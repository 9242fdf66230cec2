"""[profile.NAME] tables, from the settings to the one result."""

import shlex
from pathlib import Path

import pytest
from unit.cli.test_settings import finding, hookrace
from unit.report.samples import outcome

from hookrace.checks import profiles, shards
from hookrace.checks.pipeline import mark_accepted
from hookrace.cli.shared_options import exit_status
from hookrace.core.config import SettingsFile
from hookrace.core.errors import InputError
from hookrace.core.result import Check, Result, Shard
from hookrace.report import store

SETTINGS = """\
manifests = ["chart"]
values = ["base.yaml"]
fail-on = "warning"
[profile.plain]
[profile.ha]
values = ["ha.yaml"]
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hookrace.toml").write_text(SETTINGS)


def add(text):
    Path("hookrace.toml").write_text(Path("hookrace.toml").read_text() + text)


def joined(situation="drain", shard=None, **found):
    runs = []
    for options in SettingsFile.find(None).read().of_profiles(list(found)):
        own = [finding(each, variant=situation, replay="hookrace check chart") for each in found[options.name]]
        variant = outcome(id=situation, scenario="check", params={"situation": situation})
        runs.append((options, Result(findings=own, variants=[variant], check=Check(), shard=shard)))
        mark_accepted(runs[-1][1], options)
    return profiles.joined(runs).model_copy(update={"fail_on": "warning"})


def shown(result):
    return [(each.id, each.profiles, each.accepted) for each in result.findings]


def test_a_profile_is_over_the_top_level_and_a_flag_over_both():
    Path("ci").mkdir()
    Path("ci/it.toml").write_text(SETTINGS)
    settings = SettingsFile.find("ci/it.toml").read()
    assert [(each.name, each.manifests, each.values) for each in settings.of_profiles(None)] == [
        ("plain", ["ci/chart"], ["ci/base.yaml"]),
        ("ha", ["ci/chart"], ["ci/ha.yaml"]),
    ]
    assert [(each.name, each.values) for each in settings.of_profiles(["ha"], values=["a"])] == [("ha", ["a"])]


def test_a_finding_that_several_have_is_shown_once_and_is_replayed_in_its_profile():
    result = joined(plain=["drain-blocked", "rollout-gap"], ha=["drain-blocked", "hang-blocks"])
    assert shown(result) == [
        ("drain-blocked", ["plain", "ha"], None),
        ("rollout-gap", ["plain"], None),
        ("hang-blocks", ["ha"], None),
    ]
    variants = {each.id: each.params["profile"] for each in result.variants}
    assert [variants[each.variant] for each in result.findings] == ["plain", "plain", "ha"]
    assert shlex.split(result.findings[2].replay)[-2:] == ["--profile", "ha"]


@pytest.mark.parametrize("table", ['[[accepted]]\nprofile = "ha"', "[[profile.ha.accepted]]"])
def test_an_entry_for_one_profile_does_not_cover_another(table):
    add(f'{table}\nkey = "drain-blocked:Deployment/a/b"\nreason = "known"\n')
    result = joined(plain=["drain-blocked"], ha=["drain-blocked"])
    assert shown(result) == [("drain-blocked", ["plain"], None), ("drain-blocked", ["ha"], "known")]
    assert [exit_status(each) for each in (result, joined(plain=[], ha=["drain-blocked"]))] == [1, 0]


def test_accept_names_the_profile_unless_all_have_the_finding():
    store.save(joined(plain=["drain-blocked"], ha=["drain-blocked", "hang-blocks"]), Path("out"))
    hookrace("accept", "out", "--reason=known")
    assert [each.profile for each in SettingsFile.find(None).read().accepted] == [None, "ha"]
    assert "nothing new" in hookrace("accept", "out", "--reason=known")
    assert exit_status(joined(plain=["hang-blocks"], ha=[])) == 1


def test_an_entry_is_not_called_unmatched_while_a_profile_has_not_run():
    add('[[accepted]]\nkey = "drain-blocked:a"\nreason = "known"\n')
    settings = SettingsFile.find(None).read()
    assert [profiles.accepted_keys(settings.of_profiles(each)) for each in (["ha"], [])] == [[], ["drain-blocked:a"]]


def test_each_profile_fails_at_its_own_severity():
    add('fail-on = "error"\n')
    assert [exit_status(joined(plain=each, ha=["drain-blocked"])) for each in ([], ["drain-blocked"])] == [0, 1]


def test_merged_shards_keep_the_profiles_of_each_finding():
    parts = [
        joined("drain", Shard(index=1, count=2, selection="a"), plain=["drain-blocked"], ha=[]),
        joined("outage", Shard(index=2, count=2, selection="a"), plain=[], ha=["drain-blocked"]),
    ]
    merged = shards.merged(parts)
    assert (shown(merged), merged.incomplete) == ([("drain-blocked", ["plain", "ha"], None)], [])


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("", ["--profile=prod"], "no profile of hookrace.toml. It has: plain, ha"),
        ('value = ["a"]', [], r"in \[profile.ha\], there is no setting value. Did you mean values"),
        ('out = "other"', [], "the profiles differ in out"),
        ("[profile.ha.profile.more]", [], "has profiles of its own"),
        ('[profile."a b"]', [], "cannot be named 'a b'"),
        ('[[accepted]]\nkey = "a"\nreason = "b"\nprofile = "hb"', [], "'hb', which is no profile"),
        ("", ["-"], "standard input can be read for one profile only"),
        ("", [], "in the profile plain: --values names base.yaml"),
    ],
)
def test_what_is_wrong_is_said_before_a_cluster_starts(text, flags, message):
    add(text)
    with pytest.raises(InputError, match=message):
        hookrace("check", *flags)
