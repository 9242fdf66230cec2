"""The fake API server must behave like the real one in the ways that other tests rely on."""

import pytest
from unit.fakes.api import FakeApiServer, call_failure
from unit.fakes.cluster import FakeCluster

from hookrace.cluster.api import ApiUnreachable, RequestRefused, UnknownKind
from hookrace.core.kube import reference

POD = reference("v1", "Pod", "gate", "acme")


def pod(name, **metadata):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "acme", **metadata}}


def test_an_object_is_created_once_and_a_dry_run_stores_nothing():
    server = FakeApiServer()
    server.api.create(POD, dry_run=True)
    assert server.api.find(POD) is None
    server.api.create(POD)
    with pytest.raises(RequestRefused) as error:
        server.api.create(POD)
    assert error.value.reason == "AlreadyExists"


@pytest.mark.parametrize(
    ("selector", "names"),
    [("", "abc"), ("app=x", "a"), ("app!=x", "bc"), ("app", "ab"), ("!app", "c"), ("app in (x, y),app!=x", "b")],
)
def test_lists_obey_label_selectors(selector, names):
    server = FakeApiServer(pod("a", labels={"app": "x"}), pod("b", labels={"app": "y"}), pod("c"))
    assert [item["metadata"]["name"] for item in server.api.items(POD, selector)] == list(names)


def test_apply_removes_only_the_fields_that_its_manager_dropped():
    server = FakeApiServer()
    server.api.apply(POD | {"spec": {"a": 1, "b": 1}})
    server.api.patch(POD, {"spec": {"c": 1}})
    assert server.api.apply(POD | {"spec": {"a": 2}}).obj["spec"] == {"a": 2, "c": 1}


def test_an_update_from_a_stale_copy_conflicts():
    server = FakeApiServer(POD)
    stale = server.api.get(POD)
    server.set_status(POD, phase="Running")
    with pytest.raises(RequestRefused) as error:
        server.api.update(stale, manager="test")
    assert error.value.code == 409


def test_a_finalizer_holds_a_deleted_object():
    server = FakeApiServer(pod("gate", finalizers=["acme.io/hold"]))
    server.api.delete(POD)
    assert "deletionTimestamp" in server.api.get(POD)["metadata"]
    server.api.patch(POD, {"metadata": {"finalizers": None}})
    assert server.names("Pod") == []


def test_a_definition_adds_its_kind_to_discovery():
    server = FakeApiServer()
    widget = reference("acme.io/v1", "Widget", "small", "acme")
    with pytest.raises(UnknownKind):
        server.api.create(widget)
    spec = {"group": "acme.io", "names": {"kind": "Widget", "plural": "widgets"}, "versions": [{"name": "v1"}]}
    server.api.create(reference("apiextensions.k8s.io/v1", "CustomResourceDefinition", "w") | {"spec": spec})
    server.api.create(widget)
    assert server.names("Widget") == ["small"]


def test_a_watch_reports_the_changes_since_its_version():
    server = FakeApiServer(pod("old"))
    server.api.create(POD)
    changes = server.api.watch(server.api.collection_path(POD), "1")
    server.api.request("POST", server.api.path(POD, "eviction"), {})
    server.end_watches()
    assert [change["type"] for change in changes] == ["ADDED", "DELETED"]


def test_hooks_fail_requests_and_react_to_writes():
    server = FakeApiServer()
    server.fail("write", "*", call_failure(), times=1)
    server.after("create", "Pod", lambda stored: server.set_status(stored, phase="Running"))
    with pytest.raises(RequestRefused):
        server.api.create(POD)
    server.api.create(POD)
    assert server.find("Pod", "gate")["status"] == {"phase": "Running"}
    assert [request.code for request in server.requests_for("create", "Pod")] == [500, 201]


def test_a_fake_cluster_can_be_removed(tmp_path):
    cluster = FakeCluster(tmp_path, workers=1)
    assert len(cluster.api.items(reference("v1", "Node"))) == 2
    cluster.remove()
    with pytest.raises(ApiUnreachable):
        cluster.api.get(POD)
