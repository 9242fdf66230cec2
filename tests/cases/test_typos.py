"""Wherever a typo breaks an install on a plain cluster, `check` is red.

On the plain cluster, bare kubectl or Helm installs each copy and its real program runs. `check` gets no image.
"""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cases import typos
from e2e.cluster_access import record_with_node

from hookrace import Subject, scenario
from hookrace.cluster.settings import Settings
from hookrace.machine import binaries, helm_binary
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

TYPOS, SEED = 56, 1
PATIENCE_SECONDS = 60  # after the last control is Ready


class PlainCluster:
    def __init__(self, kubectl, kubeconfig, home):
        self._kubectl, self._environment = kubectl, helm_binary.environment(home, kubeconfig)

    def installs(self, copy):
        release = ["install", "gate", copy.folder, f"--namespace={copy.id}", "--create-namespace", "--timeout=90s"]
        commands = {
            "files": [self._kubectl, "apply", "-f", copy.folder],
            "kustomization": [self._kubectl, "apply", "-k", copy.folder],
            "chart": [helm_binary.find(None), *release],
        }
        return subprocess.run(commands[copy.install], env=self._environment, capture_output=True).returncode == 0

    def unready_namespaces(self):
        command = [self._kubectl, "get", "deployments,daemonsets", "--all-namespaces", "--output=json"]
        listed = json.loads(subprocess.run(command, env=self._environment, capture_output=True, check=True).stdout)
        return {
            workload["metadata"]["namespace"]
            for workload in listed["items"]
            if not workload["status"].get("readyReplicas") and not workload["status"].get("numberReady")
        }


def what_breaks(copies, controls, home):
    """By the id of each copy that does not work on a plain cluster, how it fails."""
    broken, kubectl = {}, binaries.find("kubectl", Settings().kubernetes)

    @scenario("plainly", exclusive=True)
    def plainly(lab):
        lab.set_deadline(900)
        cluster = PlainCluster(kubectl, record_with_node(lab.nodes[0].name).kubeconfig, home)
        with ThreadPoolExecutor(3) as pool:
            installed = list(pool.map(cluster.installs, [*copies, *controls]))
        lab.wait_until(lambda: not cluster.unready_namespaces() & {one.id for one in controls}, "the controls")
        time.sleep(PATIENCE_SECONDS)
        broken.update(dict.fromkeys(cluster.unready_namespaces(), "never Ready"))
        broken.update(
            {one.id: "not installed" for one, ok in zip([*copies, *controls], installed, strict=True) if not ok}
        )
        broken["observed"] = ""
        lab.skip("it only observes")

    with Session(Settings()) as session:
        (outcome,) = session.run([Variant(plainly, {}, Subject())]).result().variants
    assert broken.pop("observed", None) is not None, outcome.cause
    return broken


def check(copy):
    command = [sys.executable, "-m", "hookrace", "check", copy.folder, "--only=cold-start", f"--out={copy.folder}-out"]
    command += [f"--namespace={copy.id}"] if copy.install == "chart" else []
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typos")
    copies, controls = typos.with_typos(folder, TYPOS, SEED), typos.controls(folder)
    return copies, controls, what_breaks(copies, controls, tmp_path_factory.mktemp("home"))


def test_the_installs_work_without_a_typo_and_are_green(observed):
    _, controls, broken = observed
    assert [control.id for control in controls if control.id in broken] == []
    with ThreadPoolExecutor(2) as pool:
        assert [ran.stdout + ran.stderr for ran in pool.map(check, controls) if ran.returncode] == []


def test_each_typo_that_breaks_a_plain_install_is_red(observed):
    copies, _, broken = observed
    fatal = [copy for copy in copies if copy.id in broken]
    assert len(fatal) >= 40
    assert {copy.sort for copy in fatal} == {"name", "namespace", "port", "kind", "key"}
    with ThreadPoolExecutor(2) as pool:
        statuses = {copy: ran.returncode for copy, ran in zip(fatal, pool.map(check, fatal), strict=True)}
    for copy in copies:
        print(
            f"{copy.id} {copy.install} {copy.typo}: {broken.get(copy.id, 'comes up')}, exit {statuses.get(copy, '-')}"
        )
    assert {copy.typo: status for copy, status in statuses.items() if status not in (1, 2)} == {}
