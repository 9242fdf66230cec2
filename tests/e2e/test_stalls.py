"""A stall of a real node is detected, and never becomes a verdict or a finding."""

import re
import time
from pathlib import Path

import pytest
from e2e.machine import Machine, wait_for
from installs.inputs import INSTALLS

from hookrace.machine import cache

STALLING = Path(__file__).with_name("scenarios") / "stalling.py"


@pytest.mark.long
def test_a_stalled_variant_runs_again_and_the_result_says_so(machine):
    machine.ensure_kept_cluster()
    run = machine.hookrace("run", STALLING, "--set=stalls=1").expect_exit(0)
    (outcome,) = run.result.variants
    assert (outcome.verdict, outcome.admission.rejected) == ("healthy", 0)
    assert re.fullmatch(r"The node was stalled for [\d.]+ s when a call failed\.", outcome.ran_again)
    assert "will run again" in run.output


@pytest.mark.long
def test_a_second_stall_is_exit_3(machine):
    machine.ensure_kept_cluster()
    run = machine.hookrace("run", STALLING, "--set=stalls=2").expect_exit(3)
    (outcome,) = run.result.variants
    assert (outcome.verdict, outcome.cause.id) == ("error", "node-stalled")
    assert "webhook-timeout" not in run.output


@pytest.mark.long
def test_a_pause_of_the_whole_node_under_steady_requests_is_no_finding(tmp_path):
    machine = Machine(tmp_path, cache.root())
    run = machine.hookrace(
        "check", INSTALLS / "cases/careful/good.yaml", "--only=rollout", "--fail-on=info", "--verbose"
    )
    try:
        node = run.wait_for_first_node()
        with machine.engine() as runtime:
            wait_for(lambda: runtime.execute(node, "kubectl get replicasets --all-namespaces").count("tagger-") > 1)
            runtime.run("pause", node)
            time.sleep(12)
            runtime.run("unpause", node)
        (outcome,) = run.expect_exit(0).result.variants
    finally:
        machine.stop_runs()
    assert outcome.ran_again or any("stalled" in distortion for distortion in outcome.distortions)
