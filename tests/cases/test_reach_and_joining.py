"""Public reports of servers that the control plane cannot reach, nodes that cannot join, and colliding releases."""

import json
import subprocess
import sys

import pytest
from e2e.check_command import check_all
from installs.faults import runs_of
from installs.inputs import INSTALLS, Run
from installs.reach_faults import FAULTS, NODE_LOSS_FAULTS

from hookrace.report import store


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    runs = runs_of(FAULTS)
    for name, fault in FAULTS.items():
        runs[name] = Run(fault.install, fault.situation, prove=True, platform=fault.platform)
    runs["no-platform"] = Run(FAULTS["mesh"].install, "cold-start")
    return check_all(runs, tmp_path_factory.mktemp("inputs"), "reach-and-joining")


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found_and_its_fix_is_proved(checked, name):
    FAULTS[name].assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])
    assert checked[name].only_finding(FAULTS[name].finding).proved


def test_without_a_platform_nothing_is_said_about_any(checked):
    assert checked["no-platform"].findings == []


def test_a_nodes_registration_is_a_step_of_the_deadlock(checked):
    cycle = checked["nodes-cannot-join"].only_finding("deadlock").cycle
    assert [(step.waits, step.on) for step in cycle] == [
        ("Deployment acme/gate", "a new node"),
        ("a new node", "Deployment acme/gate"),
    ]


@pytest.mark.parametrize(
    ("name", "waits_for"),
    [
        ("replacement-cannot-join", "a new node"),
        ("leases-cannot-be-renewed", "kube-controller-manager"),
        ("node-cannot-be-marked", "kube-controller-manager"),
    ],
)
def test_a_lost_node_cannot_be_replaced_while_the_webhook_refuses_nodes_or_leases(tmp_path, name, waits_for):
    fault = NODE_LOSS_FAULTS[name]
    checked = check_all(fault.runs(name), tmp_path, "node-joining")
    fault.assert_found_and_cleared(checked[name], checked[f"{name}-fixed"])
    assert waits_for in [step.on for step in checked[name].only_finding("deadlock").cycle]


# Kong/charts#1210
@pytest.mark.parametrize(
    ("side", "errors"), [("bad", [("install-fails", ["ValidatingWebhookConfiguration/kong-gate"])]), ("good", [])]
)
def test_two_releases_of_one_name_collide_in_their_cluster_scoped_objects(tmp_path, side, errors):
    chart = json.dumps(str(INSTALLS / "cases/second-release-same-name" / side))
    tables = [
        f'[[release]]\nname = "{name}"\nrelease = "kong"\nnamespace = "{name}"\nmanifests = {chart}\n'
        for name in ("first", "second")
    ]
    (tmp_path / "hookrace.toml").write_text("".join(tables))
    command = [sys.executable, "-m", "hookrace", "check", "--only=cold-start", "--out=out"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == len(errors), finished.stdout + finished.stderr
    findings = store.load(tmp_path / "out").findings
    assert [(finding.id, finding.webhooks) for finding in findings if finding.severity == "error"] == errors
