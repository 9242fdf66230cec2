"""Builds the built-in sample webhook (the "toy"), the sample test apps, and the container spec that they run.

Stand-ins, which replace a user's containers, use the same container spec. The objects come from `fixtures/`, and the
programs from `webhook_server/`. A parameter called `placeholders` holds the values for the fixtures' `${name}`
placeholders.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from hookrace.core import labels
from hookrace.core.bundled import bundled
from hookrace.core.errors import InputError
from hookrace.core.kube import Object
from hookrace.machine import pod_image
from hookrace.manifests.pod_templates import pod_spec_of
from hookrace.manifests.reading.placeholders import load_template

WORKLOADS = ("tolerant", "needs-injection", "creates-pods", "crashes")  # how a sample test app can behave
PROGRAM_COMMAND = ("python3", "-m", "webhook_server")  # append the name of one of webhook_server's programs
_READY_PORT = 8080


@dataclass
class ToyWebhook:
    """The objects of one sample webhook. They are plain dictionaries, which you may change before applying them."""

    issuer: Object
    certificate: Object
    service: Object
    deployment: Object
    configuration: Object

    @property
    def server(self) -> list[Object]:
        """All the objects except the webhook configuration."""
        return [self.issuer, self.certificate, self.service, self.deployment]

    @property
    def objects(self) -> list[Object]:
        """All the objects, with the webhook configuration last."""
        return [*self.server, self.configuration]

    @property
    def entry(self) -> Object:
        """The single entry in the webhook configuration's `webhooks` list, with its rules and selectors."""
        entry: Object = self.configuration["webhooks"][0]
        return entry


def flags(**options: object) -> list[str]:
    """Convert options to command-line flags.

    True gives a flag without a value, a list repeats the flag for each item, and False, None or 0 omits the flag.
    """
    words = []
    for name, option in options.items():
        flag = f"--{name.replace('_', '-')}"
        values = option if isinstance(option, list) else [option]
        words += [flag if value is True else f"{flag}={value}" for value in values if value]
    return words


def container(name: str, program: str, *arguments: str, **options: object) -> Object:
    """Return a container that runs one of `webhook_server`'s programs, with the options as its flags."""
    return {
        "name": name,
        "image": pod_image.name(),
        "imagePullPolicy": "Never",
        "command": [*PROGRAM_COMMAND, program],
        "args": [*arguments, *flags(**options)],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def with_restricted_settings(toy_container: Object) -> Object:
    """Return the container with the securityContext and resources that Pod Security or a ResourceQuota may require."""
    # No CPU limit: throttling would slow the container, and the delay would be blamed on the user's install.
    resources = {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "128Mi"}}
    return toy_container | {"resources": resources, "securityContext": pod_image.security_context()}


def webhook(
    placeholders: Mapping[str, str],
    *,
    failure_policy: str = "Fail",
    timeout: int = 10,
    replicas: int = 1,
    validating: bool = False,
    readiness: str = "tls",
    startup_delay: float = 0,
    **server_options: object,
) -> ToyWebhook:
    """Return the objects of a sample webhook. `server_options` become command-line flags of its server."""
    if readiness not in ("tls", "early"):
        raise InputError(f"readiness cannot be {readiness!r}. Accepted: tls, early.")
    toy = ToyWebhook(
        *_load_fixture("toy-webhook/server.yaml", placeholders),
        *_load_fixture("toy-webhook/configuration.yaml", placeholders),
    )
    toy.deployment["spec"]["replicas"] = replicas
    (server,) = pod_spec_of(toy.deployment)["containers"]
    server_options |= {"readiness": readiness, "startup_delay": startup_delay}
    server |= container(
        "webhook", "webhook", port=9443, health_port=8081, cert="/tls/tls.crt", key="/tls/tls.key", **server_options
    )
    if readiness == "tls":  # Earlier readiness probes would only fail and generate Events.
        server["readinessProbe"]["initialDelaySeconds"] = int(startup_delay)
    toy.entry.update(failurePolicy=failure_policy, timeoutSeconds=timeout)
    if validating:
        toy.configuration["kind"] = "ValidatingWebhookConfiguration"
        toy.entry["name"] = toy.entry["name"].replace("identity", "validate")
        toy.entry["clientConfig"]["service"]["path"] = "/validate"
    return toy


def workload(placeholders: Mapping[str, str], behaviour: str, name: str, *, labelled: bool) -> list[Object]:
    """Return the objects of a sample test app. If `labelled`, the sample webhook's objectSelector matches its pods."""
    if behaviour not in WORKLOADS:
        raise InputError(f"there is no workload {behaviour!r}. Accepted: {', '.join(WORKLOADS)}.")
    placeholders = {**placeholders, "name": name}
    (deployment,) = _load_fixture("workloads/deployment.yaml", placeholders)
    spec = pod_spec_of(deployment)
    app = container("app", behaviour)
    spec["containers"] = [app]
    if behaviour != "tolerant":  # Without a readiness probe, a pod that is about to crash would be Ready.
        app["readinessProbe"] = {"tcpSocket": {"port": _READY_PORT}, "periodSeconds": 1}
    # The webhook must mutate only the pod that this controller creates, so the controller's own pod is not labelled.
    if behaviour == "creates-pods":
        spec.update(serviceAccountName=name, automountServiceAccountToken=True)
        app["args"] = [pod_image.name()]
        return [*_load_fixture("workloads/pod-creator.yaml", placeholders), deployment]
    if labelled:
        deployment["spec"]["template"]["metadata"]["labels"][labels.IDENTITY] = "true"
    return [deployment]


def pod(placeholders: Mapping[str, str], name: str, pod_labels: Mapping[str, str]) -> Object:
    """Return a bare Pod that runs the "tolerant" test app, which works whether or not the webhook mutated it."""
    (deployment,) = workload(placeholders, "tolerant", name, labelled=False)
    metadata = {"name": name, "namespace": placeholders["namespace"], "labels": {"app": name, **pod_labels}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec_of(deployment)}


def _load_fixture(name: str, placeholders: Mapping[str, str]) -> list[Object]:
    return load_template(bundled("fixtures") / name, placeholders)
