"""The bodies of requests to subresources. The webhook receives this body instead of the parent object."""

from hookrace.core.kube import Object

# The harmless change that an UPDATE probe makes.
UPDATE_PATCH: Object = {"metadata": {"annotations": {"hookrace.dev/probe": "touched"}}}
# These kinds are never stored, and their metadata must be empty.
REVIEW_KINDS = ("TokenReview", "SubjectAccessReview")
# The admission operation for each subresource. For any subresource that is not listed, it is UPDATE.
OPERATION_BY_SUBRESOURCE = {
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
    """Return the body of a request to the object's subresource. For most subresources, it is the object itself."""
    if subresource not in _BODIES:
        return obj
    metadata = {key: obj["metadata"][key] for key in ("name", "namespace") if key in obj["metadata"]}
    return _BODIES[subresource] | {"metadata": metadata}
