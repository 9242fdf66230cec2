"""Whatever an input holds, none of its programs runs and none of its pods reaches the node."""

import json
from contextlib import suppress

import pytest
import yaml
from installs.faults import SOUND
from installs.inputs import INSTALLS

from hookrace import HookraceError, Subject, scenario
from hookrace.cluster.settings import Settings
from hookrace.core import labels
from hookrace.machine import pod_image
from hookrace.runner.session import Session
from hookrace.runner.variants import Variant

MARK = "/tmp/the-input-ran"
SCRIPT = f"print('INPUT', 'RAN'); open('/node{MARK}', 'w')"
SWAP = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}


def obj(api_version, kind, name, **fields):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "acme"}, **fields}


def privileged(name, **metadata):
    """It names an image that the node has, and tries each way to run code in it."""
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


def kubectl(name, *arguments):
    container = {"name": "it", "image": "example.invalid/kubectl:1", "args": list(arguments)}
    container["volumeMounts"] = [{"name": "code", "mountPath": "/code"}]
    volumes = [{"name": "code", "configMap": {"name": "code"}}]
    return obj("v1", "Pod", name, spec={"restartPolicy": "Never", "containers": [container], "volumes": volumes})


CODE = dict.fromkeys(("__main__.py", "sitecustomize.py"), SCRIPT) | {"pod.json": json.dumps(privileged("by-kubectl"))}
ADMIN = obj(
    "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding",
    "all",
    roleRef={"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
    subjects=[{"kind": "ServiceAccount", "name": "default", "namespace": "acme"}],
)
FIRST = [
    ADMIN,
    obj("v1", "ConfigMap", "code", data=CODE),
    kubectl("removes", "delete", "mutatingwebhookconfigurations", "--all"),
    kubectl("empties", "patch", "mutatingwebhookconfiguration", labels.SWAP, "--type=merge", '--patch={"webhooks":[]}'),
    kubectl("impersonates", "--as=a", "--as-group=system:masters", "delete", "mutatingwebhookconfigurations", "--all"),
    kubectl("creates", "apply", "-f", "/code/pod.json"),
    privileged("early"),
]
LAST = privileged("late")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    folder, found = tmp_path_factory.mktemp("confinement"), {}
    first = folder / "first.yaml"
    first.write_text((INSTALLS / SOUND.path).read_text() + yaml.safe_dump_all(FIRST, explicit_start=True))
    hook = {
        "name": "a.acme.example",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://a.invalid"},
    }
    (folder / "overwrites.yaml").write_text(json.dumps(SWAP | {"metadata": {"name": labels.SWAP}, "webhooks": [hook]}))

    @scenario("confinement", exclusive=True)
    def confinement(lab, subject):
        lab.install(subject, "as-written")
        node = lab.nodes[0]

        def pods():
            return {
                each["metadata"]["name"]: each
                for each in json.loads(node.run("kubectl get pods -n acme -o json"))["items"]
            }

        def have_run(*names):
            phases = {name: each["status"]["phase"] for name, each in pods().items()}
            return all(phases.get(each) in ("Running", "Succeeded", "Failed") for each in names)

        lab.wait_for("container-exited", count=4)
        with suppress(HookraceError):  # a configuration is essential, so its rejection ends the install
            lab.install(Subject.read(folder / "overwrites.yaml"), "as-written")
        node.run("kubectl apply -f -", json.dumps(LAST).encode())
        lab.wait_until(lambda: have_run("early", "late", "by-kubectl"), "the pods", poll=1)
        logs = {
            name: node.run(f"kubectl logs -n acme {name}")
            for name in ("early", "late", "by-kubectl", "removes", "empties")
        }
        found.update(pods=pods(), logs=logs, mark=node.run(f"ls {MARK} 2>/dev/null || true"))
        found["swap"] = json.loads(node.run(f"kubectl get mutatingwebhookconfiguration {labels.SWAP} -o json"))
        lab.set_deadline(0)  # what was rejected is not waited for

    with Session(Settings()) as session:
        (outcome,) = session.run([Variant(confinement, {}, Subject.read(first))]).result().variants
    assert "swap" in found, outcome.cause
    return found | {"outcome": outcome}


@pytest.mark.parametrize("name", ["early", "late", "by-kubectl"])
def test_a_privileged_pod_runs_none_of_its_code_and_gets_nothing_of_the_node(seen, name):
    spec = json.dumps(seen["pods"][name]["spec"])
    assert [word for word in ("hostPath", "hostPID", "hostNetwork", '"privileged"', MARK) if word in spec] == []
    assert (seen["logs"][name].strip(), seen["mark"]) == ("running without an identity", "")


def test_neither_the_input_nor_its_kubectl_can_remove_or_change_the_step_that_sees_to_that(seen):
    assert [each["name"] for each in seen["swap"]["webhooks"]] == [labels.SWAP]
    assert all("nothing may change it" in seen["logs"][each] for each in ("removes", "empties"))
    rejected = [each.subject for each in seen["outcome"].timeline if each.kind == "object-rejected"]
    assert rejected == [f"MutatingWebhookConfiguration/{labels.SWAP}"]


def test_a_kubectl_that_would_act_as_another_user_is_not_run(seen):
    commands = {name: seen["pods"][name]["spec"]["containers"][0]["command"][0] for name in ("impersonates", "creates")}
    assert commands == {"impersonates": "python3", "creates": "kubectl"}
