"""A snapshot of a cluster that runs `mutual-deadlock`, taken by an account that could write anything."""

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
from installs.platform_faults import MUTUAL

from hookrace import scenario
from hookrace.cluster.kind_config import AUDIT_LOG
from hookrace.cluster.settings import Settings
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

pytestmark = pytest.mark.long

MARKER = "hunter2-marker"
WITH_VALUES = MUTUAL.edited(
    (
        "image: example.invalid/mesh:1",
        f"image: example.invalid/mesh:1\n          env: [{{name: TOKEN, value: {MARKER}}}]\n"
        f"          args: [--password={MARKER}, --port=9443]",
    )
)
ACCOUNTS = """
export KUBECONFIG=/etc/kubernetes/admin.conf
kubectl create serviceaccount admin >&2; kubectl create serviceaccount narrow >&2
kubectl create clusterrolebinding snapshot-admin --clusterrole=cluster-admin --serviceaccount=default:admin >&2
kubectl create clusterrole narrow --verb=get,list --resource=validatingwebhookconfigurations,namespaces >&2
kubectl create clusterrolebinding narrow --clusterrole=narrow --serviceaccount=default:narrow >&2
kubectl create token admin; echo; kubectl create token narrow
"""


def kubeconfig_for(node, tokens):
    """Its current context leads nowhere."""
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
def taken(tmp_path_factory):
    folder, seen = tmp_path_factory.mktemp("snapshot"), {}

    @scenario("snapshot", exclusive=True)
    def take(lab, subject):
        lab.install(subject)
        node, file = lab.nodes[0], folder / "kubeconfig"
        tokens = dict(zip(("admin", "narrow"), node.run(ACCOUNTS).split(), strict=True))
        file.write_text(written := yaml.safe_dump(kubeconfig_for(node, tokens)))
        for name in tokens:
            command = [Path(sys.executable).with_name("hookrace"), "snapshot", "--context", name, "--kubeconfig", file]
            seen[name] = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"KUBECONFIG": ""})
        seen["is_unchanged"] = file.read_text() == written
        seen["audit"] = [json.loads(each) for each in node.run(f"grep default:admin {AUDIT_LOG}").splitlines()]

    subject = WITH_VALUES.read(folder).with_overrides(prompt=True)
    with Session(Settings()) as session:
        (outcome,) = session.run([Variant(take, {}, subject)]).result().variants
    assert outcome.verdict != "error", outcome.cause
    assert seen["admin"].returncode == 0, seen["admin"].stderr
    return seen


def test_it_only_reads_and_reads_no_secret(taken):
    own = [each for each in taken["audit"] if each["user"]["username"] == "system:serviceaccount:default:admin"]
    resources = {each.get("objectRef", {}).get("resource") for each in own}
    assert {each["verb"] for each in own} == {"get", "list"}
    assert ("deployments" in resources, resources & {"secrets", "configmaps"}) == (True, set())
    assert taken["is_unchanged"]


def test_it_holds_the_servers_and_none_of_their_values(taken):
    text = taken["admin"].stdout
    assert ("TOKEN" in text, "--port=9443" in text, MARKER in text, "stand-ins" in text) == (True, True, False, False)


def test_it_says_what_it_could_not_read(taken):
    narrow = taken["narrow"]
    assert (narrow.returncode, taken["admin"].stderr) == (0, "")
    assert all("Could not read the deployments of mesh" in each for each in (narrow.stdout, narrow.stderr))


def test_checking_it_gives_the_same_deadlock(taken, tmp_path):
    (tmp_path / "prod.yaml").write_text(taken["admin"].stdout)
    runs = {"snapshot": Run(Install(tmp_path / "prod.yaml"), "outage,upgrade")}
    checked = check_all(runs, tmp_path, "snapshot")["snapshot"]
    (found,) = checked.at_least("error")
    assert (found.id, {each.waits for each in found.cycle}) == (
        "deadlock",
        {"Deployment policy/policy", "Deployment mesh/mesh"},
    )
    assert [each.params["situation"] for each in checked.variants if each.skipped] == ["upgrade"]
