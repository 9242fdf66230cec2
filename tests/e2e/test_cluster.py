import socket
from pathlib import Path

import pytest

from hookrace import HookraceError
from hookrace.cluster import records
from hookrace.machine import engine


@pytest.fixture
def on_node(hookrace_cluster):
    (record,) = [each for each in records.every() if each.name == hookrace_cluster.name]
    return lambda script: engine.named(record.engine).execute(record.nodes[0], script)


def test_the_cluster_has_a_name_and_a_kubeconfig_of_its_own(hookrace_cluster):
    assert hookrace_cluster.kubectl("get", "nodes", "-o", "name").split() == [
        f"node/{hookrace_cluster.name}-control-plane"
    ]
    users = Path.home() / ".kube/config"
    assert not users.exists() or hookrace_cluster.name not in users.read_text()
    assert not Path(".pytest-kind").exists()


def test_the_node_cannot_open_a_connection_even_to_its_own_host(on_node):
    address = on_node("hostname -i").split()[0]
    gateway = address.rpartition(".")[0] + ".1"
    with socket.socket() as listener:
        try:
            listener.bind((gateway, 0))
        except OSError:
            pytest.skip("the engine's network is not on this host, so there is no address of our own to aim at")
        listener.listen()
        port = listener.getsockname()[1]
        connect = f"timeout 10 bash -c 'exec 3<>/dev/tcp/{gateway}/{port}'"
        with pytest.raises(HookraceError, match="Connection refused"):
            on_node(connect)
        # The control: with a hole in the seal for this one port, the same connection is made.
        hole = f"HOOKRACE-SEAL -d {gateway} -p tcp --dport {port} -j RETURN"
        on_node(f"iptables -I {hole}; trap 'iptables -D {hole}' EXIT; {connect}")
        assert listener.accept()[1][0] == address
