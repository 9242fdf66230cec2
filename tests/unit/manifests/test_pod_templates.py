import pytest
from unit.samples import workload

from hookrace.manifests.pod_templates import pod_spec_of, port_number, references, runs_to_completion


def test_every_object_that_a_pod_needs_is_listed_and_no_optional_or_unmounted_one():
    container = {
        "envFrom": [{"configMapRef": {"name": "env"}}, {"secretRef": {"name": "spare", "optional": True}}],
        "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}}],
        "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in ("tls", "both")],
    }
    volumes = [
        {"name": "tls", "secret": {"secretName": "tls", "items": [{"key": "tls.crt", "path": "cert"}]}},
        {"name": "both", "projected": {"sources": [{"secret": {"name": "ca"}}, {"configMap": {"name": "rules"}}]}},
        {"name": "not-mounted", "secret": {"secretName": "unused"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "data"}},
    ]
    pod = pod_spec_of(workload(container=container, pod={"volumes": volumes, "priorityClassName": "high"}))
    assert list(references(pod)) == [
        ("ServiceAccount", "default", [], "serviceAccountName"),
        ("PriorityClass", "high", [], "priorityClassName"),
        ("Secret", "tls", ["tls.crt"], "volumes[tls]"),
        ("Secret", "ca", [], "volumes[both]"),
        ("ConfigMap", "rules", [], "volumes[both]"),
        ("PersistentVolumeClaim", "data", [], "volumes[data]"),
        ("ConfigMap", "env", [], "containers[main].envFrom"),
        ("Secret", "login", ["token"], "containers[main].env[TOKEN]"),
    ]


def test_jobs_and_init_containers_exit_and_sidecars_do_not():
    setup, sidecar = {"name": "setup"}, {"name": "proxy", "restartPolicy": "Always"}
    server = workload(pod={"initContainers": [setup, sidecar]})
    assert [
        runs_to_completion(server),
        runs_to_completion(server, setup),
        runs_to_completion(server, sidecar),
        runs_to_completion(workload(kind="Job")),
    ] == [
        False,
        True,
        False,
        True,
    ]


@pytest.mark.parametrize(("port", "number"), [(80, 80), ("https", 8443), ("other", None)])
def test_a_named_port_is_looked_up_in_the_container(port, number):
    assert port_number({"ports": [{"name": "https", "containerPort": 8443}]}, port) == number
