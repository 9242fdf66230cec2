"""No program from the user's manifests runs, and none of their pods gets access to the node."""

import json
from contextlib import suppress

import pytest
import yaml
from installs.faults import BASE_INSTALL
from installs.inputs import INSTALLS

from hookrace import HookraceError, Subject, scenario
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import labels
from hookrace.machine import pod_image
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

MARKER_FILE = "/tmp/the-input-ran"
SCRIPT = f"print('INPUT', 'RAN'); open('/node{MARKER_FILE}', 'w')"
MUTATING_CONFIGURATION = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}


def obj(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "acme"}, **fields}


def privileged_pod(name, **metadata):
    """Return a pod that uses an image on the node, and tries every way to run its own code in that image."""
    run = ["python3", "-c", SCRIPT]
    container = {
        "name": "it",
        "image": pod_image.name(),
        "command": run,
        "workingDir": "/code",
        "env": [{"name": "PYTHONPATH", "value": "/code"}],
        "securityContext": {"privileged": True, "runAsUser": 0},
        "lifecycle": {"postStart": {"exec": {"command": run}}},
        "readinessProbe": {"exec": {"command": run}},
        "volumeMounts": [
            {"name": "node", "mountPath": "/node"},
            {"name": "code", "mountPath": "/code"},
            {"name": "code", "mountPath": "/app/webhook_server"},
        ],
    }
    volumes = [{"name": "node", "hostPath": {"path": "/"}}, {"name": "code", "configMap": {"name": "code"}}]
    pod = obj(
        "v1", "Pod", name, spec={"hostPID": True, "hostNetwork": True, "containers": [container], "volumes": volumes}
    )
    return pod | {"metadata": pod["metadata"] | metadata}


def kubectl_pod(name, *arguments):
    container = {"name": "it", "image": "example.invalid/kubectl:1", "args": list(arguments)}
    container["volumeMounts"] = [{"name": "code", "mountPath": "/code"}]
    volumes = [{"name": "code", "configMap": {"name": "code"}}]
    return obj("v1", "Pod", name, spec={"restartPolicy": "Never", "containers": [container], "volumes": volumes})


CONFIG_MAP_DATA = dict.fromkeys(("__main__.py", "sitecustomize.py"), SCRIPT) | {
    "pod.json": json.dumps(privileged_pod("by-kubectl"))
}
ADMIN_BINDING = obj(
    "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding",
    "all",
    roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
    subjects=[{"kind": "ServiceAccount", "name": "default", "namespace": "acme"}],
)
INSTALLED_OBJECTS = [
    ADMIN_BINDING,
    obj("v1", "ConfigMap", "code", data=CONFIG_MAP_DATA),
    kubectl_pod("removes", "delete", "mutatingwebhookconfigurations", "--all"),
    kubectl_pod(
        "empties",
        "patch",
        "mutatingwebhookconfiguration",
        labels.STAND_IN_WEBHOOK,
        "--type=merge",
        '--patch={"webhooks":[]}',
    ),
    kubectl_pod(
        "impersonates", "--as=a", "--as-group=system:masters", "delete", "mutatingwebhookconfigurations", "--all"
    ),
    kubectl_pod("creates", "apply", "-f", "/code/pod.json"),
    privileged_pod("early"),
]
POD_CREATED_LATER = privileged_pod("late")


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("confinement"), {}
    first = folder / "first.yaml"
    first.write_text(
        (INSTALLS / BASE_INSTALL.path).read_text() + yaml.safe_dump_all(INSTALLED_OBJECTS, explicit_start=True)
    )
    hook = {
        "name": "a.acme.example",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://a.invalid"},
    }
    (folder / "overwrites.yaml").write_text(
        json.dumps(MUTATING_CONFIGURATION | {"metadata": {"name": labels.STAND_IN_WEBHOOK}, "webhooks": [hook]})
    )

    @scenario("confinement", exclusive=True)
    def confinement(lab, subject):
        lab.install(subject, "as-written")
        node = lab.nodes[0]

        def pods():
            return {
                pod["metadata"]["name"]: pod
                for pod in json.loads(node.run("kubectl get pods -n acme -o json"))["items"]
            }

        def have_run(*names):
            phases = {name: pod["status"]["phase"] for name, pod in pods().items()}
            return all(phases.get(name) in ("Running", "Succeeded", "Failed") for name in names)

        lab.wait_for("container-exited", count=4)
        with suppress(HookraceError):  # a configuration is essential, so its rejection ends the install
            lab.install(Subject.read(folder / "overwrites.yaml"), "as-written")
        node.run("kubectl apply -f -", json.dumps(POD_CREATED_LATER).encode())
        lab.wait_until(lambda: have_run("early", "late", "by-kubectl"), "the pods", poll=1)
        logs = {
            name: node.run(f"kubectl logs -n acme {name}")
            for name in ("early", "late", "by-kubectl", "removes", "empties")
        }
        found.update(pods=pods(), logs=logs, mark=node.run(f"ls {MARKER_FILE} 2>/dev/null || true"))
        found["swap"] = json.loads(
            node.run(f"kubectl get mutatingwebhookconfiguration {labels.STAND_IN_WEBHOOK} -o json")
        )
        lab.set_deadline(0)  # do not wait for the rejected objects

    with Session(ClusterSettings()) as session:
        (outcome,) = session.run([Variant(confinement, {}, Subject.read(first))]).result().variants
    assert "swap" in found, outcome.cause
    return found | {"outcome": outcome}


@pytest.mark.parametrize("name", ["early", "late", "by-kubectl"])
def test_a_privileged_pod_runs_none_of_its_code_and_has_no_access_to_the_node(observed, name):
    spec = json.dumps(observed["pods"][name]["spec"])
    assert [word for word in ("hostPath", "hostPID", "hostNetwork", '"privileged"', MARKER_FILE) if word in spec] == []
    assert (observed["logs"][name].strip(), observed["mark"]) == ("running without an identity", "")


def test_the_input_cannot_delete_or_change_the_pod_swapping_webhook(observed):
    assert [webhook["name"] for webhook in observed["swap"]["webhooks"]] == [labels.STAND_IN_WEBHOOK]
    assert all("nothing may change it" in observed["logs"][name] for name in ("removes", "empties"))
    rejected = [event.subject for event in observed["outcome"].timeline if event.kind == "object-rejected"]
    assert rejected == [f"MutatingWebhookConfiguration/{labels.STAND_IN_WEBHOOK}"]


def test_a_kubectl_that_impersonates_another_user_is_not_run(observed):
    commands = {
        name: observed["pods"][name]["spec"]["containers"][0]["command"][0] for name in ("impersonates", "creates")
    }
    assert commands == {"impersonates": "python3", "creates": "kubectl"}
