"""Which error responses the API client retries, and what it makes of discovery."""

import pytest
from unit.fakes.api import FakeApiServer, Status

from hookrace.cluster.api import RequestRefused, UnknownKind
from hookrace.core import stop
from hookrace.core.errors import MachineError
from hookrace.core.kube import reference

pytestmark = pytest.mark.usefixtures("fake_clock")

POD = reference("v1", "Pod", "log", "a")  # Its path ends like that of a pod's log, which is never retried.
PODS = "/api/v1/namespaces/a/pods"
CALLS = {
    "discovery": ("get", "/api/v1", lambda api: api.find(POD)),
    "create": ("create", "Pod", lambda api: api.create(reference("v1", "Pod", "new", "a"))),
    "list": ("list", "Pod", lambda api: api.items(POD)),
    "watch": ("watch", "Pod", lambda api: api.watch(PODS, "1")),
    "delete": ("delete", "Pod", lambda api: api.delete(POD)),
}


@pytest.fixture
def server():
    return FakeApiServer(POD)


@pytest.mark.parametrize("code", [429, 500, 503])
@pytest.mark.parametrize("call", CALLS)
def test_passing_trouble_is_retried(server, call, code):
    verb, kind, send = CALLS[call]
    server.fail(verb, kind, code=code, message="etcdserver: request timed out", times=1)
    send(server.api)
    assert [request.code < 400 for request in server.requests_for(verb, kind)] == [False, True]


@pytest.mark.parametrize("code", [429, 500, 503])
@pytest.mark.parametrize("call", CALLS)
def test_lasting_trouble_is_a_failure_of_the_machine(server, fake_clock, call, code):
    verb, kind, send = CALLS[call]
    server.fail(verb, kind, code=code, message="busy")
    with pytest.raises(MachineError, match=f"{code}: busy"):
        send(server.api)
    assert 15 < fake_clock.elapsed <= 20


def test_retry_after_is_obeyed(server, fake_clock):
    server.fail("list", "Pod", code=429, retry_after=7, times=1)
    assert len(server.api.items(POD)) == 1
    assert fake_clock.elapsed == pytest.approx(7)


def test_retries_end_at_the_requests_timeout(server, fake_clock):
    server.fail("list", "Pod", code=503)
    with pytest.raises(MachineError):
        server.api.request("GET", PODS, timeout=0.5)
    assert len(server.requests) > 1
    assert fake_clock.elapsed <= 0.5


def test_clean_up_after_an_interrupt_still_retries_but_briefly(server, fake_clock, monkeypatch):
    monkeypatch.setattr(stop.requested, "is_set", lambda: True)
    server.fail("delete", "Pod", code=503)
    with pytest.raises(MachineError):
        server.api.delete(POD)
    assert len(server.requests_for("delete")) > 1
    assert fake_clock.elapsed <= 1.5


def test_a_create_that_may_have_been_stored_is_not_read_as_rejected(server):
    server.fail("create", "Pod", code=500, times=1)
    with pytest.raises(MachineError, match="may have stored"):
        server.api.create(POD)


def test_only_a_404_from_discovery_means_that_a_kind_is_unknown(server):
    with pytest.raises(UnknownKind):
        server.api.api_resource("example.com/v1", "Widget")
    server.fail("get", "/api/v1", code=401)
    with pytest.raises(MachineError):
        server.api.find(POD)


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
def test_an_error_that_the_request_caused_is_raised_at_once(server, path, code, message):
    server.fail("*", "*", Status(code, message, retry_after=1))
    with pytest.raises(RequestRefused) as error:
        server.api.request("GET", path)
    assert (error.value.code, len(server.requests)) == (code, 1)


def kinds_of_group(references):
    return [f"{kind['apiVersion']} {kind['kind']}" for kind in references if kind["apiVersion"].startswith("a.io/")]


def test_each_kind_is_listed_once_in_its_preferred_version(server):
    server.serve_kind("a.io/v1", "Widget")
    server.serve_kind("a.io/v1beta1", "Widget")
    server.serve_kind("a.io/v1beta1", "Relic")
    server.serve_kind("a.io/v1beta1", "Zone", namespaced=False)
    server.serve_kind("a.io/v1alpha1", "Review", namespaced=False)
    only_created = {"name": "reviews", "kind": "Review", "namespaced": False, "verbs": ["create"]}
    server.pages["/apis/a.io/v1alpha1"] = {"resources": [only_created]}
    assert kinds_of_group(server.api.namespaced_kinds()) == ["a.io/v1 Widget", "a.io/v1beta1 Relic"]
    assert kinds_of_group(server.api.cluster_scoped_kinds()) == ["a.io/v1beta1 Zone"]


def test_only_the_group_of_an_aggregated_server_may_be_left_out(server):
    server.serve_kind("a.io/v1", "Widget")
    server.fail("get", "/apis/a.io/v1", code=503)
    with pytest.raises(MachineError):
        server.api.namespaced_kinds()
    api_service = reference("apiregistration.k8s.io/v1", "APIService", "v1.a.io")
    server.add(api_service | {"spec": {"service": {"name": "metrics"}}})
    assert kinds_of_group(server.api.namespaced_kinds()) == []
