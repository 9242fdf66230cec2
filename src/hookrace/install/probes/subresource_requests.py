"""The bodies of requests to subresources. A webhook sees such a body in place of the object."""

from hookrace.core.kube import Object

# The harmless change that an UPDATE probe makes.
TOUCH: Object = {"metadata": {"annotations": {"hookrace.dev/probe": "touched"}}}
# A review is never stored, and must have no metadata.
REVIEWS = ("TokenReview", "SubjectAccessReview")
# A request to any other subresource is an UPDATE.
OPERATIONS = {
    **dict.fromkeys(("eviction", "binding", "token"), "CREATE"),
    **dict.fromkeys(("exec", "attach", "portforward"), "CONNECT"),
}
_BODIES: dict[str, Object] = {
    "eviction": {"apiVersion": "policy/v1", "kind": "Eviction"},
    "binding": {"apiVersion": "v1", "kind": "Binding", "target": {"kind": "Node", "name": "hookrace-probe"}},
    "token": {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"audiences": []}},
    "scale": {"apiVersion": "autoscaling/v1", "kind": "Scale", "spec": {}},
    "exec": {"apiVersion": "v1", "kind": "PodExecOptions"},
    "attach": {"apiVersion": "v1", "kind": "PodAttachOptions"},
    "portforward": {"apiVersion": "v1", "kind": "PodPortForwardOptions"},
}


def body_of(obj: Object, subresource: str) -> Object:
    """Return what a request to the object's subresource carries. For most subresources, that is the object."""
    if subresource not in _BODIES:
        return obj
    metadata = {key: obj["metadata"][key] for key in ("name", "namespace") if key in obj["metadata"]}
    return _BODIES[subresource] | {"metadata": metadata}
