"""Runs that are interrupted, killed or let down by the machine. In this order, they share the most work."""

import re
import signal
import time
from pathlib import Path

import pytest
from e2e.machine import ENDLESS, QUICK, wait_for

PROMISED_SECONDS = 10
SCENARIOS = Path(__file__).with_name("scenarios")


def cluster_of(run):
    return re.search(r"cluster (hookrace-\w+)", run.output)[1]


def interrupt(run, signum):
    began = time.monotonic()
    run.process.send_signal(signum)
    run.ends_with(128 + signum)
    assert time.monotonic() - began < PROMISED_SECONDS
    assert "interrupted" in run.result.incomplete[0]
    assert {each.verdict for each in run.result.variants} == {"error"}  # those that never ran too


def test_an_interrupted_set_up_leaves_nothing_half_made(machine):
    interrupt(machine.hookrace("run", *QUICK).until_it_says("Fetching"), signal.SIGINT)
    assert list(machine.cache.glob("partial/*")) == []
    assert all((entry / ".inventory.json").exists() for entry in machine.cache.glob("tools/*"))


def test_two_runs_at_once_on_an_empty_cache_and_a_ctrl_c_to_one(machine):
    endless, quick = machine.hookrace("run", *ENDLESS), machine.hookrace("run", *QUICK, "--keep-cluster")
    quick.ends_with(0)
    assert [each.verdict for each in quick.result.variants] == ["healthy"]
    assert (endless.output + quick.output).count("Fetching kind ...") == 1
    assert cluster_of(endless) != cluster_of(quick)

    endless.until_it_says("Running 2 variants")
    time.sleep(2)
    interrupt(endless, signal.SIGINT)
    assert any(each.timeline for each in endless.result.variants)
    assert machine.traces_of(cluster_of(endless)) == []
    assert machine.clusters() == [machine.kept()]


def start_creating(machine):
    run = machine.hookrace("run", *QUICK, "--no-aggregator-routing").until_it_says("Creating the cluster")
    with machine.engine() as runtime:
        wait_for(lambda: runtime.containers_of(cluster_of(run)))
    return run


@pytest.mark.long
def test_sigterm_while_the_cluster_boots(machine):
    run = start_creating(machine)
    interrupt(run, signal.SIGTERM)
    assert machine.traces_of(cluster_of(run)) == []


@pytest.mark.long
def test_the_next_run_clears_up_after_sigkill_and_repairs_the_cache(machine):
    kept = machine.kept()
    booting, racing = start_creating(machine), machine.hookrace("run", *ENDLESS)
    wait_for(lambda: len([each for each in machine.live("mutatingwebhookconfigurations") if "marker" not in each]) == 2)
    for run in (booting, racing):
        run.process.kill()
        run.process.wait()
    assert machine.traces_of(cluster_of(booting)) and machine.live("mutatingwebhookconfigurations")

    following = machine.hookrace("run", *QUICK).ends_with(0)
    assert cluster_of(following) == kept
    assert "Fetching" not in following.output and "Building" not in following.output
    assert machine.traces_of(cluster_of(booting)) == []
    assert machine.live("mutatingwebhookconfigurations,namespaces") == []

    (kubectl,) = machine.cache.glob("tools/kubectl-*/bin/kubectl")
    whole = kubectl.stat().st_size
    kubectl.write_bytes(b"damaged")
    assert "damaged; replacing it" in machine.hookrace("up").ends_with(0).output
    assert kubectl.stat().st_size == whole


@pytest.mark.long
def test_ctrl_c_on_a_kept_cluster_leaves_not_even_a_terminating_namespace(machine):
    """Its output goes to a reader that has gone, as `tee` does at Ctrl-C."""
    machine.kept()
    run = machine.hookrace("run", SCENARIOS / "litter.py", unread=True)
    (held,) = wait_for(lambda: machine.objects("configmaps", "held"))
    namespaces = set(machine.live("namespaces"))
    assert held["namespace"] in namespaces
    interrupt(run, signal.SIGINT)
    assert [each for each in machine.objects("namespaces") if each["name"] in namespaces] == []
    contents = machine.objects("pods,configmaps,secrets,serviceaccounts,deployments,events", selector="")
    assert [each for each in contents if each["namespace"] in namespaces] == []
    assert machine.objects("priorityclasses,validatingadmissionpolicies,validatingadmissionpolicybindings") == []


@pytest.mark.long
def test_every_variant_is_in_the_result_whatever_its_scenario_does(machine):
    machine.kept()
    result = machine.hookrace("run", SCENARIOS / "unruly.py").ends_with(3, seconds=100).result
    said = {each.params["way"]: each.cause and each.cause.summary for each in result.variants}
    assert said.pop("behaves") is None
    assert {each.verdict for each in result.variants if each.cause} == {"error"}
    expected = {
        "exits": r"unruly.py:\d+: SystemExit: config missing",
        "fails": r"unruly.py:\d+: Failed: no good",
        "hangs": "still running well after its deadline of 1 s",
        "loops": "still running well after its deadline of 1 s",
        "breaks_its_controller": r"unruly.py:\d+: ZeroDivisionError",
        "mistypes_a_kind": "no event of the kind 'pod-craeted'",
    }
    assert {way: bool(re.search(expected[way], text)) for way, text in said.items()} == dict.fromkeys(expected, True)


@pytest.mark.parametrize("workers", [0, pytest.param(2, marks=pytest.mark.long)])
def test_sigterm_to_pytest_leaves_a_report_and_a_clean_kept_cluster(machine, tmp_path, workers):
    test = tmp_path / "test_endless.py"
    marker = 'pytest.mark.hookrace("startup-matrix", ordering="register-first", startup_delay=600, cert_lag=0)'
    test.write_text(f"import pytest\n@{marker}\ndef test_it(outcome): assert outcome\n")
    machine.kept()
    run = machine.start("-m", "pytest", f"-n{workers}", test)
    wait_for(lambda: machine.live("mutatingwebhookconfigurations"))
    began = time.monotonic()
    run.process.terminate()
    run.ends_with(pytest.ExitCode.INTERRUPTED)
    assert time.monotonic() - began < PROMISED_SECONDS
    assert run.result.incomplete
    assert machine.live("mutatingwebhookconfigurations,namespaces") == []
