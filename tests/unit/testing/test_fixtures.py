"""The fixtures and the final report, on timelines that need no cluster."""

from pathlib import Path

import pytest
from unit.fakes.session import replay_timelines
from unit.report.samples import outcome

from hookrace import assert_no_crashing_pods
from hookrace.core.result import Restart
from hookrace.report import store

TAGGER = str(Path(__file__).parents[2] / "installs/manifests/tagger.yaml")
MARKER = 'import pytest\n@pytest.mark.hookrace("cert-phase")\n'


@pytest.fixture
def runs(monkeypatch):
    return replay_timelines(monkeypatch)


def test_each_variant_runs_once_and_is_saved_with_its_tests(pytester, runs):
    pytester.makepyfile(
        f"{MARKER}def test_passes(outcome): pass\n"
        f"{MARKER}def test_fails(outcome): assert outcome.params['ordering'] == 'cert-first'"
    )
    ran = pytester.runpytest("--hookrace-out=there")
    ran.assert_outcomes(passed=3, failed=1)
    assert len(runs) == 2
    variants = store.load(pytester.path / "there").variants
    assert {variant.params["ordering"]: [test.status for test in variant.tests] for variant in variants} == {
        "same-phase": ["passed", "failed"],
        "cert-first": ["passed", "passed"],
    }
    assert f"rerun: {variants[0].rerun}" in ran.stdout.str()


def test_a_fault_of_the_harness_exits_3_and_quotes_nothing(pytester, monkeypatch):
    def fail(variant):
        raise ValueError("hunter2")

    replay_timelines(monkeypatch, fail)
    pytester.makepyfile(f"{MARKER}def test_it(outcome): pass")
    ran = pytester.runpytest()
    assert ran.ret == 3
    assert "ValueError at" in ran.stdout.str() and "hunter2" not in ran.stdout.str()


def test_the_check_fixture_takes_the_flags_and_reads_the_settings(pytester, runs):
    (pytester.path / "hookrace.toml").write_text('namespace = "ours"\nkubernetes-version = "1.30"')
    pytester.makepyfile(
        f"def test_it(hookrace_check): assert hookrace_check({TAGGER!r}, only='outage', images=[]).check"
    )
    pytester.runpytest("--hookrace-kubernetes-version=1.31").assert_outcomes(passed=1)
    (variant,) = store.load(pytester.path / "hookrace-out").variants
    assert variant.params["situation"] == "outage"
    assert "--namespace ours" in variant.rerun and "--kubernetes-version 1.31" in variant.rerun


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'absent.yaml'", "absent.yaml: No such file"),
        ("'a.yaml', out='there'", "unexpected keyword argument 'out'"),
        ("'a.yaml', jitter='1s'", "unexpected keyword argument 'jitter'"),
    ],
)
def test_bad_arguments_of_the_check_fixture_fail_the_test(pytester, runs, arguments, message):
    pytester.makepyfile(f"def test_it(hookrace_check): hookrace_check({arguments})")
    ran = pytester.runpytest()
    ran.assert_outcomes(failed=1)
    assert message in ran.stdout.str()


def test_restarts_fail_the_assertion_unless_their_component_is_allowed_them():
    restart = Restart(pod="app-1", container="main", component="app", exit_code=1, reason="Error", log=["boom"])
    crashed_twice = outcome(restarts=[restart, restart])
    assert_no_crashing_pods(crashed_twice, allow={"app": 2})
    with pytest.raises(AssertionError, match=r"(?s)app-1/main: 2 restarts, and app is allowed 1.*boom"):
        assert_no_crashing_pods(crashed_twice, allow={"app": 1})
