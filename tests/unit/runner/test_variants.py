import shlex

import pytest

from hookrace.cluster.settings import ClusterSettings
from hookrace.core.errors import InputError
from hookrace.core.scenario_spec.parameters import Choice, Seconds
from hookrace.core.scenario_spec.scenario import scenario
from hookrace.runner.variants import (
    ReportedAs,
    Variant,
    expand_to_variants,
    parse_assignments,
    parse_shard,
    repeated,
    shard,
)


@scenario(
    "race", delay=Seconds(0, 10), policy=Choice("Fail", "Ignore"), expected_seconds=lambda values: values["delay"]
)
def race(lab, delay, policy):
    pass


def ids(variants):
    return [variant.id for variant in variants]


def test_chosen_values_replace_the_defaults():
    assert len(expand_to_variants([race], {})) == 4
    chosen = parse_assignments(["delay=3,3", "policy=Fail", "policy=Ignore"])
    assert ids(expand_to_variants([race], chosen)) == ["race/delay:3/Fail", "race/delay:3/Ignore"]


def test_all_wrong_choices_are_reported_together():
    with pytest.raises(InputError) as error:
        expand_to_variants([race], {"speed": "1", "delay": "soon", "policy": ["Fail", "Maybe"]})
    assert len(str(error.value).splitlines()) == 3


def test_jitter_depends_only_on_the_seed_and_the_variant():
    variants = expand_to_variants([race], {"delay": "10"})
    delays = {variant.id: variant.values["delay"] for variant in repeated(variants, 2, jitter=1, seed=7)}
    assert len(set(delays.values())) == 4
    assert all(9 <= delay <= 11 for delay in delays.values())
    assert all(delays[variant.id] == variant.values["delay"] for variant in repeated(variants[1:], 1, 1, seed=7))


def test_shards_divide_the_variants_and_the_long_ones_evenly():
    variants = expand_to_variants([race], {})
    (first, first_record), (second, second_record) = (shard(variants, index, 2) for index in (1, 2))
    assert sorted(ids(first + second)) == sorted(ids(variants))
    assert [variant.params["delay"] for variant in first] == [variant.params["delay"] for variant in second]
    assert first_record.selection == second_record.selection != shard(variants[1:], 1, 2)[1].selection


@pytest.mark.parametrize("text", ["0/2", "3/2", "2", "a/b"])
def test_a_shard_that_does_not_exist_is_bad_input(text):
    with pytest.raises(InputError):
        parse_shard(text)


def test_the_rerun_command_gives_the_same_values_and_cluster():
    (variant,) = expand_to_variants([race], {"delay": "3", "policy": "Fail"})
    words = shlex.split(variant.outcome_fields(ClusterSettings("1.30", aggregator_routing=False))["rerun"])
    assert words[3:] == shlex.split("--set delay=3 --set policy=Fail --kubernetes-version 1.30 --no-aggregator-routing")


def test_a_variant_can_be_reported_under_another_name():
    variant = Variant(race, {}, reported_as=ReportedAs("check/drain", "check", {"situation": "drain"}))
    identity = variant.outcome_fields(ClusterSettings())
    assert (variant.id, identity["scenario"], identity["params"]) == ("check/drain", "check", {"situation": "drain"})


@scenario("late-certificate", lag=Seconds(0, 10, needs="chart"))
def late_certificate(lab, subject, lag):
    pass


def test_a_parameter_that_cannot_apply_to_the_install_is_fixed_and_announced_once(simulation):
    assert len(expand_to_variants([late_certificate], {})) == 2
    variants = repeated(expand_to_variants([late_certificate], {}, simulation.subject()), 2, jitter=3, seed=1)
    assert [variant.values for variant in variants] == [{"lag": 0}, {"lag": 0}]
    (note,) = variants[0].fixed_parameter_notes
    result = simulation.run(variants).result()
    assert (simulation.said.count(note), result.installs[0].notes.count(note)) == (1, 1)
