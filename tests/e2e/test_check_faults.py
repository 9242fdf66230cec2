"""A fault of the cluster during `check` is never the user's."""

import time

import pytest
from e2e.machine import Machine, wait_for
from installs.inputs import INSTALLS

from hookrace.analysis.coverage import NEVER_UP
from hookrace.machine import cache

TAGGER = INSTALLS / "manifests" / "tagger.yaml"
STOP_CONTROLLER_MANAGER = "rm /etc/kubernetes/manifests/kube-controller-manager.yaml"
IDLE_THE_NAMESPACE_CONTROLLER = "kubectl delete clusterrolebinding system:controller:namespace-controller"


@pytest.mark.long
@pytest.mark.parametrize("fault", ["controller-manager-stops", "node-is-paused"])
def test_it_is_an_error_and_never_a_finding(tmp_path, fault):
    machine = Machine(tmp_path, cache.root())
    run = machine.hookrace("check", TAGGER, "--only=outage", "--verbose")
    try:
        node = run.first_node()
        with machine.engine() as runtime:
            wait_for(lambda: "tagger" in runtime.execute(node, "kubectl get pods --all-namespaces"))
            if fault == "node-is-paused":
                runtime.run("pause", node)
            else:
                runtime.execute(node, STOP_CONTROLLER_MANAGER)
        began = time.monotonic()
        (outcome,) = run.ends_with(3).result.variants
    finally:
        machine.stop_runs()
    assert time.monotonic() - began < 30
    assert outcome.verdict == "error"
    assert ("paused" if fault == "node-is-paused" else "kube-controller-manager") in outcome.cause.summary
    assert (run.result.findings, run.result.check.notes) == ([], [])
    assert NEVER_UP not in run.output
    assert machine.traces_of(node.removesuffix("-control-plane")) == []


@pytest.mark.long
def test_an_uninstall_runs_again_if_the_namespace_controller_does_not_get_to_it(tmp_path):
    machine = Machine(tmp_path, cache.root())
    run = machine.hookrace("check", TAGGER, "--only=uninstall", "--verbose")
    try:
        node = run.first_node()
        with machine.engine() as runtime:
            runtime.execute(node, IDLE_THE_NAMESPACE_CONTROLLER)
        (outcome,) = run.ends_with(0).result.variants
    finally:
        machine.stop_runs()
    assert "a wait ran out" in outcome.ran_again
    assert "not-exercised" not in {each.id for each in run.result.findings}


@pytest.mark.long
def test_an_uninstall_does_not_run_again_if_the_install_holds_its_namespace_up(tmp_path):
    held = "kind: Namespace\nspec: {finalizers: [kubernetes, example.test/data]}\n"
    (install := tmp_path / "held.yaml").write_text(TAGGER.read_text().replace("kind: Namespace\n", held))
    machine = Machine(tmp_path, cache.root())
    try:
        result = machine.hookrace("check", install, "--only=uninstall").ends_with(1).result
    finally:
        machine.stop_runs()
    assert [each.ran_again for each in result.variants] == [None]
    assert "not-exercised" in {each.id for each in result.findings}
