"""What a change to any other watched object adds to the timeline."""

import base64
import re
from collections.abc import Callable, Iterator

from hookrace.core import events
from hookrace.core.events import Observed, about
from hookrace.core.kube import (
    CONFIGURATION_KINDS,
    SERVICE_LABEL,
    Object,
    describe,
    dig,
    has_condition,
    labels_of,
    name_of,
    namespace_of,
)
from hookrace.core.result import Lane

ROLLOUT_KINDS = ("Deployment", "StatefulSet", "DaemonSet")
# Other sources say these better, or they are the normal noise of a start.
_KNOWN_WARNINGS = ("FailedCreate", "BackOff", "Unhealthy", "FailedToUpdateEndpoint")
_MOST_REPEATS = 100

_PEM_IN_BASE64 = base64.b64encode(b"-----BEGIN CERTIFICATE--").decode()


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
    return sum(bool(dig(each, "conditions", "ready")) for each in dig(endpoint_slice, "endpoints", default=[]))


def _rollout(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    name, replicas = describe(new), wanted_replicas(new)
    known = {
        each["type"]: (each["status"], each.get("reason")) for each in dig(old, "status", "conditions", default=[])
    }
    for condition in dig(new, "status", "conditions", default=[]):
        kind, status, reason = condition["type"], condition["status"], condition.get("reason")
        if known.get(kind) != (status, reason) and replicas:
            message = condition.get("message", "")
            account = dig(new, "spec", "template", "spec", "serviceAccountName", default="default")
            yield events.RolloutCondition(
                lane=lane,
                text=f"{name}: {kind}={status} ({reason}) {message}",
                bad=kind == "ReplicaFailure",
                type=kind,
                status=status,
                message=message,
                account=f"{namespace_of(new)}:{account}",
                **about(new),
            )
    done = is_rolled_out(new)
    if old is None or done != is_rolled_out(old):
        change = events.RolloutComplete if done else events.RolloutStarted
        text = f"{name} is {'rolled' if done else 'rolling'} out to {replicas} replicas"
        yield change(lane=lane, text=text, replicas=replicas, **about(new))


def _endpoints(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    ready = ready_endpoints(new)
    if ready != ready_endpoints(old):
        name, namespace = labels_of(new).get(SERVICE_LABEL), namespace_of(new)
        yield events.Endpoints(
            lane="webhook",
            subject=f"Service/{name}",
            namespace=namespace,
            text=f"{name} has {ready} ready endpoints",
            bad=not ready,
            service=f"{namespace}/{name}",
            ready=ready,
        )


def _service(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    if old is None:
        yield events.ServiceCreated(lane="webhook", text=f"{describe(new)} is created", **about(new))


def _warning(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    """Anyone may write an Event, and nearly all of its fields are optional."""
    reason, message = new.get("reason", ""), new.get("message", "")
    if new.get("type") != "Warning" or reason in _KNOWN_WARNINGS:
        return
    kind, name, namespace = (dig(new, "involvedObject", key, default="") for key in ("kind", "name", "namespace"))
    about_it = events.About(subject=f"{kind}/{name}", namespace=namespace)
    if reason == "FailedMount":
        found = re.search(r'secret "([^"]+)" not found', message)
        secret = found[1] if found else None
        for _ in range(min(new.get("count", 1) - dig(old, "count", default=0), _MOST_REPEATS)):
            yield events.MountFailed(lane="certificate", text=message, bad=True, secret=secret, **about_it)
    elif old is None:
        text = ": ".join(filter(None, (about_it["subject"], reason, message)))
        yield events.ClusterWarning(lane=lane, text=text, bad=True, **about_it)


def _certificate_in(secret: Object | None) -> str | None:
    """A program that makes its own may give it any key."""
    data: dict[str, str] = dig(secret, "data", default={})
    others = (each for key, each in data.items() if each.startswith(_PEM_IN_BASE64) and not key.startswith("ca"))
    return data.get("tls.crt") or next(others, None)


def _secret(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    if _certificate_in(new) and _certificate_in(new) != _certificate_in(old):
        renewal = bool(_certificate_in(old))
        text = f"{describe(new)} holds a {'new ' if renewal else ''}certificate"
        yield events.CertificateIssued(
            lane="certificate", text=text, secret=name_of(new), renewal=renewal, **about(new)
        )


def _certificate(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    if old is None:
        text, secret = f"{describe(new)} is requested", str(dig(new, "spec", "secretName", default=name_of(new)))
        yield events.CertificateRequested(lane="certificate", text=text, secret=secret, **about(new))


def _namespace(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    if dig(new, "metadata", "deletionTimestamp") and not dig(old, "metadata", "deletionTimestamp"):
        yield events.NamespaceTerminating(lane=lane, text=f"{describe(new)} is terminating", **about(new))


def _node(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    if old is None and "node-role.kubernetes.io/control-plane" not in labels_of(new):
        yield events.NodeJoined(lane="cluster", text=f"{name_of(new)} joins the cluster", **about(new))
    elif old and has_condition(old, "Ready") and not has_condition(new, "Ready") and _is_unknown(new):
        yield events.NodeMarkedLost(lane="cluster", text=f"Kubernetes marks {name_of(new)} as lost", **about(new))


def _is_unknown(node: Object) -> bool:
    return any(each["status"] == "Unknown" for each in dig(node, "status", "conditions", default=[]))


def _signing_request(old: Object | None, new: Object, lane: Lane) -> Iterator[Observed]:
    if old is None and not has_condition(new, "Approved"):
        text = f"{dig(new, 'spec', 'username')} asks for a certificate from {dig(new, 'spec', 'signerName')}"
        yield events.CsrFiled(lane="cluster", text=text, **about(new))
    elif old and has_condition(new, "Approved") and not has_condition(old, "Approved"):
        yield events.CsrApproved(lane="cluster", text=f"{name_of(new)} is approved", **about(new))


CHANGES: dict[str, Callable[[Object | None, Object, Lane], Iterator[Observed]]] = {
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


def deletion(obj: Object, lane: Lane) -> Iterator[Observed]:
    kinds: dict[str, tuple[type[Observed], Lane]] = {
        **dict.fromkeys(ROLLOUT_KINDS, (events.RolloutDeleted, lane)),
        **dict.fromkeys(CONFIGURATION_KINDS, (events.ConfigurationDeleted, "configuration")),
        "Pod": (events.PodDeleted, lane),
        "Service": (events.ServiceDeleted, "webhook"),
        "Namespace": (events.NamespaceDeleted, lane),
        "Node": (events.NodeDeleted, "cluster"),
    }
    if obj["kind"] in kinds:
        model, its_lane = kinds[obj["kind"]]
        yield model(lane=its_lane, text=f"{describe(obj)} is gone", **about(obj))
    elif obj["kind"] == "EndpointSlice":
        yield from _endpoints(obj, {**obj, "endpoints": []}, lane)
