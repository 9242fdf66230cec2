"""Runs the commands of docs/walkthrough.md in order."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.cluster_access import run_on_control_plane
from e2e.shell import DOCS, findings_in, run

from hookrace.cluster import records

pytestmark = pytest.mark.long

CHECK, EXPLAIN, APPLY, ACCEPT, CHECK_AGAIN = re.findall(r"```sh\n(.*?)\n```", (DOCS / "walkthrough.md").read_text())
GATE = (DOCS / "examples/gate.yaml").read_text()


@pytest.fixture(scope="module")
def first_check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("red")
    (folder / "gate.yaml").write_text(GATE)
    return folder, run(CHECK, folder, 1)


def test_the_first_check_fails_with_a_proved_fix_and_changes_no_file(first_check):
    folder, output = first_check
    assert {name: finding.proved for name, finding in findings_in(folder).items()} == {
        "drain-blocked": True,
        "selector-conflict": None,
    }
    assert (folder / "gate.yaml").read_text() == GATE
    assert len(output.splitlines()) < 40
    assert "PodDisruptionBudget" in run(EXPLAIN, folder)


@pytest.fixture(scope="module")
def later_checks(first_check, tmp_path_factory):
    fixed = shutil.copytree(first_check[0], tmp_path_factory.mktemp("later") / "green")
    for command in (APPLY, ACCEPT):
        run(command, fixed)
    broken_again = shutil.copytree(fixed, fixed.with_name("relapsed"))
    piped = CHECK_AGAIN.replace("gate.yaml", "-")
    (broken_again / "gate.yaml").write_text(
        "# Every line has moved.\n" + GATE.replace("minAvailable: 1", "maxUnavailable: 0")
    )
    with ThreadPoolExecutor() as pool:
        list(pool.map(run, [CHECK_AGAIN, f"{piped} < gate.yaml"], [fixed, broken_again], [0, 1]))
    return fixed, broken_again


def test_the_check_passes_once_one_finding_is_fixed_and_the_other_accepted(later_checks):
    fixed, _ = later_checks
    assert "  maxUnavailable: 1 # it should stay up\n" in (fixed / "gate.yaml").read_text()
    assert {name: finding.accepted for name, finding in findings_in(fixed).items()} == {
        "selector-conflict": "We do not run on AKS."
    }
    assert json.loads((fixed / "hookrace-out/findings.sarif").read_text())["runs"][0]["results"] == []
    assert not (fixed / "hookrace-out/fixes.diff").exists()


def test_a_new_fault_still_fails(later_checks):
    assert {name: bool(finding.accepted) for name, finding in findings_in(later_checks[1]).items()} == {
        "drain-blocked": False,
        "selector-conflict": True,
    }


def test_piped_input_is_replayed_and_its_cluster_is_kept(later_checks):
    folder = later_checks[1]
    output = run(f"{findings_in(folder)['drain-blocked'].replay} --keep-cluster < /dev/null", folder)
    (record,) = [record for record in records.every() if f"export KUBECONFIG={record.kubeconfig}" in output]
    try:
        budgets = run_on_control_plane(record, "kubectl get pdb -n acme -o name")
    finally:
        record.remove()
    assert ("drain-blocked" in findings_in(folder), budgets.strip()) == (True, "poddisruptionbudget.policy/gate")
