"""Turns a change to a watched object into events. Pods and webhook configurations have modules of their own."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator

from hookrace.core import events
from hookrace.core.events import Lane, TimelineEvent, about
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    SERVICE_LABEL,
    Object,
    ObjectRef,
    describe,
    dig,
    group_of,
    has_condition,
    labels_of,
    name_of,
    namespace_of,
)

ROLLOUT_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
# Warning Events with these reasons are ignored: other events cover them better, or they are normal during startup.
_IGNORED_WARNINGS = ("FailedCreate", "BackOff", "Unhealthy", "FailedToUpdateEndpoint")
_MAX_REPEATS = 100  # caps the repeats of one Kubernetes Event, because any client can set its count
_PEM_IN_BASE64 = base64.b64encode(b"-----BEGIN CERTIFICATE--").decode()


def changes(old: Object | None, new: Object, lane: Lane) -> Iterable[TimelineEvent]:
    """Return the events for what differs between two states of an object. `old` is None for a new object."""
    compare = _CHANGE_HANDLERS.get(new["kind"])
    return compare(old, new, lane) if compare else ()


def deletion(obj: Object, lane: Lane) -> Iterator[TimelineEvent]:
    """Yield the events for the deletion of an object of any kind."""
    if obj["kind"] == "EndpointSlice":
        yield from _endpoint_changes(obj, {**obj, "endpoints": []}, lane)
    elif obj["kind"] in _DELETIONS:
        model, fixed_lane = _DELETIONS[obj["kind"]]
        yield model(lane=fixed_lane or lane, text=f"{describe(obj)} is gone", **about(obj))


def wanted_replicas(workload: Object) -> int:
    """Return how many pods the workload should have."""
    if workload["kind"] == "DaemonSet":
        return int(dig(workload, "status", "desiredNumberScheduled", default=0))
    return int(dig(workload, "spec", "replicas", default=1))


def is_rolled_out(workload: Object) -> bool:
    """Return True if the workload has exactly the pods that it should have, all up to date and available."""
    status = workload.get("status", {})
    counts = ("replicas", "updatedReplicas", "availableReplicas")
    if workload["kind"] == "DaemonSet":
        counts = ("currentNumberScheduled", "updatedNumberScheduled", "numberAvailable")
    status_is_current = status.get("observedGeneration", 0) >= workload["metadata"]["generation"]
    return status_is_current and all(status.get(count, 0) == wanted_replicas(workload) for count in counts)


def ready_endpoints(endpoint_slice: Object | None) -> int:
    """Return how many of the slice's endpoints are ready."""
    endpoints = dig(endpoint_slice, "endpoints", default=[])
    return sum(bool(dig(endpoint, "conditions", "ready")) for endpoint in endpoints)


def _conditions_of(obj: Object | None) -> list[Object]:
    return list(dig(obj, "status", "conditions", default=[]))


def _rollout_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    replicas = wanted_replicas(new)
    if replicas:
        yield from _condition_changes(old, new, lane)
    is_complete = is_rolled_out(new)
    if old is None or is_complete != is_rolled_out(old):
        model = events.RolloutComplete if is_complete else events.RolloutStarted
        text = f"{describe(new)} is {'rolled' if is_complete else 'rolling'} out to {replicas} replicas"
        yield model(lane=lane, text=text, replicas=replicas, **about(new))


def _condition_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    known = {(condition["type"], condition["status"], condition.get("reason")) for condition in _conditions_of(old)}
    account = dig(new, "spec", "template", "spec", "serviceAccountName", default="default")
    for condition in _conditions_of(new):
        condition_type, status, reason = condition["type"], condition["status"], condition.get("reason")
        if (condition_type, status, reason) in known:
            continue
        message = condition.get("message", "")
        yield events.RolloutCondition(
            lane=lane,
            text=f"{describe(new)}: {condition_type}={status} ({reason}) {message}",
            bad=condition_type == "ReplicaFailure",
            type=condition_type,
            status=status,
            message=message,
            account=f"{namespace_of(new)}:{account}",
            **about(new),
        )


def _endpoint_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    ready = ready_endpoints(new)
    if ready != ready_endpoints(old):
        service = ObjectRef("", "Service", namespace_of(new), str(labels_of(new).get(SERVICE_LABEL)))
        yield events.EndpointsChanged(
            lane="webhook",
            text=f"{service.name} has {ready} ready endpoints",
            bad=not ready,
            service=f"{service.namespace}/{service.name}",
            ready=ready,
            **about(service),
        )


def _service_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    if old is None:
        yield events.ServiceCreated(lane="webhook", text=f"{describe(new)} is created", **about(new))


def _warnings(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    """Yield events for a Kubernetes Warning Event. Any client can create an Event, so any field may be missing."""
    reason, message = new.get("reason", ""), new.get("message", "")
    if new.get("type") != "Warning" or reason in _IGNORED_WARNINGS:
        return
    involved = dig(new, "involvedObject", default={})
    ref = ObjectRef(group_of(involved), *(dig(involved, key, default="") for key in ("kind", "namespace", "name")))
    if reason == "FailedMount":
        missing_secret = re.search(r'secret "([^"]+)" not found', message)
        secret = missing_secret[1] if missing_secret else None
        repeats = new.get("count", 1) - dig(old, "count", default=0)
        for _ in range(min(repeats, _MAX_REPEATS)):
            yield events.MountFailed(lane="certificate", text=message, bad=True, secret=secret, **about(ref))
    elif old is None:
        text = ": ".join(filter(None, (str(ref), reason, message)))
        yield events.ClusterWarning(lane=lane, text=text, bad=True, **about(ref))


def _certificate_in(secret: Object | None) -> str | None:
    """Return the Secret's serving certificate. A server that generates its own certificate may use any data key."""
    data: dict[str, str] = dig(secret, "data", default={})
    other_certificates = (
        value for key, value in data.items() if value.startswith(_PEM_IN_BASE64) and not key.startswith("ca")
    )
    return data.get("tls.crt") or next(other_certificates, None)


def _secret_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    old_certificate, certificate = _certificate_in(old), _certificate_in(new)
    if certificate and certificate != old_certificate:
        text = f"{describe(new)} holds a {'new ' if old_certificate else ''}certificate"
        yield events.CertificateIssued(
            lane="certificate", text=text, secret=name_of(new), renewal=bool(old_certificate), **about(new)
        )


def _certificate_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    if old is None:
        secret = str(dig(new, "spec", "secretName", default=name_of(new)))
        text = f"{describe(new)} is requested"
        yield events.CertificateRequested(lane="certificate", text=text, secret=secret, **about(new))


def _namespace_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    if dig(new, "metadata", "deletionTimestamp") and not dig(old, "metadata", "deletionTimestamp"):
        yield events.NamespaceTerminating(lane=lane, text=f"{describe(new)} is terminating", **about(new))


def _node_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    if old is None:
        if "node-role.kubernetes.io/control-plane" not in labels_of(new):
            yield events.NodeJoined(lane="cluster", text=f"{name_of(new)} joins the cluster", **about(new))
        return
    is_unknown = any(condition["status"] == "Unknown" for condition in _conditions_of(new))
    if is_unknown and has_condition(old, "Ready") and not has_condition(new, "Ready"):
        yield events.NodeMarkedLost(lane="cluster", text=f"Kubernetes marks {name_of(new)} as lost", **about(new))


def _signing_request_changes(old: Object | None, new: Object, lane: Lane) -> Iterator[TimelineEvent]:
    if old is None and not has_condition(new, "Approved"):
        text = f"{dig(new, 'spec', 'username')} asks for a certificate from {dig(new, 'spec', 'signerName')}"
        yield events.CsrFiled(lane="cluster", text=text, **about(new))
    elif old and has_condition(new, "Approved") and not has_condition(old, "Approved"):
        yield events.CsrApproved(lane="cluster", text=f"{name_of(new)} is approved", **about(new))


_CHANGE_HANDLERS: dict[str, Callable[[Object | None, Object, Lane], Iterator[TimelineEvent]]] = {
    **dict.fromkeys(ROLLOUT_KINDS, _rollout_changes),
    "EndpointSlice": _endpoint_changes,
    "Service": _service_changes,
    "Event": _warnings,
    "Secret": _secret_changes,
    "Certificate": _certificate_changes,
    "Namespace": _namespace_changes,
    "Node": _node_changes,
    "CertificateSigningRequest": _signing_request_changes,
}
# For each kind: the event class for its deletion, and the lane (report row) to use. None means the object's own lane.
_DELETIONS: dict[str, tuple[type[TimelineEvent], Lane | None]] = {
    **dict.fromkeys(ROLLOUT_KINDS, (events.RolloutDeleted, None)),
    **dict.fromkeys(CONFIGURATION_KINDS, (events.ConfigurationDeleted, "configuration")),
    "Pod": (events.PodDeleted, None),
    "Service": (events.ServiceDeleted, "webhook"),
    "Namespace": (events.NamespaceDeleted, None),
    "Node": (events.NodeDeleted, "cluster"),
}
