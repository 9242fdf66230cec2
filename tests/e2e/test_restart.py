"""A restart of a cluster with workers opens no way out, and gives the input no way in."""

import socket

import pytest
from installs.faults import SOUND
from installs.inputs import INSTALLS

from hookrace import HookraceError, Subject, scenario

pytestmark = pytest.mark.long

KUBECTL = "kubectl --kubeconfig=/etc/kubernetes/admin.conf -n kube-system"
# As an input may: kube-proxy is privileged, and its pods are made anew after a restart.
TAMPER = f"""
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
    app = lab.install(Subject.read(INSTALLS / SOUND.path).with_overrides(prompt=True))
    lab.nodes[0].run(TAMPER)
    app.restart_cluster()
    app.wait_until_answering()
    commands = lab.nodes[0].run(f"{KUBECTL} get pods -l k8s-app=kube-proxy -o jsonpath='{{..command[0]}}'")
    reached = [reaches_its_host(each) for each in lab.nodes]
    lab.record("action", f"kube-proxy runs {commands}")
    lab.record("action", f"reached: {reached}, with a hole: {reaches_its_host(lab.nodes[1], with_a_hole=True)}")


def said(outcome, start):
    return next(each.text for each in outcome.timeline if each.text.startswith(start))


@pytest.mark.hookrace(restart_with_workers)
def test_each_node_is_still_sealed(outcome):
    assert said(outcome, "reached") == "reached: [False, False, False], with a hole: True"


@pytest.mark.hookrace(restart_with_workers)
def test_kube_proxy_comes_back_as_it_was_whatever_the_input_made_of_it(outcome):
    commands = said(outcome, "kube-proxy runs").split()[2:]
    assert (outcome.verdict != "stuck", [each.rpartition("/")[2] for each in commands]) == (True, ["kube-proxy"] * 3)
