"""Which command lines are carried out, and which are taken for a program that cannot be run."""

import pytest

from hookrace.core.kube import describe
from hookrace.core.labels import STAND_IN_MOUNTS_FOLDER
from hookrace.install.plan.known_commands import read_certgen, read_kubectl

POD = {"volumes": [{"name": "files", "configMap": {"name": "a"}}, {"name": "node", "hostPath": {"path": "/"}}]}
MOUNTED = [{"name": "files", "mountPath": "/files"}, {"name": "node", "mountPath": "/node"}]
HOME = [{"name": "NS", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}]


def arguments_of(*command, **more):
    return read_kubectl({"command": list(command), "volumeMounts": MOUNTED, "env": HOME} | more, POD, "acme")


@pytest.mark.parametrize(
    ("command", "arguments"),
    [
        (["kubectl", "delete", "ns", "a", "--ignore-not-found"], ["delete", "ns", "a", "--ignore-not-found"]),
        (["/bin/kubectl", "-n", "$(NS)", "get", "pods"], ["-n=acme", "get", "pods"]),
        (["sh", "-ec", "kubectl patch a b \\\n -p '{\"c\": 1}'"], ["patch", "a", "b", '-p={"c": 1}']),
        (["kubectl", "apply", "-f", "/files/a.yaml"], ["apply", f"-f={STAND_IN_MOUNTS_FOLDER}/files/a.yaml"]),
        (["kubectl", "wait", "crd/a", "--for=condition=Established"], ["wait", "crd/a", "--for=condition=Established"]),
    ],
)
def test_one_plain_kubectl_command_is_run(command, arguments):
    assert arguments_of(*command) == arguments


def test_an_image_of_kubectl_needs_no_command():
    assert arguments_of(image="example.com/kubectl:1", args=["get", "pods"]) == ["get", "pods"]
    assert arguments_of(image="example.com/tools:1", args=["get", "pods"]) is None


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "kubectl get pods && ./run"],
        ["sh", "-c", "kubectl get $(./run)"],
        ["sh", "-c", 'kubectl get "`./run`"'],
        ["sh", "-c", "kubectl get pods\n./run"],
        ["kubectl", "exec", "a", "--", "sh"],
        ["kubectl", "debug", "node/a"],
        ["kubectl", "my-plugin"],
        ["kubectl", "get", "pods", "--kubeconfig=/files/config"],
        ["kubectl", "get", "pods", "--as=admin"],
        ["kubectl", "apply", "-k", "/files"],
        ["kubectl", "apply", "-f", "/in/the/image.yaml"],
        ["kubectl", "apply", "-f", "/node/a.yaml"],
        ["kubectl", "apply", "-f", "/files/../etc"],
        ["kubectl", "apply", "-f", "https://a.invalid/files/a"],
        ["kubectl", "get", "$(FROM_A_SECRET)"],
        ["kubectl", "wait", "widget/a", "--for=condition=Ready"],
    ],
)
def test_any_other_command_is_not_run(command):
    assert arguments_of(*command) is None


def certgen(*arguments):
    return read_certgen({"args": list(arguments), "env": HOME}, "acme")


def test_certgen_is_known_by_its_flags():
    creates = certgen("create", "--host=a,a.$(NS).svc", "--namespace", "$(NS)", "--secret-name=tls", "--key-name=k")
    assert (creates.hosts, creates.keys["tls.key"], describe(creates.secret)) == (
        ("a", "a.acme.svc"),
        "k",
        "Secret/tls",
    )
    flags = "--webhook-name=a", "--namespace=b", "--secret-name=c", "--patch-failure-policy=Fail"
    patches = certgen("patch", *flags, "--patch-mutating=false")
    assert (list(map(describe, patches.patched_objects)), patches.failure_policy) == (
        ["ValidatingWebhookConfiguration/a"],
        "Fail",
    )
    assert len(certgen("patch", *flags).patched_objects) == 2
    assert certgen("create", "--namespace=b", "--secret-name=c") is None
