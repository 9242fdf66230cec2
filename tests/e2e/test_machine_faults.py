"""Runs that are interrupted or killed, or whose cache is damaged. The tests reuse the most work in this order."""

import re
import signal
import time
from pathlib import Path

import pytest
from e2e.machine import ENDLESS_SCENARIO, QUICK_SCENARIO, wait_for

MAX_SHUTDOWN_SECONDS = 10
SCENARIOS = Path(__file__).with_name("scenarios")


def cluster_of(run):
    return re.search(r"cluster (hookrace-\w+)", run.output)[1]


def interrupt(run, signum):
    began = time.monotonic()
    run.process.send_signal(signum)
    run.expect_exit(128 + signum)
    assert time.monotonic() - began < MAX_SHUTDOWN_SECONDS
    assert "interrupted" in run.result.incomplete[0]
    assert {outcome.verdict for outcome in run.result.variants} == {
        "error"
    }  # including the variants that never started


def test_an_interrupted_set_up_leaves_no_partial_cache_entry(machine):
    interrupt(machine.hookrace("run", *QUICK_SCENARIO).wait_for_output("Fetching"), signal.SIGINT)
    assert list(machine.cache.glob("partial/*")) == []
    assert all((entry / ".inventory.json").exists() for entry in machine.cache.glob("tools/*"))


def test_two_runs_share_an_empty_cache_and_ctrl_c_stops_only_one(machine):
    endless, quick = (
        machine.hookrace("run", *ENDLESS_SCENARIO),
        machine.hookrace("run", *QUICK_SCENARIO, "--keep-cluster"),
    )
    quick.expect_exit(0)
    assert [outcome.verdict for outcome in quick.result.variants] == ["healthy"]
    assert (endless.output + quick.output).count("Fetching kind ...") == 1
    assert cluster_of(endless) != cluster_of(quick)

    endless.wait_for_output("Running 2 variants")
    time.sleep(2)
    interrupt(endless, signal.SIGINT)
    assert any(outcome.timeline for outcome in endless.result.variants)
    assert machine.leftovers_of(cluster_of(endless)) == []
    assert machine.clusters() == [machine.ensure_kept_cluster()]


def start_cluster_creation(machine):
    run = machine.hookrace("run", *QUICK_SCENARIO, "--no-aggregator-routing").wait_for_output("Creating the cluster")
    with machine.engine() as runtime:
        wait_for(lambda: runtime.containers_of(cluster_of(run)))
    return run


@pytest.mark.long
def test_sigterm_while_the_cluster_boots(machine):
    run = start_cluster_creation(machine)
    interrupt(run, signal.SIGTERM)
    assert machine.leftovers_of(cluster_of(run)) == []


@pytest.mark.long
def test_the_next_run_cleans_up_after_sigkill_and_repairs_the_cache(machine):
    kept = machine.ensure_kept_cluster()
    booting, running = start_cluster_creation(machine), machine.hookrace("run", *ENDLESS_SCENARIO)
    wait_for(
        lambda: len([name for name in machine.live_names("mutatingwebhookconfigurations") if "marker" not in name]) == 2
    )
    for run in (booting, running):
        run.process.kill()
        run.process.wait()
    assert machine.leftovers_of(cluster_of(booting)) and machine.live_names("mutatingwebhookconfigurations")

    next_run = machine.hookrace("run", *QUICK_SCENARIO).expect_exit(0)
    assert cluster_of(next_run) == kept
    assert "Fetching" not in next_run.output and "Building" not in next_run.output
    assert machine.leftovers_of(cluster_of(booting)) == []
    assert machine.live_names("mutatingwebhookconfigurations,namespaces") == []

    (kubectl,) = machine.cache.glob("tools/kubectl-*/bin/kubectl")
    original_size = kubectl.stat().st_size
    kubectl.write_bytes(b"damaged")
    assert "damaged; replacing it" in machine.hookrace("up").expect_exit(0).output
    assert kubectl.stat().st_size == original_size


@pytest.mark.long
def test_ctrl_c_on_a_kept_cluster_leaves_not_even_a_terminating_namespace(machine):
    """The reader of the command's output has already exited, as `tee` does at Ctrl-C."""
    machine.ensure_kept_cluster()
    run = machine.hookrace("run", SCENARIOS / "leftovers.py", close_stdout=True)
    (finalized,) = wait_for(lambda: machine.objects("configmaps", "held"))
    namespaces = set(machine.live_names("namespaces"))
    assert finalized["namespace"] in namespaces
    interrupt(run, signal.SIGINT)
    assert [metadata for metadata in machine.objects("namespaces") if metadata["name"] in namespaces] == []
    contents = machine.objects("pods,configmaps,secrets,serviceaccounts,deployments,events", selector="")
    assert [metadata for metadata in contents if metadata["namespace"] in namespaces] == []
    assert machine.objects("priorityclasses,validatingadmissionpolicies,validatingadmissionpolicybindings") == []


@pytest.mark.long
def test_every_variant_is_in_the_result_whatever_its_scenario_does(machine):
    machine.ensure_kept_cluster()
    result = machine.hookrace("run", SCENARIOS / "misbehaving.py").expect_exit(3, seconds=100).result
    summaries = {outcome.params["way"]: outcome.cause and outcome.cause.summary for outcome in result.variants}
    assert summaries.pop("behaves") is None
    assert {outcome.verdict for outcome in result.variants if outcome.cause} == {"error"}
    expected = {
        "exits": r"misbehaving.py:\d+: SystemExit: config missing",
        "fails": r"misbehaving.py:\d+: Failed: no good",
        "hangs": "still running well after its deadline of 1 s",
        "loops": "still running well after its deadline of 1 s",
        "breaks_its_controller": r"misbehaving.py:\d+: ZeroDivisionError",
        "mistypes_a_kind": "no event of the kind 'pod-craeted'",
    }
    assert {way: bool(re.search(expected[way], text)) for way, text in summaries.items()} == dict.fromkeys(
        expected, True
    )


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.long)])
def test_sigterm_to_pytest_leaves_a_report_and_a_clean_kept_cluster(machine, tmp_path, workers):
    test = tmp_path / "test_endless.py"
    marker = 'pytest.mark.hookrace("startup-matrix", ordering="register-first", startup_delay=600, cert_lag=0)'
    test.write_text(f"import pytest\n@{marker}\ndef test_it(outcome): assert outcome\n")
    machine.ensure_kept_cluster()
    run = machine.start("-m", "pytest", f"-n{workers}", test)
    wait_for(lambda: machine.live_names("mutatingwebhookconfigurations"))
    began = time.monotonic()
    run.process.terminate()
    run.expect_exit(pytest.ExitCode.INTERRUPTED)
    assert time.monotonic() - began < MAX_SHUTDOWN_SECONDS
    assert run.result.incomplete
    assert machine.live_names("mutatingwebhookconfigurations,namespaces") == []
