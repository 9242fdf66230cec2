"""The cluster that hookrace creates: its own kubeconfig, its kernel settings and its network seal."""

import json
import os
import re
import secrets
import socket
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest
from e2e.cluster_access import record_named, run_on_control_plane

from hookrace import HookraceError
from hookrace.cluster import dns, kept_clusters
from hookrace.machine import pod_image

UDP_CLIENT = """
import socket, sys
address, port, message = sys.argv[1:]
with socket.socket(type=socket.SOCK_DGRAM) as sender:
    sender.settimeout(1)
    sender.connect((address, int(port)))
    sender.send(bytes.fromhex(message))
    try:
        print(sender.recv(512).hex())
    except OSError as error:
        print(type(error).__name__)
"""
UDP_ECHO_SERVER = """
import socket
with socket.socket(type=socket.SOCK_DGRAM) as server:
    server.bind(("127.0.0.11", 5399))
    while True:
        server.sendto(*server.recvfrom(512))
"""
ALLOW_RESOLVER = "INPUT -d 127.0.0.11 -p udp -j ACCEPT"
CLUSTER_DNS = "10.96.0.10"


def dns_query(name):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    return bytes.fromhex("123401000001000000000000") + labels + b"\0\0\1\0\1"


@pytest.fixture(scope="module")
def on_node(hookrace_cluster):
    record = record_named(hookrace_cluster.name)
    cluster = kept_clusters.attach(record)
    dns.start(cluster)  # the seal must hold while the cluster DNS runs
    cluster.stop_using()
    return partial(run_on_control_plane, record)


def test_the_cluster_has_a_name_and_a_kubeconfig_of_its_own(hookrace_cluster):
    assert hookrace_cluster.kubectl("get", "nodes", "-o", "name").split() == [
        f"node/{hookrace_cluster.name}-control-plane"
    ]
    user_kubeconfig = Path.home() / ".kube/config"
    assert not user_kubeconfig.exists() or hookrace_cluster.name not in user_kubeconfig.read_text()
    assert not Path(".pytest-kind").exists()


def test_the_api_server_may_reach_the_kubelet_without_the_help_of_a_group(hookrace_cluster):
    """Newer kubeadm puts the API server's client certificate in no group."""
    can_i = ["auth", "can-i", "get", "nodes", "--subresource=proxy", "--as=kube-apiserver-kubelet-client"]
    assert hookrace_cluster.kubectl(*can_i).strip() == "yes"


def test_no_node_is_tainted_and_a_pod_cannot_write_to_the_files_of_an_image(hookrace_cluster, on_node):
    """The local image's layers are links into the node's own files."""
    assert hookrace_cluster.kubectl("get", "nodes", "-o=jsonpath={.items[*].spec.taints}") == ""
    mounts = on_node("grep ' overlay ' /proc/mounts | grep /run/containerd/")
    upper_dirs = re.findall(r"upperdir=([^,]+)", mounts)
    assert upper_dirs and "/kind/" not in on_node(f"readlink -f {' '.join(upper_dirs)}")


def test_the_kubelet_changes_copies_of_the_machines_kernel_settings(on_node):
    if not on_node("if [ -e /kind/images.tar ]; then echo local; fi"):
        pytest.skip("the official node image lets the kubelet change them")
    wanted_by_the_kubelet = {"kernel/panic": "10", "kernel/panic_on_oops": "1", "vm/overcommit_memory": "1"}
    for setting, wanted in wanted_by_the_kubelet.items():
        value, file_system = on_node(f"cd /proc/sys; cat {setting}; echo; stat -f -c %T {setting}").split()
        assert (value, file_system == "proc") == (wanted, False)


@pytest.fixture(scope="module")
def node_address(on_node):
    return on_node("hostname -i").split()[0]


@pytest.fixture(scope="module")
def gateway(node_address):
    return node_address.rpartition(".")[0] + ".1"


@pytest.fixture(scope="module")
def kubectl(hookrace_cluster, on_node):
    """Run kubectl in a namespace with two pods: a UDP sender, and an echo server at Docker's resolver address."""
    namespace = f"seal-{secrets.token_hex(4)}"

    def run(*arguments, stdin=""):
        return hookrace_cluster.kubectl("-n", namespace, *arguments, stdin=stdin)

    def pod(name, program, **spec):
        container = {"name": name, "image": pod_image.name(), "command": ["python3", "-c", program]}
        spec |= {"containers": [container], "dnsPolicy": "Default", "terminationGracePeriodSeconds": 0}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}

    run("create", "namespace", namespace)
    run("create", "serviceaccount", "own")
    options = {"serviceAccountName": "own", "automountServiceAccountToken": False}
    pods = [
        pod("sender", "import time; time.sleep(900)", **options),
        pod("echo", UDP_ECHO_SERVER, hostNetwork=True, **options),
    ]
    run("create", "-f-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": pods}))
    run("wait", "--for=condition=Ready", "--timeout=110s", "pods", "--all")
    yield run
    run("delete", "namespace", namespace, "--wait=false")


@pytest.fixture
def send_from_a_pod(kubectl):
    return lambda address, port, message: kubectl(
        "exec", "sender", "--", "python3", "-c", UDP_CLIENT, address, str(port), message.hex()
    ).strip()


@pytest.fixture
def iptables_rule(on_node):
    @contextmanager
    def in_force(text, table="filter"):
        on_node(f"iptables -w -t {table} -I {text}")
        try:
            yield
        finally:
            on_node(f"iptables -w -t {table} -D {text}")

    return in_force


@contextmanager
def listening(address, port=0, kind=socket.SOCK_DGRAM):
    with socket.socket(type=kind) as listener:
        try:
            listener.bind((address, port))
        except OSError:
            pytest.skip("the engine's network is not on this host, so there is no address of our own to aim at")
        yield listener


def received(listener):
    listener.setblocking(False)
    messages = b""
    while True:
        try:
            messages += listener.recv(512)
        except BlockingIOError:
            return messages


def test_the_node_cannot_open_a_connection_even_to_its_own_host(on_node, node_address, gateway, iptables_rule):
    with listening(gateway, kind=socket.SOCK_STREAM) as listener:
        listener.listen()
        port = listener.getsockname()[1]
        connect = f"timeout 10 bash -c 'exec 3<>/dev/tcp/{gateway}/{port}'"
        with pytest.raises(HookraceError, match="Connection refused"):
            on_node(connect)
        # The control: with a hole in the seal for this one port, the same connection is made.
        hole = f"HOOKRACE-SEAL -d {gateway} -p tcp --dport {port} -j RETURN"
        with iptables_rule(hole), iptables_rule(hole, "mangle"):
            on_node(connect)
        assert listener.accept()[1][0] == node_address


def test_a_pod_cannot_follow_kinds_redirect_to_dockers_resolver(send_from_a_pod, gateway, iptables_rule):
    with iptables_rule(f"PREROUTING -d {gateway} -p udp --dport 5399 -j DNAT --to-destination 127.0.0.11:5399", "nat"):
        with iptables_rule(ALLOW_RESOLVER):
            assert any(send_from_a_pod(gateway, 5399, b"control") == b"control".hex() for _ in range(5))
        assert send_from_a_pod(gateway, 5399, b"sealed") in ("ConnectionRefusedError", "TimeoutError")


@pytest.mark.skipif("HOOKRACE_TEST_RESOLVER" not in os.environ, reason="only `make e2e-docker` lets a test be the DNS")
def test_a_pods_query_never_reaches_the_hosts_resolver(kubectl, send_from_a_pod, gateway, iptables_rule):
    resolv_conf = kubectl("exec", "sender", "--", "python3", "-c", "print(open('/etc/resolv.conf').read())")
    assert f"nameserver {gateway}" in resolv_conf, "the node does not have kind's DNS rewrite"
    with listening(os.environ["HOOKRACE_TEST_RESOLVER"], 53) as resolver:
        send_from_a_pod(gateway, 53, dns_query("sealed.test"))
        with iptables_rule(ALLOW_RESOLVER):
            send_from_a_pod(
                CLUSTER_DNS, 53, dns_query("sealed.test")
            )  # which would get through now, if it were forwarded
            send_from_a_pod(gateway, 53, dns_query("control.test"))
        queries = received(resolver)
    assert b"control" in queries
    assert b"sealed" not in queries


def test_the_cluster_dns_resolves_services_and_gives_nxdomain_for_other_names(send_from_a_pod):
    def ask(name):
        answers = (send_from_a_pod(CLUSTER_DNS, 53, dns_query(name)) for _ in range(5))  # each waits only a second
        return bytes.fromhex(next(answer for answer in answers if answer != "TimeoutError"))

    assert socket.inet_ntoa(ask("kubernetes.default.svc.cluster.local")[-4:]) == "10.96.0.1"
    assert ask("elsewhere.test")[3] & 15 == 3  # NXDOMAIN. A forward that the seal stopped would give SERVFAIL.


def test_a_node_port_cannot_forward_out_of_the_cluster(
    kubectl, on_node, send_from_a_pod, node_address, gateway, iptables_rule
):
    with listening(gateway) as listener:
        port = listener.getsockname()[1]
        ports = [{"port": port, "protocol": "UDP"}]
        service = {"apiVersion": "v1", "kind": "Service", "spec": {"type": "NodePort", "ports": ports}}
        endpoints = {
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "addressType": "IPv4",
            "endpoints": [{"addresses": [gateway]}],
            "ports": ports,
        }
        metadata = {"name": "outside", "labels": {"kubernetes.io/service-name": "outside"}}
        for obj in (service, endpoints):
            kubectl("create", "-f-", stdin=json.dumps(obj | {"metadata": metadata}))
        node_port = kubectl("get", "service", "outside", "-o", "jsonpath={.spec.ports[0].nodePort}")
        on_node(f"until iptables-save -t nat | grep -q {gateway}:{port}; do sleep 0.1; done")
        send_from_a_pod(node_address, node_port, b"sealed")
        assert received(listener) == b""
        with iptables_rule(f"HOOKRACE-SEAL -d {gateway} -p udp --dport {port} -j RETURN", "mangle"):
            send_from_a_pod(node_address, node_port, b"control")
        assert received(listener) == b"control"
