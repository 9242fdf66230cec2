"""The responses of the built-in sample webhook, for each value of its --mode flag."""

import base64
import json
import os
from collections.abc import Callable
from typing import Any

from webhook_server import api
from webhook_server.protocol import DENY_LABEL, IDENTITY_VARIABLE, NEEDS_NODES_ANNOTATION

Object = dict[str, Any]
Patch = list[Object]

_VOLUME = "hookrace-identity-token"
_TOKEN_FOLDER = "/var/run/secrets/hookrace"


class Denied(Exception):
    """Raised to deny the request. The message becomes the reason in the response."""


def answer(mode: str, path: str, review: Object) -> Object:
    """Return the response to an AdmissionReview or a ConversionReview that was sent to `path`."""
    request = review["request"]
    response: Object = {"uid": request["uid"]}
    if review["kind"] == "ConversionReview":
        converted = [{**obj, "apiVersion": request["desiredAPIVersion"]} for obj in request["objects"]]
        response |= {"result": {"status": "Success"}, "convertedObjects": converted}
    else:
        decide = _validate if mode == "identity" and path.startswith("/validate") else MODES[mode]
        response |= _admission(decide, request.get("object") or request.get("oldObject") or {})
    return {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}


def _admission(decide: Callable[[Object], Patch], obj: Object) -> Object:
    try:
        patch = decide(obj)
    except Denied as denial:
        return {"allowed": False, "status": {"code": 403, "message": str(denial)}}
    if not patch:
        return {"allowed": True}
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}


def _validate(obj: Object) -> Patch:
    if DENY_LABEL in obj.get("metadata", {}).get("labels", {}):
        raise Denied(f"the label {DENY_LABEL} is not allowed")
    return []


def _inject_identity(pod: Object) -> Patch:
    """Return a patch that gives each container a token mount and a variable, as a workload identity webhook does."""
    spec = pod.get("spec", {})
    if pod.get("kind") != "Pod" or any(volume["name"] == _VOLUME for volume in spec.get("volumes", [])):
        return []
    token = {"serviceAccountToken": {"audience": "hookrace", "expirationSeconds": 3600, "path": "token"}}
    patch = [_append(spec, "/spec", "volumes", {"name": _VOLUME, "projected": {"sources": [token]}})]
    variable = {"name": IDENTITY_VARIABLE, "value": spec.get("serviceAccountName", "default")}
    mount = {"name": _VOLUME, "mountPath": _TOKEN_FOLDER, "readOnly": True}
    for group in ("initContainers", "containers"):
        for index, container in enumerate(spec.get(group, [])):
            patch.append(_append(container, f"/spec/{group}/{index}", "env", variable))
            patch.append(_append(container, f"/spec/{group}/{index}", "volumeMounts", mount))
    return patch


def _append(parent: Object, path: str, key: str, value: Object) -> Object:
    return {"op": "add", "path": f"{path}/{key}", "value": [*parent.get(key, []), value]}


def _waits_for_workers(pod: Object) -> bool:
    """Return True if the pod is annotated as needing worker nodes, and the cluster has none."""
    if NEEDS_NODES_ANNOTATION not in pod["metadata"].get("annotations", {}):
        return False
    return not api.call("GET", "/api/v1/nodes?labelSelector=%21node-role.kubernetes.io/control-plane")[1]["items"]


def _reject_without_nodes(pod: Object) -> Patch:
    if _waits_for_workers(pod):
        raise Denied("the cluster does not have any nodes")
    return _inject_identity(pod)


def _managed_by_environment() -> bool:
    return os.environ.get("MANAGED_SERVICE") == "ARO-HCP"


def _check_topology(cluster: Object, managed: bool) -> Patch:
    needed = "Swift" if managed else "PrivateLink"
    if cluster["spec"]["private"]["type"] != needed:
        raise Denied(f"a {'managed' if managed else 'self-managed'} cluster must use {needed}")
    return []


def _topology_by_object(cluster: Object) -> Patch:
    authentication = cluster["spec"].get("authentication")  # absent from older objects
    managed = authentication == "ManagedIdentities" if authentication else _managed_by_environment()
    return _check_topology(cluster, managed)


MODES: dict[str, Callable[[Object], Patch]] = {
    "identity": _inject_identity,
    "allow": lambda obj: [],
    "reject-without-nodes": _reject_without_nodes,
    "skip-without-nodes": lambda pod: [] if _waits_for_workers(pod) else _inject_identity(pod),
    "topology-by-environment": lambda cluster: _check_topology(cluster, _managed_by_environment()),
    "topology-by-object": _topology_by_object,
}
