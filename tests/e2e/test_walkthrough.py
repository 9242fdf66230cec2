"""Runs the commands of docs/tutorial.md in order."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.cluster_access import run_on_control_plane
from e2e.shell import DOCS, findings_in, run

from hookrace.cluster import records

pytestmark = pytest.mark.long

PAGE = (DOCS / "tutorial.md").read_text()
CHECK, EXPLAIN, APPLY, CHECK_STRICTLY, ACCEPT, CHECK_AGAIN = re.findall(r"```sh\n(.*?)\n```", PAGE, re.DOTALL)
ERROR_OUTPUT, WARNING_OUTPUT, PASSING_OUTPUT = re.findall(r"```text\n(.*?)\n```", PAGE, re.DOTALL)
(DIFF,) = re.findall(r"```diff\n(.*?)\n```", PAGE, re.DOTALL)
CHART = DOCS / "examples/gate"
TEMPLATE = "templates/webhook.yaml"


def assert_quoted_from(output, quote):
    """In the quote, `...` stands for any text."""
    pattern = ".*".join(re.escape(part.strip()) for part in quote.split("..."))
    assert re.search(pattern, output, re.DOTALL), output


@pytest.fixture(scope="module")
def first_check(tmp_path_factory):
    folder = tmp_path_factory.mktemp("red")
    shutil.copytree(CHART, folder / "gate")
    return folder, run(CHECK, folder, 1)


def test_the_first_check_fails_with_a_proved_fix_and_changes_no_file(first_check):
    folder, output = first_check
    assert_quoted_from(output, ERROR_OUTPUT)
    assert DIFF in (folder / "hookrace-out/fixes.diff").read_text()
    assert (folder / "gate" / TEMPLATE).read_text() == (CHART / TEMPLATE).read_text()
    assert "self-deadlock" in run(EXPLAIN, folder)


@pytest.fixture(scope="module")
def later_checks(first_check, tmp_path_factory):
    fixed = shutil.copytree(first_check[0], tmp_path_factory.mktemp("later") / "green")
    run(APPLY, fixed)
    assert_quoted_from(run(CHECK_STRICTLY, fixed, 1), WARNING_OUTPUT)
    run(ACCEPT, fixed)
    broken_again = shutil.copytree(fixed, fixed.with_name("relapsed"))
    (broken_again / "gate" / TEMPLATE).write_text("# Every line has moved.\n" + (CHART / TEMPLATE).read_text())
    with ThreadPoolExecutor() as pool:
        output, _ = pool.map(run, [CHECK_AGAIN, CHECK_AGAIN], [fixed, broken_again], [0, 1])
    return fixed, output, broken_again


def test_the_check_passes_once_one_finding_is_fixed_and_the_other_accepted(later_checks):
    fixed, output, _ = later_checks
    assert_quoted_from(output, PASSING_OUTPUT)
    assert {name: finding.accepted for name, finding in findings_in(fixed).items()} == {
        "blocks-bystanders": "No pod may start unchecked, even in an outage."
    }
    assert json.loads((fixed / "hookrace-out/findings.sarif").read_text())["runs"][0]["results"] == []
    assert not (fixed / "hookrace-out/fixes.diff").exists()


def test_a_fault_that_comes_back_still_fails(later_checks):
    unaccepted = [name for name, finding in findings_in(later_checks[2]).items() if not finding.accepted]
    assert unaccepted == ["self-deadlock"]


def test_piped_input_is_replayed_and_its_cluster_is_kept(tmp_path):
    shutil.copy(DOCS / "examples/gate.yaml", tmp_path)
    run("hookrace check - --only drain --fail-on warning < gate.yaml", tmp_path, 1)
    output = run(f"{findings_in(tmp_path)['drain-blocked'].replay} --keep-cluster < /dev/null", tmp_path)
    (record,) = [record for record in records.all_records() if f"export KUBECONFIG={record.kubeconfig}" in output]
    try:
        budgets = run_on_control_plane(record, "kubectl get pdb -n acme -o name")
    finally:
        record.remove()
    assert ("drain-blocked" in findings_in(tmp_path), budgets.strip()) == (True, "poddisruptionbudget.policy/gate")
