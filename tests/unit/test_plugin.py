import subprocess
import sys

import pytest

MATRIX = """
import pytest

@pytest.mark.hookrace("startup-matrix")
def test_it(outcome): ...

def test_plain(): ...
"""


def collected(pytester, *options):
    return [line for line in pytester.runpytest("--collect-only", "-q", *options).outlines if "::test_" in line]


def test_loading_the_plugin_imports_nothing_heavy():
    code = "import sys, pytest; before = set(sys.modules); import hookrace.plugin; print(*set(sys.modules) - before)"
    added = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {each for each in added if each not in sys.stdlib_module_names} == {"hookrace", "hookrace.plugin"}


def test_a_run_that_does_not_use_it_gets_no_files(pytester):
    pytester.makepyfile(MATRIX)
    pytester.runpytest("-k", "plain").assert_outcomes(passed=1, deselected=32)
    assert not (pytester.path / "hookrace-out").exists()


def test_k_selects_by_parameter(pytester):
    pytester.makepyfile(MATRIX)
    assert len(collected(pytester, "-k", "Ignore and verified and cert_lag:9")) == 2


def test_shards_split_all_the_tests(pytester):
    pytester.makepyfile(MATRIX)
    parts = [collected(pytester, f"--shard={index}/3") for index in (1, 2, 3)]
    assert sorted(line for part in parts for line in part) == sorted(collected(pytester))
    assert [len(part) for part in parts] == [12, 11, 10]


def test_an_empty_shard_still_reports(pytester):
    pytester.makepyfile(MATRIX)
    assert pytester.runpytest("--shard=40/40").ret == 0
    assert (pytester.path / "hookrace-out/result.json").exists()


@pytest.mark.parametrize(
    "option", ["--shard=0/2", "--kubernetes-version=2", "--hookrace-jobs=0", "--kind-bin=/nowhere"]
)
def test_a_bad_option_is_a_usage_error(pytester, option):
    pytester.makepyfile(MATRIX)
    result = pytester.runpytest(option)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert option.partition("=")[0] in result.stderr.str()


def test_a_bad_marker_says_what_is_accepted(pytester):
    pytester.makepyfile(MATRIX.replace('matrix"', 'matrix", failure_policy="Maybe"'))
    result = pytester.runpytest()
    assert result.ret == 2
    assert "Accepted: Fail, Ignore" in result.stdout.str()
