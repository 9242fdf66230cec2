"""The manifests of the toy webhook and the toy workloads."""

import string
from dataclasses import dataclass
from pathlib import Path

import yaml

from hookrace import labels
from hookrace.bundled import bundled
from hookrace.errors import InputError
from hookrace.kube import Object
from hookrace.lab.rig import Rig
from hookrace.machine import pod_image

WORKLOADS = ("tolerant", "needs-injection", "creates-pods", "crashes")
_READY_PORT = 8080


@dataclass
class ToyWebhook:
    """The objects of one toy webhook. They are plain dictionaries: change any of them before applying it."""

    issuer: Object
    certificate: Object
    service: Object
    deployment: Object
    configuration: Object

    @property
    def server(self) -> list[Object]:
        return [self.issuer, self.certificate, self.service, self.deployment]

    @property
    def objects(self) -> list[Object]:
        return [*self.server, self.configuration]

    @property
    def entry(self) -> Object:
        """The configuration's one webhook, with its rules and selectors."""
        entry: Object = self.configuration["webhooks"][0]
        return entry


def load(rig: Rig, path: Path, **values: str) -> list[Object]:
    names = {
        "id": rig.id,
        "namespace": rig.namespace,
        "webhook_namespace": rig.webhook_namespace,
        "image": pod_image.name(),
    }
    try:
        text = string.Template(path.read_text(encoding="utf-8-sig")).safe_substitute(names | values)
        objects = [each for each in yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if each]
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise InputError(f"cannot load {path}: {error}") from error
    if not all(isinstance(each, dict) and {"apiVersion", "kind"} <= each.keys() for each in objects):
        raise InputError(f"{path}: every document needs an apiVersion and a kind")
    return objects


def fixture(rig: Rig, name: str, /, **values: str) -> list[Object]:
    return load(rig, bundled("fixtures") / name, **values)


def pod_spec(deployment: Object) -> Object:
    spec: Object = deployment["spec"]["template"]["spec"]
    return spec


def webhook(rig: Rig, *, validating: bool, replicas: int, entry: Object, flags: Object) -> ToyWebhook:
    toy = ToyWebhook(*fixture(rig, "toy-webhook/server.yaml"), *fixture(rig, "toy-webhook/configuration.yaml"))
    toy.deployment["spec"]["replicas"] = replicas
    arguments = [f"--{flag}" if value is True else f"--{flag}={value}" for flag, value in flags.items() if value]
    pod_spec(toy.deployment)["containers"][0]["args"] += arguments
    if flags["readiness"] == "tls":  # probing any sooner would only make the node write events
        pod_spec(toy.deployment)["containers"][0]["readinessProbe"]["initialDelaySeconds"] = int(flags["startup-delay"])
    toy.entry.update(entry)
    if validating:
        toy.configuration["kind"] = "ValidatingWebhookConfiguration"
        toy.entry["name"] = toy.entry["name"].replace("identity", "validate")
        toy.entry["clientConfig"]["service"]["path"] = "/validate"
    return toy


def workload(rig: Rig, behaviour: str, name: str, labelled: bool) -> list[Object]:
    (deployment,) = fixture(rig, "workloads/deployment.yaml", name=name, behaviour=behaviour)
    spec = pod_spec(deployment)
    if behaviour in WORKLOADS[1:]:  # without a probe, a pod that is about to crash would count as ready
        spec["containers"][0]["readinessProbe"] = {"tcpSocket": {"port": _READY_PORT}, "periodSeconds": 1}
    if behaviour == "creates-pods":  # the controller itself needs no identity; the pod that it creates does
        spec.update(serviceAccountName=name, automountServiceAccountToken=True)
        spec["containers"][0]["args"] = [pod_image.name()]
        return [*fixture(rig, "workloads/pod-creator.yaml", name=name), deployment]
    if labelled:
        deployment["spec"]["template"]["metadata"]["labels"][labels.IDENTITY] = "true"
    return [deployment]


def pod(rig: Rig, name: str) -> Object:
    template = workload(rig, "tolerant", name, labelled=False)[0]["spec"]["template"]
    metadata = {"name": name, "namespace": rig.namespace, "labels": {"app": name, **rig.recorder.injection.selector}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
