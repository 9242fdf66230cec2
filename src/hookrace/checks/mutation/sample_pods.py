"""Chooses the pods that the situation sends, and sends one as a dry run."""

from typing import NamedTuple

from hookrace import Lab, Subject
from hookrace.core.kube import Object, annotations_of, labels_of, namespace_of
from hookrace.core.result import Event
from hookrace.driver.writer import Reply

_AUDIT_LOG_SECONDS = 30


class PodAdmission(NamedTuple):
    """The API server's answer to the creation of a pod."""

    reply: Reply
    mutated_by: list[str]  # the names of the webhooks that changed the pod. Empty if the pod was rejected


def why_no_pod_is_mutated(subject: Subject) -> str | None:
    """Return why the situation would test nothing. A stand-in does not make the real server's changes."""
    if not _pods_for(subject, {webhook.key for webhook in subject.install.webhooks if webhook.mutating}):
        return "no mutating webhook intercepts pods"
    if not pods_for_real_mutating_webhooks(subject):
        return "it needs the real image of the server that mutates pods"
    return None


def pods_for_real_mutating_webhooks(subject: Subject) -> list[Object]:
    """Return the test pods, including those of --probe, that reach a mutating webhook whose real image runs."""
    install = subject.install
    real = {key for server in install.servers if server.runs_real_image for key in server.webhook_keys}
    return _pods_for(subject, {webhook.key for webhook in install.webhooks if webhook.mutating} & real)


def admit(lab: Lab, pod: Object, name: str) -> PodAdmission:
    """Create a pod of this name as a dry run, with the given pod's namespace, labels, annotations and spec."""
    metadata = {
        "name": name,
        "namespace": namespace_of(pod),
        "labels": labels_of(pod),
        "annotations": annotations_of(pod),
    }
    reply = lab.dry_run({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod["spec"]})
    if not reply.obj:
        return PodAdmission(reply, [])

    def audited_requests() -> list[Event]:
        return [request for request in lab.events("admission") if request.data["name"] == name]

    (request, *_) = lab.wait_until(audited_requests, f"the audit log to show {name}", timeout=_AUDIT_LOG_SECONDS)
    return PodAdmission(reply, request.data["mutated_by"])


def _pods_for(subject: Subject, webhook_keys: set[str]) -> list[Object]:
    return [
        probe.obj
        for probe in subject.install.probe_plan.probes
        if probe.is_creation and probe.kind == ("", "Pod") and webhook_keys.intersection(probe.target_webhook_keys)
    ]
