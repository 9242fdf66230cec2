"""Every typo that breaks an install on a plain cluster also fails `hookrace check`."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cases import typos
from e2e.cluster_access import record_with_node

from hookrace import Subject, scenario
from hookrace.cluster.settings import ClusterSettings
from hookrace.machine import binaries, helm_binary
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

TYPO_COUNT, SEED = 56, 1
EXTRA_WAIT_SECONDS = 60  # after the last control is Ready


class PlainCluster:
    """Installs each copy with bare kubectl or Helm, so that its real program runs. The check gets no image."""

    def __init__(self, kubectl, kubeconfig, home):
        self._kubectl, self._environment = kubectl, helm_binary.environment(home, kubeconfig)

    def try_install(self, copy):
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


def find_broken_copies(copies, controls, home):
    """Return how each copy fails on a plain cluster, by the copy's id. Working copies are left out."""
    broken, kubectl = {}, binaries.find("kubectl", ClusterSettings().kubernetes_version)

    @scenario("plainly", exclusive=True)
    def install_without_hookrace(lab):
        lab.set_deadline(900)
        cluster = PlainCluster(kubectl, record_with_node(lab.nodes[0].name).kubeconfig, home)
        with ThreadPoolExecutor(3) as pool:
            installed = list(pool.map(cluster.try_install, [*copies, *controls]))
        lab.wait_until(lambda: not cluster.unready_namespaces() & {control.id for control in controls}, "the controls")
        time.sleep(EXTRA_WAIT_SECONDS)
        broken.update(dict.fromkeys(cluster.unready_namespaces(), "never Ready"))
        broken.update(
            {
                copy.id: "not installed"
                for copy, is_installed in zip([*copies, *controls], installed, strict=True)
                if not is_installed
            }
        )
        broken["observed"] = ""
        lab.skip("it only observes")

    with Session(ClusterSettings()) as session:
        (outcome,) = session.run([Variant(install_without_hookrace, {}, Subject())]).result().variants
    assert broken.pop("observed", None) is not None, outcome.cause
    return broken


def check(copy):
    command = [sys.executable, "-m", "hookrace", "check", copy.folder, "--only=cold-start", f"--out={copy.folder}-out"]
    command += [f"--namespace={copy.id}"] if copy.install == "chart" else []
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("typos")
    copies, controls = typos.with_typos(folder, TYPO_COUNT, SEED), typos.controls(folder)
    return copies, controls, find_broken_copies(copies, controls, tmp_path_factory.mktemp("home"))


def test_the_installs_without_a_typo_work_and_pass_the_check(observed):
    _, controls, broken = observed
    assert [control.id for control in controls if control.id in broken] == []
    with ThreadPoolExecutor(2) as pool:
        assert [
            finished.stdout + finished.stderr for finished in pool.map(check, controls) if finished.returncode
        ] == []


def test_each_typo_that_breaks_a_plain_install_fails_the_check(observed):
    copies, _, broken = observed
    fatal = [copy for copy in copies if copy.id in broken]
    assert len(fatal) >= 40
    assert {copy.reference_type for copy in fatal} == {"name", "namespace", "port", "kind", "key"}
    with ThreadPoolExecutor(2) as pool:
        statuses = {copy: finished.returncode for copy, finished in zip(fatal, pool.map(check, fatal), strict=True)}
    for copy in copies:
        print(
            f"{copy.id} {copy.install} {copy.typo}: {broken.get(copy.id, 'comes up')}, exit {statuses.get(copy, '-')}"
        )
    assert {copy.typo: status for copy, status in statuses.items() if status not in (1, 2)} == {}
