"""Converts an audit log entry into an event for an API request made by a pod that runs its real image."""

from http import HTTPStatus

from hookrace.core import events
from hookrace.core.kube import Object, ObjectRef, dig


def resource_of(entry: Object) -> str:
    """Return the resource of an audit entry, such as `pods` or `pods/eviction`."""
    target = entry.get("objectRef", {})
    return "/".join(filter(None, (target.get("resource"), target.get("subresource"))))


def request_of_a_pod(entry: Object, answered: float) -> events.PodApiRequest | None:
    """Return the event for a pod's list, watch or failed request. Return None for any other request."""
    target = entry.get("objectRef")
    code = dig(entry, "responseStatus", "code", default=0)
    pod = _requesting_pod(entry)
    if not target or not pod or (code < 400 and entry["verb"] not in ("list", "watch")):
        return None
    resource, name, namespace = resource_of(entry), target.get("name", ""), target.get("namespace", "")
    request = " ".join(filter(None, (entry["verb"], resource, name, namespace and f"in {namespace}")))
    return events.PodApiRequest(
        t=answered,
        text=f"{pod.name} asks to {request}" + (f", and gets {code}" if code >= 400 else ""),
        verb=entry["verb"],
        resource=resource,
        name=name,
        within=namespace,
        code=code,
        **events.about(pod),
    )


def lease_request_of_a_pod(entry: Object, answered: float) -> events.LeaseRequest | None:
    """Return the event for a pod's request that wrote a Lease, or showed that it exists. Otherwise return None."""
    pod, verb = _requesting_pod(entry), entry["verb"]
    code = dig(entry, "responseStatus", "code", default=0)
    if not pod or resource_of(entry) != "leases" or verb not in ("get", "create", "update", "patch"):
        return None
    if code >= HTTPStatus.BAD_REQUEST and code != HTTPStatus.CONFLICT:
        return None
    lease = f"{entry['objectRef'].get('namespace', '')}/{entry['objectRef'].get('name', '')}"
    is_acquired = verb != "get" and code != HTTPStatus.CONFLICT
    text = f"{pod.name} {'holds' if is_acquired else 'asks for'} the Lease {lease}"
    return events.LeaseRequest(t=answered, text=text, lease=lease, is_acquired=is_acquired, **events.about(pod))


def _requesting_pod(entry: Object) -> ObjectRef | None:
    pod_names = dig(entry, "user", "extra", "authentication.kubernetes.io/pod-name")
    if not pod_names:
        return None
    account_namespace = entry["user"]["username"].split(":")[2]  # the username is system:serviceaccount:NAMESPACE:NAME
    return ObjectRef("", "Pod", account_namespace, pod_names[0])
