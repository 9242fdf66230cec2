"""`list`, `run`, `sweep` and `report`, on timelines that need no cluster."""

import shlex
from pathlib import Path

import pytest
from unit.cli.commands import invoke
from unit.fakes.session import replay_timelines
from unit.fixes.test_source_changes import write

from hookrace.core.errors import InputError
from hookrace.report import store

TAGGER = Path(__file__).parents[2] / "installs/manifests/tagger.yaml"
ONE_VARIANT = shlex.split("--set failure_policy=Fail --set ordering=verified --set startup_delay=10 --set cert_lag=0")


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    """Each (variant, cluster settings) that a command has run."""
    monkeypatch.chdir(tmp_path)
    return replay_timelines(monkeypatch)


def saved_result(folder="hookrace-out"):
    return store.load(Path(folder))


def test_list_shows_accepted_values_only_for_named_scenarios():
    everything, one = invoke("list").output, invoke("list", "startup-matrix").output
    assert "cert-phase" in everything and "(accepts" not in everything
    assert "cert-phase" not in one and "failure_policy=Fail,Ignore  (accepts" in one


def test_run_passes_the_cluster_flags_on_and_saves_a_result(runs):
    flags = "--kubernetes-version 1.31 --no-aggregator-routing --keep-cluster --repeat 2 --fail-on Stuck --out there"
    assert invoke("run", "startup-matrix", *ONE_VARIANT, *flags.split()).exit_code == 0
    assert [
        (settings.kubernetes_version, settings.aggregator_routing, settings.keep_cluster) for _, settings in runs
    ] == [("1.31", False, True)] * 2
    result = saved_result("there")
    assert (len(result.variants), result.fail_on, result.seed) == (2, "stuck", None)


def test_the_saved_seed_repeats_the_jitter():
    invoke("run", "startup-matrix", *ONE_VARIANT, "--jitter", "2s")
    first = saved_result()
    invoke("run", "startup-matrix", *ONE_VARIANT, "--jitter", "2s", "--seed", first.seed)
    assert first.variants[0].jittered
    assert saved_result().variants[0].jittered == first.variants[0].jittered


def test_report_merges_shards_and_exits_3_if_one_is_missing():
    for index in (1, 2):
        invoke("run", "startup-matrix", "--shard", f"{index}/2", "--out", index)
    assert invoke("report", 1, "--out", "half").exit_code == 3
    assert invoke("report", 1, 2, "-v").exit_code == 0
    assert len(saved_result().variants) == 32


def test_sweep_stays_within_its_range():
    invoke("sweep", "cert-phase", "--vary", "cert_lag=2..8", "--set", "ordering=cert-first")
    result = saved_result()
    lags = [outcome.params["cert_lag"] for outcome in result.variants]
    assert (result.sweep.parameter, min(lags), max(lags)) == ("cert_lag", 2, 8)


def test_run_reads_release_tables_only_from_a_named_file(runs):
    Path("hookrace.toml").write_text(f'pull = true\n[[release]]\nname = "tagger"\nmanifests = "{TAGGER}"')
    invoke("run", "startup-matrix", *ONE_VARIANT)
    invoke("run", "startup-matrix", *ONE_VARIANT, "--config", "hookrace.toml")
    assert [variant.subject.releases for variant, _ in runs] == [[], ["tagger"]]
    assert "--config hookrace.toml" in saved_result().variants[0].rerun
    assert "--pull" not in saved_result().variants[0].rerun


def test_run_takes_a_releases_chart_from_the_sources_table(runs):
    chart = "{apiVersion: v2, name: tagger, version: 1.0.0}"
    write("charts/tagger", {"Chart.yaml": chart, "templates/all.yaml": Path(TAGGER).read_text()})
    release = '[[release]]\nname = "tagger"\nmanifests = "oci://charts.example/tagger"\n'
    Path("hookrace.toml").write_text(f'{release}[sources]\n"oci://charts.example" = "charts"')
    invoke("run", "startup-matrix", *ONE_VARIANT, "--config", "hookrace.toml")
    assert [variant.subject.releases for variant, _ in runs] == [["tagger"]]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run startup-matrix --config empty.toml", r"has no \[\[release\]\] table"),
        ("run startup-matrix --namespace ours", "--namespace applies only to an install"),
        ("run startup-matrix --release=", "--release applies only to an install"),
        ("run startup-matrix --jitter soon", "--jitter cannot be 'soon'"),
        ("sweep cert-phase --vary cert_lag=0..1 --resolution fine", "--resolution cannot be 'fine'"),
    ],
)
def test_bad_flags_are_refused_before_anything_runs(command, message, runs):
    Path("empty.toml").touch()
    with pytest.raises(InputError, match=message):
        invoke(*command.split())
    assert (runs, Path("hookrace-out").exists()) == ([], False)


@pytest.mark.parametrize("command", ["run", "run startup-matrix --jobs 0", "sweep cert-phase", "check --nodes two"])
def test_a_missing_or_malformed_flag_is_a_usage_error(command):
    assert invoke(*command.split()).exit_code == 2
