"""What `kubectl delete namespace` leaves stuck, and whether the advice gets the cluster out."""

import re
import shlex
from dataclasses import replace

import pytest
from e2e.check_command import check_all
from e2e.cluster_access import run_on_control_plane
from e2e.shell import findings_in, run
from installs.faults import runs_of
from installs.namespace_faults import FAULTS, FINALIZER_IN_THE_NAMESPACE

from hookrace.cluster import records


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    runs = runs_of(FAULTS)
    runs |= {name: replace(runs[name], prove=True) for name in FAULTS}
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "namespace-deleted")


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found_and_its_fix_is_proved(checked, name):
    FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])
    assert checked[name].only_finding("stuck-uninstall").proved


def test_a_configuration_that_is_only_left_behind_is_info(checked):
    findings = checked["finalizer-in-the-namespace-fixed"].findings
    assert [(finding.id, finding.severity) for finding in findings] == [("orphaned-webhook", "info")]


def test_the_commands_in_the_advice_free_the_stuck_namespace(tmp_path):
    (chart,) = FINALIZER_IN_THE_NAMESPACE.write(tmp_path)
    command = f"hookrace check {shlex.quote(str(chart))} --namespace acme --only namespace-deleted --keep-cluster"
    output = run(command, tmp_path)
    (record,) = [record for record in records.all_records() if f"export KUBECONFIG={record.kubeconfig}" in output]
    try:
        before = run_on_control_plane(record, "kubectl get namespace acme -o jsonpath={.status.phase}")
        for recovery in re.findall("`(kubectl [^`]*)`", findings_in(tmp_path)["stuck-uninstall"].fix):
            run_on_control_plane(record, recovery)
        run_on_control_plane(record, "kubectl wait --for=delete namespace/acme --timeout=120s")
    finally:
        record.remove()
    assert before == "Terminating"
