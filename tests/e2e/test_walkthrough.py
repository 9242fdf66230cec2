"""docs/walkthrough.md, command by command."""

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
def red(tmp_path_factory):
    folder = tmp_path_factory.mktemp("red")
    (folder / "gate.yaml").write_text(GATE)
    return folder, run(CHECK, folder, 1)


def test_it_is_red_with_a_proved_fix_and_the_file_is_unchanged(red):
    folder, output = red
    assert {name: each.proved for name, each in findings_in(folder).items()} == {
        "drain-blocked": True,
        "selector-conflict": None,
    }
    assert (folder / "gate.yaml").read_text() == GATE
    assert len(output.splitlines()) < 40
    assert "PodDisruptionBudget" in run(EXPLAIN, folder)


@pytest.fixture(scope="module")
def later(red, tmp_path_factory):
    green = shutil.copytree(red[0], tmp_path_factory.mktemp("later") / "green")
    for command in (APPLY, ACCEPT):
        run(command, green)
    relapsed = shutil.copytree(green, green.with_name("relapsed"))
    piped = CHECK_AGAIN.replace("gate.yaml", "-")
    (relapsed / "gate.yaml").write_text(
        "# Every line has moved.\n" + GATE.replace("minAvailable: 1", "maxUnavailable: 0")
    )
    with ThreadPoolExecutor() as pool:
        list(pool.map(run, [CHECK_AGAIN, f"{piped} < gate.yaml"], [green, relapsed], [0, 1]))
    return green, relapsed


def test_the_diff_clears_one_finding_and_accepting_the_other_makes_it_green(later):
    green, _ = later
    assert "  maxUnavailable: 1 # it should stay up\n" in (green / "gate.yaml").read_text()
    assert {name: each.accepted for name, each in findings_in(green).items()} == {
        "selector-conflict": "We do not run on AKS."
    }
    assert json.loads((green / "hookrace-out/findings.sarif").read_text())["runs"][0]["results"] == []
    assert not (green / "hookrace-out/fixes.diff").exists()


def test_a_new_fault_still_fails(later):
    assert {name: bool(each.accepted) for name, each in findings_in(later[1]).items()} == {
        "drain-blocked": False,
        "selector-conflict": True,
    }


def test_piped_input_is_replayed_and_its_cluster_is_left_to_look_at(later):
    folder = later[1]
    output = run(f"{findings_in(folder)['drain-blocked'].replay} --keep-cluster < /dev/null", folder)
    (record,) = [each for each in records.every() if f"export KUBECONFIG={each.kubeconfig}" in output]
    try:
        budgets = run_on_control_plane(record, "kubectl get pdb -n acme -o name")
    finally:
        record.remove()
    assert ("drain-blocked" in findings_in(folder), budgets.strip()) == (True, "poddisruptionbudget.policy/gate")
