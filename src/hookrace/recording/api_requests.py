"""Converts an audit log entry into an event for an API request made by a pod that runs its real image."""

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
    pod_names = dig(entry, "user", "extra", "authentication.kubernetes.io/pod-name")
    if not target or not pod_names or (code < 400 and entry["verb"] not in ("list", "watch")):
        return None
    account_namespace = entry["user"]["username"].split(":")[2]  # the username is system:serviceaccount:NAMESPACE:NAME
    pod = ObjectRef("", "Pod", account_namespace, pod_names[0])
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
