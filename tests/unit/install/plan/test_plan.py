"""What takes the place of each container, and what is supplied beside an install."""

from copy import deepcopy

import pytest
from unit.install.plan.parts import IMAGE, fault_names, plan_of, toy_in
from unit.samples import configuration, manifest_of, obj, service, webhook, workload

from hookrace.core.errors import InputError
from hookrace.core.kube import describe
from hookrace.install.plan import Overrides, match_images, plan_for


def test_planning_changes_nothing_of_the_input():
    manifest = manifest_of(service(9443), workload(replicas=3), configuration(), workload("job", "Job"))
    before = deepcopy(manifest)
    plan = plan_for(manifest, overrides=Overrides(startup_delay=7))
    assert manifest == before
    assert [(server.replicas, server.startup_delay) for server in plan.servers] == [(3, 7)]
    assert "--startup-delay=7" in toy_in(plan).flags


def test_a_given_image_gets_no_stand_in_and_the_other_containers_do():
    plan = plan_of(workload(pod={"initContainers": [{"name": "init", "image": "a"}]}), real_images={IMAGE: "loaded"})
    assert [(stand_in.container["name"], stand_in.runs_to_completion) for stand_in in plan.stand_ins] == [
        ("init", True)
    ]
    assert (plan.servers[0].runs_real_image, plan.servers[0].certificate_sources) == (True, {"own"})


def test_ports_probes_and_hooks_are_served():
    container = {
        "ports": [{"name": "https", "containerPort": 443}, {"name": "health", "containerPort": 81}],
        "readinessProbe": {"httpGet": {"port": "health", "host": "127.0.0.1"}},
        "livenessProbe": {"httpGet": {"port": 9000, "scheme": "HTTPS"}},
        "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "sleep 5s && quit"]}}},
    }
    toy = toy_in(plan_of(service("https"), workload(container=container), overrides=Overrides(startup_delay=40)))
    assert [listener.port for listener in toy.listeners] == [443]
    assert {"--health-port=81", "--tls-health-port=9000"} <= set(toy.flags)
    assert toy.container_fields["readinessProbe"] == {"httpGet": {"port": "health", "scheme": "HTTP"}}
    assert toy.container_fields["livenessProbe"]["initialDelaySeconds"] > 40
    assert toy.container_fields["lifecycle"]["preStop"]["exec"]["command"][-2:] == ["sleep", "5"]


@pytest.mark.parametrize(
    ("keys", "added_volumes"), [(["keystore.p12"], 1), (["keystore.jks", "ca.crt"], 1), (["tls.crt", "tls.key"], 0)]
)
def test_the_stand_in_mounts_the_whole_secret_if_the_server_mounts_only_a_keystore(keys, added_volumes):
    spec = {"secretName": "tls", "dnsNames": ["guard.guard.svc"], "issuerRef": {"name": "self"}}
    volume = {"name": "tls", "secret": {"secretName": "tls", "items": [{"key": key, "path": key} for key in keys]}}
    server = workload(container={"volumeMounts": [{"name": "tls", "mountPath": "/certs"}]}, pod={"volumes": [volume]})
    toy = toy_in(plan_of(server, obj("cert-manager.io/v1", "Certificate", "guard", "guard", spec=spec)))
    assert [volume["secret"] for volume in toy.volumes] == [{"secretName": "tls"}] * added_volumes


def test_only_the_container_with_the_port_serves_and_its_grpc_probe_dials():
    serving = {"name": "b", "ports": [{"containerPort": 8443}], "readinessProbe": {"grpc": {"port": 9}}}
    plan = plan_of(workload(pod={"containers": [{"name": "a"}, serving]}))
    assert [(stand_in.container["name"], len(stand_in.listeners)) for stand_in in plan.stand_ins] == [
        ("a", 0),
        ("b", 1),
    ]
    assert toy_in(plan).container_fields["readinessProbe"] == {"tcpSocket": {"port": 8443}}


def test_a_job_is_listed_as_not_run_unless_its_command_says_what_it_does():
    known = workload("known", "Job", {"command": ["kubectl", "get", "pods"]}, {"restartPolicy": "Never"})
    plan = plan_of(workload("a"), workload("b", "Job", pod={"restartPolicy": "Never"}), known)
    assert [describe(job.obj) for job in plan.unrun_jobs] == ["Job/b"]


def test_a_daemon_set_gets_a_node_with_the_labels_that_it_selects():
    selector = {"pool": "system", "kubernetes.io/os": "linux"}
    assert plan_of(workload("agent", "DaemonSet", pod={"nodeSelector": selector})).node_labels == {"pool": "system"}


def test_a_stand_in_can_be_limited_to_the_paths_and_versions_of_its_webhooks():
    flags = toy_in(plan_of(overrides=Overrides(servers_limited_to_own_paths=frozenset({"guard/guard"})))).flags
    assert {"--path=/", "--review-version=v1"} <= set(flags)


def test_a_prompt_stand_in_is_probed_every_second_for_as_long_as_before():
    probe = {"tcpSocket": {"port": 8443}, "initialDelaySeconds": 20, "periodSeconds": 5}
    plan = plan_of(workload(container={"readinessProbe": probe}), overrides=Overrides(prompt=True))
    timing = toy_in(plan).container_fields["readinessProbe"]
    assert (timing["initialDelaySeconds"], timing["periodSeconds"], timing["failureThreshold"]) == (0, 1, 15)


@pytest.mark.parametrize(
    ("objects", "why"),
    [
        ([configuration(webhook(clientConfig={"url": "https://outside.invalid/v1/admit"}))], "URL"),
        ([service(type="ExternalName", externalName="a.invalid"), configuration()], "ExternalName"),
        ([configuration()], "not in the input"),
        ([service(), configuration()], "selects no"),
    ],
)
def test_a_server_elsewhere_gets_a_stand_in_and_the_edit_is_listed(objects, why):
    plan = plan_for(manifest_of(*objects))
    assert [server.replaces_external_server for server in plan.servers] == [True]
    assert [supplied["kind"] for supplied in plan.prerequisite_objects[-2:]] == ["Service", "Deployment"]
    assert any(why in line for line in plan.substitutions)
    assert [bundle.redirect_to_service for bundle in plan.writes_by_hookrace.bundles] == [plan.prerequisite_objects[-2]]


def test_a_missing_service_gets_no_stand_in_where_the_input_has_a_server():
    lost = webhook("lost.example.com", clientConfig={"service": {"name": "other", "namespace": "guard"}})
    plan = plan_of(configuration(webhook(), lost))
    assert [server.replaces_external_server for server in plan.servers] == [False]
    assert fault_names(plan) == ["not-called"]


def test_what_the_file_uses_but_lacks_comes_first():
    env = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "token", "key": "k"}}}]}
    needy = workload(container=env, pod={"serviceAccountName": "robot", "priorityClassName": "high"})
    plan = plan_of(needy, obj("a.example.com/v1", "Policy", "p"), real_images={IMAGE: "loaded"})
    assert list(map(describe, plan.prerequisite_objects)) == [
        "Namespace/guard",
        "CustomResourceDefinition/policies.a.example.com",
        "ServiceAccount/robot",
        "PriorityClass/high",
        "Secret/token",
    ]
    assert plan.prerequisite_objects[-1]["data"] == {"k": ""}


@pytest.mark.parametrize(
    ("name", "image"),
    [(IMAGE, IMAGE), ("localhost/team/other:dev", "example.com/team/other:1"), ("unrelated:dev", IMAGE)],
)
def test_an_image_is_matched_by_name_then_repository_then_role(name, image):
    manifest = manifest_of(service(), workload(), workload("other"), configuration())
    assert match_images(manifest, [name]) == {image: name}
    with pytest.raises(InputError, match="cannot tell which container"):
        match_images(manifest, [name, "a", "b"])
