import subprocess
import sys
from pathlib import Path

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
    assert {module for module in added if module not in sys.stdlib_module_names} == {
        "hookrace",
        "hookrace.plugin",
        "hookrace.testing",
        "hookrace.testing.kind_options",
    }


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


SHOW = """
def test_show(request):
    names = "hookrace_shard", "hookrace_kubernetes", "hookrace_no_routing", "theirs"
    print("\\nseen", *(request.config.getoption(name, "-") for name in names))
"""
THEIRS = "def pytest_addoption(parser):\n    parser.addoption({!r}, dest='theirs', default='unset')\n"
SHORT = ["--shard", "--kubernetes-version", "--no-aggregator-routing"]


def seen(pytester, *options):
    result = pytester.runpytest("-s", *options)
    result.assert_outcomes(passed=1)
    return next(line for line in result.outlines if line.startswith("seen ")).split()[1:]


@pytest.mark.parametrize("flag", SHORT)
@pytest.mark.parametrize(
    ("home", "options"), [("conftest", []), ("a/b/conftest", ["a/b"]), ("their_plugin", ["-p", "their_plugin"])]
)
def test_a_projects_own_option_stays_its_own(pytester, flag, home, options):
    pytester.makepyfile(**{home: THEIRS.format(flag), "a/b/test_show": SHOW})
    pytester.syspathinsert()
    assert seen(pytester, *options, flag, "2/2") == ["None", "None", "False", "2/2"]
    assert not (pytester.path / "hookrace-out").exists()


@pytest.mark.parametrize("flag", SHORT)
def test_a_conftest_found_only_while_collecting_may_define_it_too(pytester, flag):
    pytester.makepyfile(**{"a/b/conftest": THEIRS.format(flag), "a/b/test_show": SHOW})
    assert seen(pytester) == ["None", "None", "False", "unset"]


def test_the_long_spellings_work_beside_a_projects_option(pytester):
    pytester.makepyfile(conftest=THEIRS.format("--shard"), test_show=SHOW)
    ours = "--hookrace-shard=1/1", "--hookrace-kubernetes-version=1.33", "--hookrace-no-aggregator-routing"
    assert seen(pytester, "--shard=x", *ours) == ["1/1", "1.33", "True", "x"]


@pytest.mark.parametrize("way", ["typed", "addopts", "file", "pytest_plugins"])
def test_the_short_spellings_work_where_nobody_else_has_them(pytester, monkeypatch, way):
    options = ["--shard", "1/1", "--kubernetes-version=1.33", "--no-aggregator-routing"]
    pytester.makepyfile(test_show=SHOW)
    if way == "addopts":
        pytester.makeini(f"[pytest]\naddopts = {' '.join(options)}")
        options = []
    elif way == "file":
        (pytester.path / "options").write_text("\n".join(options))
        options = ["@options"]
    elif way == "pytest_plugins":
        monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        pytester.makeconftest("pytest_plugins = ['hookrace.plugin']")
    assert seen(pytester, *options) == ["1/1", "1.33", "True", "-"]


def test_a_value_after_a_space_does_not_hide_the_conftests_of_testpaths(pytester):
    pytester.makeini("[pytest]\ntestpaths = a/b")
    pytester.makepyfile(**{"a/b/conftest": THEIRS.format("--own"), "a/b/test_show": SHOW})
    assert seen(pytester, "--shard", "1/1", "--own=x") == ["1/1", "None", "False", "x"]


def test_xdist_workers_get_a_short_spelling(pytester):
    pytester.makepyfile("def test_it(request): assert request.config.getoption('hookrace_kubernetes') == '1.33'")
    pytester.runpytest("-n1", "--kubernetes-version", "1.33").assert_outcomes(passed=1)


def test_a_project_with_one_of_pytest_kinds_options_can_turn_that_plugin_off(pytester):
    pytester.makepyfile(conftest=THEIRS.format("--kubeconfig"), test_show=SHOW)
    assert seen(pytester, "-p", "no:pytest-kind", "--kubeconfig=x", "--shard=1/1") == ["1/1", "None", "False", "x"]


@pytest.mark.parametrize("folder", [".", "deeper/down"])
@pytest.mark.parametrize("flag", ["--kubeconfig", "--cluster-name", "--kind-bin"])
def test_a_project_keeps_its_own_option_where_pytest_kind_has_one_of_that_name(pytester, flag, folder):
    home = pytester.path / folder
    home.mkdir(parents=True, exist_ok=True)
    (home / "conftest.py").write_text(f"def pytest_addoption(parser): parser.addoption({flag!r}, default='theirs')")
    (home / "test_it.py").write_text(
        f"{MATRIX}def test_option(request): print('got', request.config.getoption({flag!r}))"
    )
    assert "got theirs" in pytester.runpytest("-sk", "option").stdout.str()
    assert "got typed" in pytester.runpytest("-sk", "option", f"{flag}=typed", home).stdout.str()


def test_pytest_kinds_options_are_still_there_for_its_own_fixture(pytester):
    pytester.makepyfile("def test_it(request): print(*map(request.config.getoption, ('cluster_name', 'kubeconfig')))")
    assert "pytest-kind None" in pytester.runpytest("-s").stdout.str()
    assert "mine there" in pytester.runpytest("-s", "--cluster-name", "mine", "--kubeconfig=there").stdout.str()
    assert "--kind-kubectl-bin" in pytester.runpytest("--help").stdout.str()


def test_the_marker_takes_an_install(pytester):
    manifests = Path(__file__).parents[2] / "installs/manifests"
    own = f"install={str(manifests / 'tagger.yaml')!r}"
    with_workload = f"{own}, workload={str(manifests / 'tagger-workload.yaml')!r}"
    markers = "".join(f'@pytest.mark.hookrace("startup-matrix", {arguments})\n' for arguments in (own, with_workload))
    pytester.makepyfile(MATRIX.replace("@pytest", markers + "@pytest"))
    tests = [line for line in pytester.runpytest("--collect-only", "-q").outlines if "::test_it" in line]
    assert len(set(tests)) == 3 * 32
    assert sum("/install:tagger-" in test for test in tests) == 2 * 32
    pytester.makepyfile(MATRIX.replace('"startup-matrix"', f'"cert-phase", {own}'))
    assert "cert-phase cannot take an install" in pytester.runpytest().stdout.str()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("install=7", "each take a path or a list of paths"),
        ("install=Subject(), pull=True", "pass pull to Subject.read"),
        ("install='absent.yaml'", "absent.yaml: No such file"),
    ],
)
def test_a_bad_install_in_the_marker_is_a_collection_error(pytester, arguments, message):
    pytester.makepyfile("from hookrace import Subject" + MATRIX.replace('matrix"', f'matrix", {arguments}'))
    result = pytester.runpytest("--collect-only")
    assert (result.ret, message in result.stdout.str()) == (2, True)
