"""A failure of the cluster during `hookrace check` is never reported as a fault of the user's install."""

import time

import pytest
from e2e.machine import Machine, wait_for
from installs.inputs import INSTALLS

from hookrace.analysis.coverage import NEVER_READY_REASON
from hookrace.machine import cache

TAGGER = INSTALLS / "manifests" / "tagger.yaml"
STOP_CONTROLLER_MANAGER = "rm /etc/kubernetes/manifests/kube-controller-manager.yaml"
DISABLE_NAMESPACE_CONTROLLER = "kubectl delete clusterrolebinding system:controller:namespace-controller"


@pytest.mark.long
@pytest.mark.parametrize("fault", ["controller-manager-stops", "node-is-paused"])
def test_a_cluster_failure_is_an_error_and_never_a_finding(tmp_path, fault):
    machine = Machine(tmp_path, cache.root())
    run = machine.hookrace("check", TAGGER, "--only=outage", "--verbose")
    try:
        node = run.wait_for_first_node()
        with machine.engine() as runtime:
            wait_for(lambda: "tagger" in runtime.execute(node, "kubectl get pods --all-namespaces"))
            if fault == "node-is-paused":
                runtime.run("pause", node)
            else:
                runtime.execute(node, STOP_CONTROLLER_MANAGER)
        began = time.monotonic()
        (outcome,) = run.expect_exit(3).result.variants
    finally:
        machine.stop_runs()
    assert time.monotonic() - began < 30
    assert outcome.verdict == "error"
    assert ("paused" if fault == "node-is-paused" else "kube-controller-manager") in outcome.cause.summary
    assert (run.result.findings, run.result.check.notes) == ([], [])
    assert NEVER_READY_REASON not in run.output
    assert machine.leftovers_of(node.removesuffix("-control-plane")) == []


@pytest.mark.long
def test_an_uninstall_runs_again_if_the_namespace_controller_is_stalled(tmp_path):
    machine = Machine(tmp_path, cache.root())
    run = machine.hookrace("check", TAGGER, "--only=uninstall", "--verbose")
    try:
        node = run.wait_for_first_node()
        with machine.engine() as runtime:
            runtime.execute(node, DISABLE_NAMESPACE_CONTROLLER)
        (outcome,) = run.expect_exit(0).result.variants
    finally:
        machine.stop_runs()
    assert "a wait timed out" in outcome.ran_again
    assert "not-exercised" not in {finding.id for finding in run.result.findings}


@pytest.mark.long
def test_an_uninstall_does_not_run_again_if_the_installs_finalizer_blocks_it(tmp_path):
    with_finalizer = "kind: Namespace\nspec: {finalizers: [kubernetes, example.test/data]}\n"
    (install := tmp_path / "held.yaml").write_text(TAGGER.read_text().replace("kind: Namespace\n", with_finalizer))
    machine = Machine(tmp_path, cache.root())
    try:
        result = machine.hookrace("check", install, "--only=uninstall").expect_exit(1).result
    finally:
        machine.stop_runs()
    assert [outcome.ran_again for outcome in result.variants] == [None]
    assert "not-exercised" in {finding.id for finding in result.findings}
