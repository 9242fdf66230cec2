import pytest
from hypothesis import given
from hypothesis import strategies as st

from hookrace import Choice, Phase, Seconds, scenario
from hookrace.core.errors import InputError
from hookrace.core.scenario_spec import install_orderings
from hookrace.core.scenario_spec.parameters import parse_seconds
from hookrace.runner import variants
from hookrace.scenarios import catalog

(MATRIX,) = catalog.find("startup-matrix")
DEFAULT = variants.expand_to_variants([MATRIX], {})


def test_the_matrix_has_32_variants_with_ids_of_their_own():
    assert len({each.id for each in DEFAULT}) == len(DEFAULT) == 32
    assert DEFAULT[0].id == "startup-matrix/Fail/register-first/startup_delay:0/cert_lag:0"


@pytest.mark.parametrize(
    ("text", "seconds"), [("10", 10), ("10s", 10), ("1m", 60), ("1m30s", 90), ("500ms", 0.5), (" 2.5 ", 2.5)]
)
def test_durations(text, seconds):
    assert parse_seconds(text) == seconds


@given(st.text() | st.floats() | st.from_regex(r"[\d.]{0,4}(ms|s|m|h)", fullmatch=True))
def test_a_duration_is_in_range_or_refused(given):
    try:
        seconds = parse_seconds(given)
    except ValueError:
        return
    assert 0 <= seconds <= 86_400


def test_set_replaces_one_parameter_and_forgives_spelling():
    chosen = variants.expand_to_variants(
        [MATRIX], variants.parse_assignments(["failure-policy=fail", "cert_lag=1m,60"])
    )
    assert len(chosen) == 8
    assert {(each.params["failure_policy"], each.params["cert_lag"]) for each in chosen} == {("Fail", 60)}


def test_all_problems_come_at_once():
    with pytest.raises(InputError) as error:
        variants.expand_to_variants([MATRIX], {"colour": "red", "cert_lag": -1, "ordering": "sideways"})
    assert len(str(error.value).splitlines()) == 3


@given(count=st.integers(1, 40), order=st.permutations(DEFAULT))
def test_shards_are_an_even_partition_whatever_the_order(count, order):
    parts = [variants.shard(order, index, count) for index in range(1, count + 1)]
    assert sorted(each.id for part, _ in parts for each in part) == sorted(each.id for each in DEFAULT)
    assert max(len(part) for part, _ in parts) - min(len(part) for part, _ in parts) <= 1
    usual, record = variants.shard(DEFAULT, 1, count)
    assert ({each.id for each in parts[0][0]}, parts[0][1]) == ({each.id for each in usual}, record)


@given(seed=st.integers(), spread=st.floats(0.1, 20))
def test_jitter_is_bounded_replayable_and_leaves_deadlines_alone(seed, spread):
    runs = variants.repeated(DEFAULT[-2:], 3, spread, seed)
    assert runs[3:] == variants.repeated(DEFAULT[-1:], 3, spread, seed)
    for run in runs:
        assert run.jittered_delays.keys() == {"startup_delay", "cert_lag", "ca_lag"}
        assert all(
            value >= 0 and abs(value - run.params[name]) <= spread + 0.01 for name, value in run.jittered_delays.items()
        )


def test_another_seed_draws_other_delays():
    assert variants.repeated(DEFAULT[-1:], 1, 3, 1) != variants.repeated(DEFAULT[-1:], 1, 3, 2)


def kinds_by_phase(name):
    objects = [{"kind": kind} for kind in ("MutatingWebhookConfiguration", "Deployment", "Certificate", "Widget")]
    return [
        [each["kind"] for each in members]
        for _, members in install_orderings.split_into_phases(install_orderings.ORDERINGS[name], objects)
    ]


def test_the_built_in_orderings():
    assert kinds_by_phase("same-phase") == [["Deployment", "Certificate", "Widget"], ["MutatingWebhookConfiguration"]]
    assert kinds_by_phase("verified") == [
        ["Certificate"],
        ["Deployment", "Widget"],
        ["MutatingWebhookConfiguration"],
        [],
    ]
    assert len(install_orderings.ORDERINGS["cert-first"]) == 13


@given(
    st.lists(
        st.builds(
            Phase,
            st.lists(st.sampled_from(["*", "Service", "Configuration"])),
            st.sampled_from(install_orderings.GATES),
        ),
        min_size=1,
    )
)
def test_an_ordering_survives_being_written_as_text(phases):
    (variant,) = variants.expand_to_variants([MATRIX], {**DEFAULT[0].params, "ordering": phases})
    assert variant.arguments()["ordering"] == phases


def test_a_scenario_that_would_not_run_or_would_hide_another_is_refused():
    async def awaits(lab): ...

    def yields(lab):
        yield

    for function in (awaits, yields):
        with pytest.raises(InputError, match="would never run"):
            scenario("x")(function)
    one, other = scenario("x")(lambda lab: 1), scenario("x")(lambda lab: 2)
    assert catalog.by_name([one, one]) == {"x": one}
    with pytest.raises(InputError, match="two different scenarios are named x"):
        catalog.by_name([one, other])


def test_a_declaration_must_fit_its_function():
    with pytest.raises(InputError, match=r"must take \(lab, delay\)"):
        scenario("x", delay=Seconds(1))(lambda lab: None)
    with pytest.raises(InputError, match="declare delay"):
        scenario("x", delay=5, policy=Choice("a"))(lambda lab, delay, policy: None)
