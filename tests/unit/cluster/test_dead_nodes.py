"""No connection is made to the address of a node that is gone. These tests use real HTTP, on loopback."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hookrace.cluster import kept_clusters
from hookrace.cluster.api import ApiUnreachable
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.records import ClusterRecord
from hookrace.cluster.settings import ClusterSettings
from hookrace.machine import engine, pod_image


class Handler(BaseHTTPRequestHandler):
    """Drops the connection for /dying, and answers any other path with an empty object."""

    def do_GET(self):
        self.server.paths.append(self.path)
        if self.path.startswith("/dying"):
            self.connection.shutdown(socket.SHUT_RDWR)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths = []
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def docker(fake_program):
    return fake_program("docker").on("inspect", "running")


@pytest.fixture
def cluster(server, docker):
    kubeconfig = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}],
    }
    record = ClusterRecord.new("docker", 1, ClusterSettings().reuse_key)
    with record.lock_as_in_use() as hold:
        record.kubeconfig.write_text(json.dumps(kubeconfig))
        yield Cluster(record, engine.named("docker"), hold)


def assert_never_connects(api, server):
    server.paths.clear()
    with pytest.raises(ApiUnreachable):
        api.request("GET", "/version")
    with pytest.raises(ApiUnreachable):
        api.watch("/version", "1")
    assert not api.is_ready()
    assert server.paths == []


@pytest.mark.parametrize("answer", [("exited", 0), ("Error: No such container: node", 1)])
def test_a_node_that_is_known_to_be_gone_gets_no_connection(cluster, server, docker, answer):
    other_agent = cluster.api.with_user_agent("other")
    assert cluster.node_problem() is None
    docker.on("inspect", *answer)
    assert cluster.node_problem() == f"the node {cluster.control_plane} is gone"
    assert_never_connects(other_agent, server)


def test_after_a_dropped_connection_the_engine_is_asked_first(cluster, server, docker):
    docker.on("inspect", "exited")
    with pytest.raises(ApiUnreachable):
        cluster.api.request("GET", "/dying")
    assert_never_connects(cluster.api, server)


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        (("control-plane", "paused"), "control-plane is paused"),
        (("worker", "exited"), "worker is gone"),
        (("inspect", "the daemon is busy", 1), "None"),
    ],
)
def test_other_problems_leave_the_api_server_reachable(cluster, docker, rule, problem):
    docker.on(*rule)
    with pytest.raises(ApiUnreachable):
        cluster.api.request("GET", "/dying")
    assert str(cluster.node_problem()).endswith(problem)
    assert cluster.api.request("GET", "/version").obj == {}


def test_a_kept_cluster_that_is_gone_or_unsealed_gets_no_connection(cluster, server, docker):
    docker.on("iptables", "")
    assert kept_clusters.attach(cluster.record) is None
    docker.on("iptables", "sealed").on("inspect", "exited")
    assert kept_clusters.attach(cluster.record) is None
    assert server.paths == []


def test_a_kept_cluster_serves_only_its_own_settings_and_is_removed_once_it_has_died(cluster, docker):
    cluster.record.kept = True
    cluster.record.toy_image = pod_image.name()
    cluster.record.save()
    cluster.stop_using()
    docker.on("iptables", "sealed")
    assert kept_clusters.find(ClusterSettings(aggregator_routing=False)) is None
    reused = kept_clusters.find(ClusterSettings())
    assert reused.record.name == cluster.record.name
    reused.stop_using()
    docker.on("inspect", "exited")
    assert kept_clusters.find(ClusterSettings()) is None
    assert not cluster.record.folder.exists()
