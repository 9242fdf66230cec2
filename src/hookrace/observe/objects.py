"""What a change to any other watched object adds to the timeline."""

import re
from collections.abc import Callable, Iterator

from hookrace.kube import SERVICE_LABEL, Object, describe, dig, has_condition, name_of, namespace_of
from hookrace.observe.note import Note
from hookrace.result import Lane

ROLLOUT_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
# Other sources say these better, or they are the normal noise of a start.
_KNOWN_WARNINGS = ("FailedCreate", "BackOff", "Unhealthy", "FailedToUpdateEndpoint")


def wanted_replicas(obj: Object) -> int:
    if obj["kind"] == "DaemonSet":
        return int(dig(obj, "status", "desiredNumberScheduled", default=0))
    return int(dig(obj, "spec", "replicas", default=1))


def is_rolled_out(obj: Object) -> bool:
    status = obj.get("status", {})
    counts = ("replicas", "updatedReplicas", "availableReplicas")
    if obj["kind"] == "DaemonSet":
        counts = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    seen = status.get("observedGeneration", 0) >= obj["metadata"]["generation"]
    return seen and all(status.get(count, 0) == wanted_replicas(obj) for count in counts)


def ready_endpoints(endpoint_slice: Object | None) -> int:
    return sum(bool(each["conditions"].get("ready")) for each in dig(endpoint_slice, "endpoints", default=[]))


def _rollout(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    subject, replicas = describe(new), wanted_replicas(new)
    known = {
        each["type"]: (each["status"], each.get("reason")) for each in dig(old, "status", "conditions", default=[])
    }
    for condition in dig(new, "status", "conditions", default=[]):
        kind, status, reason = condition["type"], condition["status"], condition.get("reason")
        if known.get(kind) != (status, reason) and replicas:
            message = condition.get("message", "")
            account = dig(new, "spec", "template", "spec", "serviceAccountName", default="default")
            data = {"type": kind, "status": status, "message": message, "account": f"{namespace_of(new)}:{account}"}
            text = f"{subject}: {kind}={status} ({reason}) {message}"
            yield Note(lane, "rollout-condition", subject, text, data, bad=kind == "ReplicaFailure")
    done = is_rolled_out(new)
    if old is None or done != is_rolled_out(old):
        kind, words = ("rollout-complete", "is rolled out") if done else ("rollout-started", "is rolling out")
        yield Note(lane, kind, subject, f"{subject} {words} to {replicas} replicas", {"replicas": replicas})


def _endpoints(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    ready = ready_endpoints(new)
    if ready != ready_endpoints(old):
        name = dig(new, "metadata", "labels", SERVICE_LABEL)
        data = {"service": f"{namespace_of(new)}/{name}", "ready": ready}
        yield Note(
            "webhook", "endpoints", f"Service/{name}", f"{name} has {ready} ready endpoints", data, bad=not ready
        )


def _service(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    if old is None:
        yield Note("webhook", "service-created", describe(new), f"{describe(new)} is created")


def _warning(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    if new.get("type") != "Warning" or new["reason"] in _KNOWN_WARNINGS:
        return
    about, message = new["involvedObject"], new.get("message", "")
    subject = f"{about['kind']}/{about['name']}"
    if new["reason"] == "FailedMount":
        secret = re.search(r'secret "([^"]+)" not found', message)
        for _ in range(new.get("count", 1) - dig(old, "count", default=0)):
            yield Note("certificate", "mount-failed", subject, message, {"secret": secret and secret[1]}, bad=True)
    elif old is None:
        yield Note(lane, "warning", subject, f"{subject}: {new['reason']}: {message}", bad=True)


def _secret(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    if dig(new, "data", "tls.crt") and dig(new, "data", "tls.crt") != dig(old, "data", "tls.crt"):
        renewal = bool(dig(old, "data", "tls.crt"))
        text = f"{describe(new)} holds a {'new ' if renewal else ''}certificate"
        yield Note(
            "certificate", "certificate-issued", describe(new), text, {"secret": name_of(new), "renewal": renewal}
        )


def _certificate(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    if old is None:
        data = {"secret": dig(new, "spec", "secretName")}
        yield Note("certificate", "certificate-requested", describe(new), f"{describe(new)} is requested", data)


def _namespace(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    if dig(new, "metadata", "deletionTimestamp") and not dig(old, "metadata", "deletionTimestamp"):
        yield Note(lane, "namespace-terminating", describe(new), f"{describe(new)} is terminating")


def _node(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    if old is None and not dig(new, "metadata", "labels", default={}).keys() & {
        "node-role.kubernetes.io/control-plane"
    }:
        yield Note("cluster", "node-joined", describe(new), f"{name_of(new)} joins the cluster")


def _signing_request(old: Object | None, new: Object, lane: Lane) -> Iterator[Note]:
    if old is None and not has_condition(new, "Approved"):
        text = f"{new['spec']['username']} asks for a certificate from {new['spec']['signerName']}"
        yield Note("cluster", "csr-filed", describe(new), text)
    elif old and has_condition(new, "Approved") and not has_condition(old, "Approved"):
        yield Note("cluster", "csr-approved", describe(new), f"{name_of(new)} is approved")


CHANGES: dict[str, Callable[[Object | None, Object, Lane], Iterator[Note]]] = {
    **dict.fromkeys(ROLLOUT_KINDS, _rollout),
    "EndpointSlice": _endpoints,
    "Service": _service,
    "Event": _warning,
    "Secret": _secret,
    "Certificate": _certificate,
    "Namespace": _namespace,
    "Node": _node,
    "CertificateSigningRequest": _signing_request,
}


def deletion(obj: Object, lane: Lane) -> Iterator[Note]:
    kinds: dict[str, tuple[Lane, str]] = {
        **dict.fromkeys(ROLLOUT_KINDS, (lane, "rollout-deleted")),
        "Pod": (lane, "pod-deleted"),
        "Service": ("webhook", "service-deleted"),
        "Namespace": (lane, "namespace-deleted"),
        "Node": ("cluster", "node-deleted"),
        "MutatingWebhookConfiguration": ("configuration", "configuration-deleted"),
        "ValidatingWebhookConfiguration": ("configuration", "configuration-deleted"),
    }
    if obj["kind"] in kinds:
        yield Note(*kinds[obj["kind"]], describe(obj), f"{describe(obj)} is gone")
    elif obj["kind"] == "EndpointSlice":
        yield from _endpoints(obj, {**obj, "endpoints": []}, lane)
