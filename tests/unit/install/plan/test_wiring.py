"""Following a webhook through its Service to a container, also where the Service is wrong."""

import pytest
from unit.install.plan.parts import IMAGE, WEBHOOK_KEY, calling, fault_names, plan_of, toy_in
from unit.samples import configuration, manifest_of, obj, service, workload

from hookrace.core.kube import describe, name_of
from hookrace.install.plan import Wiring, plan_for, renamed_plan, servers_in, service_faults
from hookrace.manifests.manifest import ServiceRef
from hookrace.manifests.renaming import Renaming

HTTPS_PORT = {"ports": [{"name": "https", "containerPort": 9443}]}


def renamed(original, name):
    return original | {"metadata": original["metadata"] | {"name": name}}


def test_a_server_has_its_service_its_container_and_its_port():
    (server,) = plan_of(service("https"), workload(container=HTTPS_PORT)).servers
    assert (server.key, server.service_names, server.container_names) == ("guard/guard", ("guard",), ("main",))
    assert server.port_by_webhook == {WEBHOOK_KEY: 9443}


def test_a_scenarios_objects_are_followed_only_as_written():
    (server,) = servers_in(manifest_of(service(), workload(), configuration()))
    assert (server.name, server.webhook_keys, server.runs_real_image) == ("guard", (WEBHOOK_KEY,), True)
    assert servers_in(manifest_of(service(selector={"app": "gaurd"}), workload(), configuration())) == []


@pytest.mark.parametrize(
    ("objects", "port", "reason"),
    [
        ([service(), workload()], 444, "has no port 444"),
        ([service("https"), workload()], 443, "has targetPort https"),
    ],
)
def test_a_service_that_leads_nowhere_as_written_says_why(objects, port, reason):
    wiring, called = Wiring(manifest_of(*objects, configuration())), ServiceRef("guard", "guard", port)
    assert wiring.endpoints(called) == []
    assert reason in wiring.why_no_endpoints(called)


@pytest.mark.parametrize(("minimum", "replicas", "expected"), [(3, 1, 3), (2, 4, 4), (3, 0, 0)])
def test_an_autoscaler_raises_the_replicas_of_a_server_that_runs(minimum, replicas, expected):
    spec = {"scaleTargetRef": {"kind": "Deployment", "name": "guard"}, "minReplicas": minimum, "maxReplicas": 9}
    autoscaler = obj("autoscaling/v2", "HorizontalPodAutoscaler", "guard", "guard", spec=spec)
    assert plan_of(workload(replicas=replicas), autoscaler).servers[0].replicas == expected


def test_only_running_workloads_with_a_real_container_count_as_real():
    idle = workload("idle", container={"image": IMAGE}, replicas=0)
    plan = plan_of(workload("other"), idle, real_images={IMAGE: "loaded"})
    assert [server.name for server in plan.real_workloads] == ["guard"]


@pytest.mark.parametrize(
    ("service_name", "called"),
    [("guard", {"namespace": "system"}), ("rel-guard", {"namespace": "system"}), ("guard-webhook", {"service": "x"})],
)
def test_a_call_that_just_misses_the_installs_service_still_finds_the_server(service_name, called):
    plan = plan_for(manifest_of(renamed(service(), service_name), workload(), configuration(calling(**called))))
    (misconfiguration,) = plan.misconfigurations
    assert isinstance(misconfiguration.fault, service_faults.WrongServiceCalled)
    assert name_of(misconfiguration.fault.obj) == service_name
    assert [(server.name, server.service_names) for server in plan.servers] == [("guard", (service_name,))]


def test_each_fault_on_the_way_to_a_server_is_reported():
    broken = service(selector={"app": "gaurd"}, ports=[{"name": "webhook", "port": 8443, "targetPort": "tls"}])
    plan = plan_of(broken, workload(container=HTTPS_PORT))
    assert fault_names(plan) == ["selector-misses", "port-missing", "target-port-undeclared"]
    assert plan.servers[0].port_by_webhook == {WEBHOOK_KEY: 9443}


def test_a_service_with_only_a_metrics_port_is_pointed_to_the_containers_webhook_port():
    plan = plan_of(service(ports=[{"name": "metrics", "port": 8080}]), workload(container=HTTPS_PORT))
    (misconfiguration,) = plan.misconfigurations
    assert (misconfiguration.fault.likely_service_port, misconfiguration.fault.container_port) == (None, 9443)


@pytest.mark.parametrize(("arguments", "is_configured"), [([], False), (["--port=9443"], True)])
def test_a_stand_in_listens_on_both_ports_if_the_service_and_the_container_disagree(arguments, is_configured):
    plan = plan_of(service(9876), workload(container=HTTPS_PORT | {"args": arguments}))
    (misconfiguration,) = plan.misconfigurations
    assert (misconfiguration.fault.is_port_in_args_or_env, misconfiguration.is_known_only_from_manifests) == (
        is_configured,
        True,
    )
    assert [listener.port for listener in toy_in(plan).listeners] == [9443, 9876]


@pytest.mark.parametrize(
    ("argument", "listens_on"), [("--port=9443", [9443]), ("--metrics-port=9443", [9444]), ("--port=9444", [9444])]
)
def test_a_stand_in_does_not_listen_on_a_target_port_that_is_a_typo(argument, listens_on):
    plan = plan_of(service(9444), workload(container={"args": [argument]}))
    assert [listener.port for listener in toy_in(plan).listeners] == listens_on
    assert fault_names(plan) == ([] if listens_on == [9444] else ["target-port-differs"])
    assert not any(misconfiguration.is_known_only_from_manifests for misconfiguration in plan.misconfigurations)


def test_a_workload_that_is_selected_by_mistake_never_gets_ready():
    bystander = renamed(workload(), "dashboard")
    plan = plan_of(service(9443), workload(container=HTTPS_PORT), bystander)
    (misconfiguration,) = plan.misconfigurations
    assert [describe(backend) for backend in misconfiguration.fault.unintended_backends] == ["Deployment/dashboard"]
    assert misconfiguration.fails_only_some_calls
    assert [server.name for server in plan.servers] == ["guard"]
    assert plan.stand_ins[-1].container_fields["readinessProbe"] == {"tcpSocket": {"port": 1}}


def test_one_fault_lists_every_webhook_that_it_breaks_and_is_found_by_its_id():
    webhooks = calling("a.example.com", service="gone"), calling("b.example.com", service="gone", port=8443)
    plan = plan_for(manifest_of(workload(), configuration(*webhooks)))
    (misconfiguration,) = plan.misconfigurations
    assert misconfiguration.id == "service-missing/ValidatingWebhookConfiguration/guard/guard/gone"
    assert misconfiguration.webhook_keys == ["validating/guard/a.example.com", "validating/guard/b.example.com"]
    assert plan.misconfiguration(misconfiguration.id, "validating/guard/b.example.com") is misconfiguration
    assert plan.misconfiguration(misconfiguration.id, WEBHOOK_KEY) is None


def test_a_renamed_plan_blocks_the_renamed_service_under_the_same_id():
    policy = obj("networking.k8s.io/v1", "NetworkPolicy", "deny", "guard", spec={"podSelector": {}})
    plan = plan_of(policy)
    copy = renamed_plan(plan, Renaming("p-", namespaces=frozenset({"guard"})))
    assert copy.misconfigurations[0].blocked_service == ServiceRef("p-guard", "guard", 443)
    assert copy.misconfigurations[0].id == plan.misconfigurations[0].id
    assert list(toy_in(copy).listeners[0].dns_names) == ["guard.p-guard.svc"]
