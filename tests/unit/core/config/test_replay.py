"""From a Config back to flags."""

from pathlib import Path

import pytest

from hookrace.core.config import Config, Topic, load_check_configs, replay_flags


def test_only_options_that_change_what_happens_are_repeated():
    config = Config(
        manifests=("a",), only=("drain",), from_=("b", "c"), nodes=2, out="o", shard="1/2", prove_fixes=True
    )
    assert replay_flags(config) == ["--only", "drain", "--nodes", "2", "--from", "b", "--from", "c"]


def test_topics_select_the_flags():
    config = Config(pull=True, aggregator_routing=False)
    assert replay_flags(config, Topic.INSTALL) == ["--pull"]
    assert replay_flags(config, Topic.CLUSTER) == ["--no-aggregator-routing"]


def test_private_values_are_concealed_or_left_out():
    config = Config(helm_set=("a=secret", "b=secret"))
    assert replay_flags(config) == []
    assert replay_flags(config, conceal=lambda values: f"@{len(values)}") == ["--helm-set", "@2"]


@pytest.mark.parametrize(
    ("settings", "flags", "expected"),
    [
        ("", {"pull": False, "namespace": "default", "prove_fixes": False}, ""),
        ("pull = true", {"pull": False}, "--no-pull"),
        ('namespace = "ours"', {"namespace": "default"}, "--namespace default"),
        ("prove-fixes = true", {}, ""),
        ("prove-fixes = true", {"prove_fixes": False}, "--no-prove-fixes"),
        ('shard = "2/2"', {}, "--shard 1/1"),
        ("", {"config": "hookrace.toml"}, "--config hookrace.toml"),
        ("[profile.ha]", {}, "--profile ha"),
    ],
)
def test_a_replay_overrides_the_settings_that_the_run_overrode(settings, flags, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("hookrace.toml").write_text(settings)
    (config,) = load_check_configs(**flags)
    assert replay_flags(config, overrides_settings_file=True) == expected.split()
