"""Fixes that a proof once passed although they were wrong. Each is proved on a cluster, applied, and inspected."""

import shutil
from pathlib import Path

from e2e.shell import findings_in, run

from hookrace import Subject
from hookrace.manifests.pod_templates import pod_spec_of

FAULTS = Path(__file__).parents[1] / "faults"


def prove_and_apply(folder, source, arguments):
    shutil.copytree(FAULTS / source, folder, dirs_exist_ok=True)
    run(f"hookrace check {arguments} --prove-fixes --fail-on warning", folder, 1)
    run("git apply hookrace-out/fixes.diff", folder)
    return findings_in(folder)


def test_a_charts_deadlock_is_fixed_in_any_namespace(tmp_path):
    assert prove_and_apply(tmp_path, "chart-fix-literal", "deadlock --only outage")["self-deadlock"].proved
    (webhook,) = Subject.read(tmp_path / "deadlock", namespace="prod").install.input_manifest.webhooks
    excluded = [name for rule in webhook.spec["namespaceSelector"]["matchExpressions"] for name in rule["values"]]
    assert ("prod" in excluded, "default" in excluded) == (True, False)


def test_the_probe_is_on_the_port_that_the_server_moves_to(tmp_path):
    findings = prove_and_apply(tmp_path, "gke-fixes-clash", "gate.yaml --only cold-start,rollout --platform gke")
    assert (findings["blocked-by-firewall"].proved, findings["ready-too-early"].proved) == (True, True)
    (deployment,) = Subject.read(tmp_path / "gate.yaml").install.input_manifest.of_kind("Deployment")
    (container,) = pod_spec_of(deployment.obj)["containers"]
    assert (container["args"], container["readinessProbe"]) == (["--port=10250"], {"tcpSocket": {"port": 10250}})


def test_a_webhook_for_nodes_is_still_reached_after_its_fix(tmp_path):
    findings = prove_and_apply(tmp_path, "servers/nodes-only", "install.yaml --namespace stamp --only outage")
    assert (findings["blocks-system"].proved, "system:nodes" in (tmp_path / "install.yaml").read_text()) == (True, True)


def test_a_generated_ca_is_kept_by_a_lookup_and_not_by_an_unrelated_value(tmp_path):
    finding = prove_and_apply(tmp_path, "servers/ca-advice", ". --namespace stamp --only upgrade")["upgrade-gap"]
    assert (finding.proved, finding.helm_set) == (True, [])
    assert "lookup" in (tmp_path / "templates/hook.yaml").read_text()
