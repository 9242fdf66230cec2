import time

import pytest

from hookrace.cluster import create
from hookrace.cluster.api import Api, Refused, UnknownKind, Unreachable
from hookrace.cluster.cluster import Cluster
from hookrace.cluster.records import Record
from hookrace.cluster.transport import HttpTransport
from hookrace.core import stop
from hookrace.core.errors import MachineError
from hookrace.core.kube import reference
from hookrace.machine import engine

POD = reference("v1", "Pod", "log", "a")
PODS = "/api/v1/namespaces/a/pods"
EVERY_VERB = ["list", "delete", "deletecollection"]


def serving(*kinds, namespaced=True, verbs=EVERY_VERB):
    return [{"name": f"{each.lower()}s", "kind": each, "namespaced": namespaced, "verbs": verbs} for each in kinds]


def trouble(code, message="etcdserver: request timed out", *retry_after):
    return code, {"message": message}, *retry_after


@pytest.fixture
def api(server):
    server.answers["/api/v1"] = [(200, {"resources": serving("Pod")})]
    server.answers[PODS] = server.answers[f"{PODS}/log"] = [(200, {"items": []})]
    return Api(HttpTransport(server.kubeconfig))


CALLS = {
    "discovery": ("/api/v1", lambda api: api.find(POD)),
    "create": (PODS, lambda api: api.create(POD)),
    "list": (PODS, lambda api: api.items(POD)),
    "watch": (PODS, lambda api: list(api.watch(PODS, "1"))),
    "delete": (f"{PODS}/log", lambda api: api.delete(POD)),
}


@pytest.mark.parametrize("code", [429, 500, 503])
@pytest.mark.parametrize("call", CALLS)
def test_passing_trouble_is_retried(api, server, call, code):
    path, make = CALLS[call]
    server.answers[path] = [trouble(code), *server.answers[path]]
    assert make(api) is not None or call == "delete"
    assert [each for _, each in server.requests].count(path) == 2


@pytest.mark.parametrize("code", [429, 500, 503])
@pytest.mark.parametrize("call", CALLS)
def test_lasting_trouble_is_the_machines_fault(api, server, call, code):
    path, make = CALLS[call]
    server.answers[path] = [trouble(code, "busy", 3600)]
    with pytest.raises(MachineError, match=f"{code}: busy"):
        make(api)


def test_retry_after_is_obeyed(api, server):
    server.answers[PODS] = [trouble(429, "busy", 1), (200, {"items": []})]
    began = time.monotonic()
    assert api.items(POD) == []
    assert time.monotonic() - began >= 1


def test_retries_end_at_the_requests_timeout(api, server):
    server.answers[PODS] = [trouble(503)]
    with pytest.raises(MachineError):
        api.request("GET", PODS, timeout=0.5)
    assert 2 <= len(server.requests) <= 4


def test_clean_up_after_an_interrupt_still_retries_but_briefly(api, server, monkeypatch):
    monkeypatch.setattr(stop.requested, "is_set", lambda: True)
    server.answers[f"{PODS}/log"] = [trouble(503), trouble(429, "busy", 10)]
    with pytest.raises(MachineError, match="429"):
        api.delete(POD)


def test_a_create_that_may_have_been_stored_is_not_read_as_rejected(api, server):
    server.answers[PODS] = [trouble(500), (409, {"reason": "AlreadyExists"})]
    with pytest.raises(MachineError, match="may have stored"):
        api.create(POD)


def test_only_a_404_from_discovery_means_absent(api, server):
    with pytest.raises(UnknownKind):
        api.resource("example.com/v1", "Widget")
    server.answers["/api/v1"] = [trouble(401, "Unauthorized")]
    with pytest.raises(MachineError):
        api.find(POD)


@pytest.mark.parametrize(
    ("path", "code", "message"),
    [
        (PODS, 500, 'Internal error occurred: failed calling webhook "a.b": connection refused'),
        (PODS, 500, "conversion webhook for example.com/v1, Kind=Widget failed: EOF"),
        (PODS, 429, 'admission webhook "a.b" denied the request: slow down'),
        (PODS, 503, 'admission webhook "a.b" denied the request without explanation'),
        (PODS, 500, 'Internal error occurred: add operation does not apply: doc is missing path: "/a/b"'),
        (PODS, 500, "failed to create typed patch object (a/b; /v1, Kind=Pod): .spec.x: field not declared in schema"),
        (f"{PODS}/b/eviction", 429, "Cannot evict pod as it would violate the pod's disruption budget."),
        (f"{PODS}/b/log", 500, "dial tcp: connection refused"),
        ("/readyz", 500, "[-]etcd failed"),
        ("/livez/ping", 503, ""),
        ("/api/v1/nodes/a/proxy/healthz", 503, "error trying to reach service"),
    ],
)
def test_an_answer_comes_back_at_once(api, server, path, code, message):
    server.answers[path] = [trouble(code, message, 1)]
    with pytest.raises(Refused) as refusal:
        api.request("GET", path)
    assert (refusal.value.code, len(server.requests)) == (code, 1)


@pytest.fixture
def groups(server):
    def group(name, *versions):
        listed = [{"groupVersion": f"{name}/{each}"} for each in versions]
        return {"preferredVersion": listed[0], "versions": listed[::-1]}

    unlistable = serving("Review", namespaced=False, verbs=["create"])
    old = serving("Widget", "Relic") + serving("Zone", namespaced=False, verbs=["list", "delete"]) + unlistable
    server.answers["/apis"] = [(200, {"groups": [group("a.io", "v1", "v1beta1"), group("b.io", "v1")]})]
    server.answers["/apis/a.io/v1"] = [(200, {"resources": serving("Widget")})]
    server.answers["/apis/a.io/v1beta1"] = [(200, {"resources": old})]
    server.answers["/apis/b.io/v1"] = [(200, {"resources": []})]


def names(kinds):
    return [f"{each['apiVersion']} {each['kind']}" for each in kinds]


def test_each_served_kind_is_listed_once(api, groups):
    assert names(api.namespaced_kinds()) == ["v1 Pod", "a.io/v1 Widget", "a.io/v1beta1 Relic"]
    assert names(api.cluster_scoped_kinds()) == ["a.io/v1beta1 Zone"]


def test_only_another_servers_group_may_be_left_out(api, server, groups):
    server.answers["/apis/b.io/v1"] = [trouble(503, "service unavailable", 3600)]
    with pytest.raises(MachineError):
        api.namespaced_kinds()
    registration = {"spec": {"service": {"name": "metrics"}}}
    server.answers["/apis/apiregistration.k8s.io/v1/apiservices/v1.b.io"] = [(200, registration)]
    assert len(api.namespaced_kinds()) == 3


@pytest.fixture
def docker(fake):
    return fake("docker").on("inspect", "running")


@pytest.fixture
def cluster(server, docker):
    record = Record.new("docker", 1, "")
    with record.hold() as hold:
        record.kubeconfig.write_text(server.kubeconfig.read_text())
        server.answers["/version"] = [(200, {})]
        yield Cluster(record, engine.named("docker"), hold)


def assert_never_dials(api, server):
    server.requests.clear()
    for call in (lambda: api.request("GET", "/version"), lambda: api.watch("/version", "1")):
        with pytest.raises(Unreachable):
            call()
    assert not api.is_ready()
    assert server.requests == []


@pytest.mark.parametrize("answer", [("exited", 0), ("Error: No such container: it", 1)])
def test_a_node_that_is_known_to_be_gone_is_never_dialled(cluster, server, docker, answer):
    other_agent = cluster.api.as_agent("other")
    assert cluster.node_problem() is None
    docker.on("inspect", *answer)
    assert cluster.node_problem() == f"the node {cluster.control_plane} is gone"
    assert_never_dials(other_agent, server)


def test_after_a_dropped_connection_the_engine_is_asked_first(cluster, server, docker):
    docker.on("inspect", "exited")
    server.answers["/dying"] = [(None, None)]
    with pytest.raises(Unreachable):
        cluster.api.request("GET", "/dying")
    assert_never_dials(cluster.api, server)


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        (("control-plane", "paused"), "control-plane is paused"),
        (("worker", "exited"), "worker is gone"),
        (("inspect", "the daemon is busy", 1), "None"),
    ],
)
def test_other_problems_leave_the_api_server_open(cluster, server, docker, rule, problem):
    docker.on(*rule)
    server.answers["/dying"] = [(None, None)]
    with pytest.raises(Unreachable):
        cluster.api.request("GET", "/dying")
    assert str(cluster.node_problem()).endswith(problem)
    assert cluster.api.request("GET", "/version").obj == {}


def test_a_kept_cluster_is_not_dialled_if_it_is_gone_or_unsealed(cluster, server, docker):
    docker.on("iptables", "")
    assert create.attach(cluster.record) is None
    docker.on("iptables", "sealed").on("inspect", "exited")
    assert create.attach(cluster.record) is None
    assert server.requests == []
