"""After a cluster restart, every node is still sealed, and the input's changes to kube-proxy have not run."""

import socket

import pytest
from installs.faults import BASE_INSTALL
from installs.inputs import INSTALLS

from hookrace import HookraceError, Subject, scenario

pytestmark = pytest.mark.long

KUBECTL = "kubectl --kubeconfig=/etc/kubernetes/admin.conf -n kube-system"
# An input could make these changes. kube-proxy is privileged, and a restart creates its pods again.
TAMPER_WITH_KUBE_PROXY = f"""
{KUBECTL} patch daemonset kube-proxy --type=json -p '[
  {{"op": "replace", "path": "/spec/updateStrategy", "value": {{"type": "OnDelete"}}}},
  {{"op": "replace", "path": "/spec/template/spec/containers/0/command", "value": ["/the-inputs-own"]}}]'
{KUBECTL} patch configmap kube-proxy -p '{{"data": {{"config.conf": "the input has broken it"}}}}'
"""


def reaches_its_host(node, *, with_a_hole=False):
    gateway = node.run("hostname -i").split()[0].rpartition(".")[0] + ".1"
    with socket.create_server((gateway, 0)) as listener:
        port = listener.getsockname()[1]
        hole = f"HOOKRACE-SEAL -d {gateway} -p tcp --dport {port} -j RETURN"
        if with_a_hole:
            node.run(f"iptables -w -I {hole}; iptables -w -t mangle -I {hole}")
        try:
            node.run(f"timeout 5 bash -c 'exec 3<>/dev/tcp/{gateway}/{port}'")
        except HookraceError:
            return False
    return True


@scenario("restart-with-workers", workers=2, aggregator_routing=False)
def restart_with_workers(lab):
    app = lab.install(Subject.read(INSTALLS / BASE_INSTALL.path).with_overrides(prompt=True))
    lab.nodes[0].run(TAMPER_WITH_KUBE_PROXY)
    app.restart_cluster()
    app.wait_until_answering()
    commands = lab.nodes[0].run(f"{KUBECTL} get pods -l k8s-app=kube-proxy -o jsonpath='{{..command[0]}}'")
    reached = [reaches_its_host(node) for node in lab.nodes]
    lab.record("action", f"kube-proxy runs {commands}")
    lab.record("action", f"reached: {reached}, with a hole: {reaches_its_host(lab.nodes[1], with_a_hole=True)}")


def recorded_text(outcome, prefix):
    return next(event.text for event in outcome.timeline if event.text.startswith(prefix))


@pytest.mark.hookrace(restart_with_workers)
def test_each_node_is_still_sealed(outcome):
    assert recorded_text(outcome, "reached") == "reached: [False, False, False], with a hole: True"


@pytest.mark.hookrace(restart_with_workers)
def test_kube_proxy_restarts_with_its_original_command_and_configuration(outcome):
    commands = recorded_text(outcome, "kube-proxy runs").split()[2:]
    assert (outcome.verdict != "stuck", [command.rpartition("/")[2] for command in commands]) == (
        True,
        ["kube-proxy"] * 3,
    )
