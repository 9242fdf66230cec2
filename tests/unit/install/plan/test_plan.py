"""What takes the place of each container, and what is supplied beside an install."""

from copy import deepcopy

import pytest
from unit.samples import configuration, manifest_of, obj, service, webhook, workload

from hookrace.core.errors import InputError
from hookrace.core.kube import describe
from hookrace.install.plan import Overrides, match_images, plan_for

IMAGE = "example.com/team/guard:1"
TLS_MOUNT = {"volumeMounts": [{"name": "tls", "mountPath": "/tls"}]}
TLS_VOLUME = {"volumes": [{"name": "tls", "secret": {"secretName": "serving"}}]}


def plan_of(*objects, **options):
    """Later objects replace the plain Service, Deployment and configuration."""
    return plan_for(manifest_of(service(), workload(), configuration(), *objects), **options)


def toy_in(plan):
    (toy,) = [each for each in plan.stand_ins if each.listeners]
    return toy


def may(resource, group, *verbs):
    """For the default account of the namespace."""
    rbac, name = "rbac.authorization.k8s.io", f"{resource}-{verbs[0]}"
    rules = [{"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}]
    subjects = [{"kind": "ServiceAccount", "name": "default", "namespace": "guard"}]
    role = {"apiGroup": rbac, "kind": "ClusterRole", "name": name}
    return (
        obj(f"{rbac}/v1", "ClusterRole", name, rules=rules),
        obj(f"{rbac}/v1", "ClusterRoleBinding", name, roleRef=role, subjects=subjects),
    )


def test_planning_changes_nothing_of_the_input():
    manifest = manifest_of(service(9443), workload(replicas=3), configuration(), workload("job", "Job"))
    before = deepcopy(manifest)
    plan = plan_for(manifest, overrides=Overrides(startup_delay=7))
    assert manifest == before
    assert [(each.replicas, each.ports, each.webhooks) for each in plan.servers] == [
        (3, {manifest.webhooks[0].key: 9443}, [manifest.webhooks[0].key])
    ]
    assert "--startup-delay=7" in toy_in(plan).flags


def test_a_given_image_gets_no_stand_in_and_the_other_containers_do():
    plan = plan_of(workload(pod={"initContainers": [{"name": "init", "image": "a"}]}), real_images={IMAGE: "loaded"})
    assert [(each.container["name"], each.ends) for each in plan.stand_ins] == [("init", True)]
    assert (plan.servers[0].real, plan.servers[0].sources) == (True, {"own"})


def test_ports_probes_and_hooks_are_served():
    container = {
        "ports": [{"name": "https", "containerPort": 443}, {"name": "health", "containerPort": 81}],
        "readinessProbe": {"httpGet": {"port": "health", "host": "127.0.0.1"}},
        "livenessProbe": {"httpGet": {"port": 9000, "scheme": "HTTPS"}},
        "lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "sleep 5s && quit"]}}},
    }
    toy = toy_in(plan_of(service("https"), workload(container=container), overrides=Overrides(startup_delay=40)))
    assert [each.port for each in toy.listeners] == [443]
    assert {"--health-port=81", "--tls-health-port=9000"} <= set(toy.flags)
    assert toy.fields["readinessProbe"] == {"httpGet": {"port": "health", "scheme": "HTTP"}}
    assert toy.fields["livenessProbe"]["initialDelaySeconds"] > 40
    assert toy.fields["lifecycle"]["preStop"]["exec"]["command"][-2:] == ["sleep", "5"]


def test_only_the_container_with_the_port_serves_and_its_grpc_probe_dials():
    serving = {"name": "b", "ports": [{"containerPort": 8443}], "readinessProbe": {"grpc": {"port": 9}}}
    plan = plan_of(workload(pod={"containers": [{"name": "a"}, serving]}))
    assert [(each.container["name"], len(each.listeners)) for each in plan.stand_ins] == [("a", 0), ("b", 1)]
    assert toy_in(plan).fields["readinessProbe"] == {"tcpSocket": {"port": 8443}}


def test_a_job_is_listed_as_not_run_unless_its_command_says_what_it_does():
    known = workload("known", "Job", {"command": ["kubectl", "get", "pods"]}, {"restartPolicy": "Never"})
    plan = plan_of(workload("a"), workload("b", "Job", pod={"restartPolicy": "Never"}), known)
    assert [describe(each.obj) for each in plan.not_run] == ["Job/b"]


def test_the_inputs_own_certificate_is_served_and_none_is_supplied():
    spec = {"secretName": "serving", "dnsNames": ["*.guard.svc"], "issuerRef": {"name": "company"}}
    certificate = obj("cert-manager.io/v1", "Certificate", "mine", "guard", spec=spec)
    plan = plan_of(workload(container=TLS_MOUNT, pod=TLS_VOLUME), certificate)
    assert (plan.servers[0].sources, plan.supplied.secrets) == ({"cert-manager"}, ())
    assert toy_in(plan).listeners[0].paths[0].endswith("/tls")


def test_a_secret_is_filled_by_the_program_that_may_and_otherwise_by_hookrace():
    objects = workload(container=TLS_MOUNT, pod=TLS_VOLUME), obj("v1", "Secret", "serving", "guard")
    injects = may("validatingwebhookconfigurations", "admissionregistration.k8s.io", "get", "update")
    by_hookrace = plan_of(*objects)
    assert (len(by_hookrace.supplied.secrets), toy_in(by_hookrace).work) == (1, None)
    by_itself = plan_of(*objects, *injects, *may("secrets", "", "get", "update"))
    work = toy_in(by_itself).work
    assert (len(work.secrets), len(work.bundles), by_itself.supplied.secrets) == (1, 1, ())
    meant_to = plan_of(*objects, *injects)
    assert ([each.fault.name for each in meant_to.contradictions], meant_to.supplied.secrets) == (["may-not-fill"], ())


@pytest.mark.parametrize(
    ("objects", "why"),
    [
        ([configuration(webhook(clientConfig={"url": "https://outside.invalid/v1/admit"}))], "URL"),
        ([service(type="ExternalName", externalName="a.invalid"), configuration()], "ExternalName"),
        ([configuration()], "not in the file"),
        ([service(), configuration()], "selects no"),
    ],
)
def test_a_server_elsewhere_gets_a_stand_in_and_the_edit_is_listed(objects, why):
    plan = plan_for(manifest_of(*objects))
    assert [each.added for each in plan.servers] == [True]
    assert [each["kind"] for each in plan.supplies[-2:]] == ["Service", "Deployment"]
    assert any(why in each and "edited" in each for each in plan.substitutions)


def test_a_missing_service_gets_no_stand_in_where_the_input_has_a_server():
    lost = webhook("lost.example.com", clientConfig={"service": {"name": "other", "namespace": "guard"}})
    plan = plan_of(configuration(webhook(), lost))
    assert [each.added for each in plan.servers] == [False]
    assert [each.id for each in plan.contradictions] == ["wrong-service"]


def test_what_the_file_uses_but_lacks_comes_first():
    env = {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "token", "key": "k"}}}]}
    needy = workload(container=env, pod={"serviceAccountName": "robot", "priorityClassName": "high"})
    plan = plan_of(needy, obj("a.example.com/v1", "Policy", "p"), real_images={IMAGE: "loaded"})
    assert list(map(describe, plan.supplies)) == [
        "Namespace/guard",
        "CustomResourceDefinition/policies.a.example.com",
        "ServiceAccount/robot",
        "PriorityClass/high",
        "Secret/token",
    ]
    assert plan.supplies[-1]["data"] == {"k": ""}


@pytest.mark.parametrize(
    ("name", "image"),
    [(IMAGE, IMAGE), ("localhost/team/other:dev", "example.com/team/other:1"), ("unrelated:dev", IMAGE)],
)
def test_an_image_is_matched_by_name_then_repository_then_role(name, image):
    manifest = manifest_of(service(), workload(), workload("other"), configuration())
    assert match_images(manifest, [name]) == {image: name}
    with pytest.raises(InputError, match="cannot tell which container"):
        match_images(manifest, [name, "a", "b"])


@pytest.mark.parametrize(
    ("container", "seconds"),
    [
        ({"args": ["--shutdown-delay=1m30s"]}, 90),
        ({"args": ["--shutdown-delay-duration", "1.5s"]}, 1.5),
        ({"args": ["--shutdown-delay=500ms"]}, 0.5),
        ({"args": ["--shutdown-delay=10"]}, 10),
        ({"args": ["--shutdown-delay=1h"]}, 120),
        ({"args": ["--shutdown-delay=5bananas"]}, 0),
        ({"command": ["sh", "-c", "run --shutdown-delay='0m20s'"]}, 20),
        ({"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "sleep 1m; kill 1"]}}}}, 60),
    ],
)
def test_a_delay_is_read_as_go_writes_it(container, seconds):
    server = workload(container=container, pod={"terminationGracePeriodSeconds": 120})
    assert plan_for(manifest_of(service(), server, configuration())).servers[0].conduct.lingers == seconds
