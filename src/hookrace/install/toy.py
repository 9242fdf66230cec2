"""The toy webhook and the toy workloads, and the one container that they and every stand-in run."""

from collections.abc import Mapping
from dataclasses import dataclass

from hookrace.core import labels
from hookrace.core.bundled import bundled
from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.machine import pod_image
from hookrace.manifests.reading.placeholders import load_template

WORKLOADS = ("tolerant", "needs-injection", "creates-pods", "crashes")
RUN = ("python3", "-m", "webhook_server")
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


def flags(**given: object) -> list[str]:
    """A flag that is True stands alone, one that is a list is repeated, and one that is False or 0 is left out."""
    words = []
    for flag, values in given.items():
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                words.append(f"--{flag.replace('_', '-')}")
            elif value:
                words.append(f"--{flag.replace('_', '-')}={value}")
    return words


def container(name: str, program: str, *arguments: str, **given: object) -> Object:
    return {
        "name": name,
        "image": pod_image.name(),
        "imagePullPolicy": "Never",
        "command": [*RUN, program],
        "args": [*arguments, *flags(**given)],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def restricted(toy: Object) -> Object:
    """For a user's namespace, which may have a Pod Security level."""
    # No CPU limit: a small one would slow Python's start and its answers, and be blamed on the user.
    resources = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "128Mi"}}
    return toy | {"resources": resources, "securityContext": pod_image.security_context()}


def webhook(
    names: Mapping[str, str],
    *,
    failure_policy: str = "Fail",
    timeout: int = 10,
    replicas: int = 1,
    validating: bool = False,
    readiness: str = "tls",
    startup_delay: float = 0,
    **flags: object,
) -> ToyWebhook:
    """`names` fills the fixtures' placeholders."""
    if readiness not in ("tls", "early"):
        raise InputError(f"readiness cannot be {readiness!r}. Accepted: tls, early.")
    toy = ToyWebhook(*_fixture("toy-webhook/server.yaml", names), *_fixture("toy-webhook/configuration.yaml", names))
    toy.deployment["spec"]["replicas"] = replicas
    (server,) = _pod_spec(toy.deployment)["containers"]
    flags |= {"readiness": readiness, "startup_delay": startup_delay}
    server |= container(
        "webhook", "webhook", port=9443, health_port=8081, cert="/tls/tls.crt", key="/tls/tls.key", **flags
    )
    if readiness == "tls":  # probing any sooner would only make the node write events
        server["readinessProbe"]["initialDelaySeconds"] = int(startup_delay)
    toy.entry.update(failurePolicy=failure_policy, timeoutSeconds=timeout)
    if validating:
        toy.configuration["kind"] = "ValidatingWebhookConfiguration"
        toy.entry["name"] = toy.entry["name"].replace("identity", "validate")
        toy.entry["clientConfig"]["service"]["path"] = "/validate"
    return toy


def workload(names: Mapping[str, str], behaviour: str, name: str, *, labelled: bool) -> list[Object]:
    if behaviour not in WORKLOADS:
        raise InputError(f"there is no workload {behaviour!r}. Accepted: {', '.join(WORKLOADS)}.")
    names = {**names, "name": name}
    (deployment,) = _fixture("workloads/deployment.yaml", names)
    spec, app = _pod_spec(deployment), container("app", behaviour)
    spec["containers"] = [app]
    if behaviour != "tolerant":  # without a probe, a pod that is about to crash would count as ready
        app["readinessProbe"] = {"tcpSocket": {"port": _READY_PORT}, "periodSeconds": 1}
    if behaviour == "creates-pods":  # the controller itself needs no identity; the pod that it creates does
        spec.update(serviceAccountName=name, automountServiceAccountToken=True)
        app["args"] = [pod_image.name()]
        return [*_fixture("workloads/pod-creator.yaml", names), deployment]
    if labelled:
        deployment["spec"]["template"]["metadata"]["labels"][labels.IDENTITY] = "true"
    return [deployment]


def pod(names: Mapping[str, str], name: str, pod_labels: Mapping[str, str]) -> Object:
    (deployment,) = workload(names, "tolerant", name, labelled=False)
    metadata = {"name": name, "namespace": names["namespace"], "labels": {"app": name, **pod_labels}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _pod_spec(deployment)}


def _fixture(name: str, names: Mapping[str, str]) -> list[Object]:
    return load_template(bundled("fixtures") / name, names)


def _pod_spec(deployment: Object) -> Object:
    spec: Object = deployment["spec"]["template"]["spec"]
    return spec
