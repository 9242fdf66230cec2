"""`hookrace snapshot` on a cluster that runs `mutual-deadlock`, as a cluster admin and as a restricted account."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from e2e.check_command import check_all
from e2e.cluster_access import record_with_node
from installs.inputs import Install, Run
from installs.platform_faults import MUTUAL_DEADLOCK

from hookrace import scenario
from hookrace.cluster.kind_config import AUDIT_LOG
from hookrace.cluster.settings import ClusterSettings
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

pytestmark = pytest.mark.long

MARKER = "hunter2-marker"
WITH_PRIVATE_VALUES = MUTUAL_DEADLOCK.edited(
    (
        "image: example.invalid/mesh:1",
        f"image: example.invalid/mesh:1\n          env: [{{name: TOKEN, value: {MARKER}}}]\n"
        f"          args: [--password={MARKER}, --port=9443]",
    )
)
CREATE_ACCOUNTS = """
export KUBECONFIG=/etc/kubernetes/admin.conf
kubectl create serviceaccount admin >&2; kubectl create serviceaccount narrow >&2
kubectl create clusterrolebinding snapshot-admin --clusterrole=cluster-admin --serviceaccount=default:admin >&2
kubectl create clusterrole narrow --verb=get,list --resource=validatingwebhookconfigurations,namespaces >&2
kubectl create clusterrolebinding narrow --clusterrole=narrow --serviceaccount=default:narrow >&2
kubectl create token admin; echo; kubectl create token narrow
"""


def kubeconfig_for(node, tokens):
    """Return a kubeconfig with a context for each token. Its current context does not exist."""
    (cluster,) = yaml.safe_load(record_with_node(node.name).kubeconfig.read_text())["clusters"]
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "other",
        "clusters": [cluster],
        "users": [{"name": name, "user": {"token": token}} for name, token in tokens.items()],
        "contexts": [{"name": name, "context": {"cluster": cluster["name"], "user": name}} for name in tokens],
    }


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    folder, results = tmp_path_factory.mktemp("snapshot"), {}

    @scenario("snapshot", exclusive=True)
    def take_snapshots(lab, subject):
        lab.install(subject)
        node, file = lab.nodes[0], folder / "kubeconfig"
        tokens = dict(zip(("admin", "narrow"), node.run(CREATE_ACCOUNTS).split(), strict=True))
        file.write_text(written := yaml.safe_dump(kubeconfig_for(node, tokens)))
        for name in tokens:
            command = [Path(sys.executable).with_name("hookrace"), "snapshot", "--context", name, "--kubeconfig", file]
            results[name] = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"KUBECONFIG": ""})
        results["is_unchanged"] = file.read_text() == written
        results["audit"] = [json.loads(line) for line in node.run(f"grep default:admin {AUDIT_LOG}").splitlines()]

    subject = WITH_PRIVATE_VALUES.read(folder).with_overrides(prompt=True)
    with Session(ClusterSettings()) as session:
        (outcome,) = session.run([Variant(take_snapshots, {}, subject)]).result().variants
    assert outcome.verdict != "error", outcome.cause
    assert results["admin"].returncode == 0, results["admin"].stderr
    return results


def test_a_snapshot_only_reads_and_reads_no_secret(snapshots):
    admin_requests = [
        entry for entry in snapshots["audit"] if entry["user"]["username"] == "system:serviceaccount:default:admin"
    ]
    resources = {entry.get("objectRef", {}).get("resource") for entry in admin_requests}
    assert {entry["verb"] for entry in admin_requests} == {"get", "list"}
    assert ("deployments" in resources, resources & {"secrets", "configmaps"}) == (True, set())
    assert snapshots["is_unchanged"]


def test_a_snapshot_has_the_servers_and_none_of_their_private_values(snapshots):
    text = snapshots["admin"].stdout
    assert ("TOKEN" in text, "--port=9443" in text, MARKER in text, "stand-ins" in text) == (True, True, False, False)


def test_a_snapshot_warns_of_the_objects_that_it_may_not_read(snapshots):
    narrow = snapshots["narrow"]
    assert (narrow.returncode, snapshots["admin"].stderr) == (0, "")
    assert all("Could not read the deployments of mesh" in output for output in (narrow.stdout, narrow.stderr))


def test_checking_a_snapshot_finds_the_same_deadlock(snapshots, tmp_path):
    (tmp_path / "prod.yaml").write_text(snapshots["admin"].stdout)
    runs = {"snapshot": Run(Install(tmp_path / "prod.yaml"), "outage,upgrade")}
    checked = check_all(runs, tmp_path, "snapshot")["snapshot"]
    (deadlock,) = checked.findings_at_least("error")
    assert (deadlock.id, {step.waits for step in deadlock.cycle}) == (
        "deadlock",
        {"Deployment policy/policy", "Deployment mesh/mesh"},
    )
    assert [outcome.params["situation"] for outcome in checked.variants if outcome.skipped] == ["upgrade"]
