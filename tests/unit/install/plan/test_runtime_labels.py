"""A Service that selects a label which the server puts on its own pod at run time."""

import pytest
from unit.install.plan.parts import IMAGE, fault_names, may, plan_of, toy_in
from unit.samples import configuration, manifest_of, service, workload

from hookrace.install.plan import renamed_plan, servers_in
from hookrace.manifests.renaming import Renaming

LEADER = service(selector={"app": "guard", "role": "leader"})
MAY_PATCH = may("pods", "", "patch")


def label_lines(plan):
    return [line for line in plan.substitutions if "hookrace labels" in line]


@pytest.mark.parametrize("verb", ["patch", "update"])
def test_a_stand_in_gets_the_label_and_the_report_says_so(verb):
    plan = plan_of(LEADER, *may("pods", "", verb))
    assert fault_names(plan) == []
    assert toy_in(plan).pod_labels == {"role": "leader"}
    (line,) = label_lines(plan)
    assert "{role: leader}" in line


def test_a_real_server_is_found_by_its_own_selector_and_gets_no_label():
    plan = plan_of(LEADER, *MAY_PATCH, real_images={IMAGE: "loaded"})
    assert (fault_names(plan), label_lines(plan), plan.stand_ins) == ([], [], ())
    assert [server.selector for server in plan.servers] == [{"matchLabels": {"app": "guard"}}]


def test_the_server_is_also_found_without_a_plan():
    (server,) = servers_in(manifest_of(LEADER, workload(), configuration(), *MAY_PATCH))
    assert server.name == "guard"


@pytest.mark.parametrize(
    ("selector", "permission"),
    [
        pytest.param({"app": "guard", "role": "leader"}, (), id="no permission"),
        pytest.param({"app": "guard", "role": "leader"}, may("pods", "", "get"), id="read only"),
        pytest.param({"app": "guard", "role": "leader"}, may("pods/status", "", "patch"), id="status only"),
        pytest.param({"app": "other", "role": "leader"}, MAY_PATCH, id="differing value"),
        pytest.param({"app": "guard", "apps": "guard"}, MAY_PATCH, id="near-miss key"),
        pytest.param({"role": "leader"}, MAY_PATCH, id="no shared key"),
        pytest.param({"app": "guard", "pod-template-hash": "abc"}, MAY_PATCH, id="a controller's label"),
    ],
)
def test_any_other_difference_is_still_a_misconfiguration(selector, permission):
    plan = plan_of(service(selector=selector), *permission)
    assert fault_names(plan) == ["selector-misses"]
    assert (toy_in(plan).pod_labels, label_lines(plan)) == ({}, [])


def test_only_the_likeliest_of_several_workloads_is_the_server():
    dashboard = workload("dashboard")
    dashboard["spec"]["template"]["metadata"]["labels"] = {"app": "guard"}
    plan = plan_of(LEADER, workload(container={"ports": [{"containerPort": 8443}]}), dashboard, *MAY_PATCH)
    assert fault_names(plan) == []
    assert [stand_in.workload.ref.name for stand_in in plan.stand_ins if stand_in.pod_labels] == ["guard"]


def test_no_label_is_added_if_the_service_already_selects_a_pod():
    leader = workload("leader")
    leader["spec"]["template"]["metadata"]["labels"] = {"app": "guard", "role": "leader"}
    plan = plan_of(LEADER, leader, *MAY_PATCH)
    assert ([server.name for server in plan.servers], label_lines(plan)) == (["leader"], [])


def test_a_renamed_copy_keeps_the_label():
    stand_in = toy_in(renamed_plan(plan_of(LEADER, *MAY_PATCH), Renaming("p-", namespaces=frozenset({"guard"}))))
    assert stand_in.pod_labels == {"role": "leader"}
    assert stand_in.workload.ref.namespace == "p-guard"
