"""Sends a pod with fields that a server does not know if it was built with old Kubernetes libraries."""

from copy import deepcopy

from hookrace import Lab
from hookrace.checks.mutation.sample_pods import admit
from hookrace.core.events import TimelineEvent
from hookrace.core.kube import Object, dig, namespace_of

_SIDECAR = "hookrace-sidecar"
_GATE = {"name": "hookrace.dev/never"}


class PodFieldsDropped(TimelineEvent, kind="pod-fields-dropped"):
    """A pod was admitted without fields that it was sent with."""

    webhooks: list[str]  # the names of the webhooks that changed the pod
    fields: list[str]  # such as spec.initContainers[].restartPolicy


def send_with_recent_fields(lab: Lab, pod: Object, name: str) -> None:
    """Record an event if admission removes a field that this version of Kubernetes has."""
    spec = _with_recent_fields(pod["spec"])
    reply, mutated_by = admit(lab, pod | {"spec": spec}, name)
    if not reply.obj:
        _record_not_tried(lab, pod, "the pod was rejected", reply.message)
        return
    if not mutated_by:
        return
    # The control: an older API server drops the same fields from a PodTemplate, which is no fault of a webhook.
    template = {"apiVersion": "v1", "kind": "PodTemplate", "metadata": {"name": _SIDECAR}, "template": {"spec": spec}}
    control = lab.dry_run(template)
    if not control.obj:
        _record_not_tried(lab, pod, "the PodTemplate to compare it with was rejected", control.message)
    elif dropped := sorted(_fields_in(control.obj["template"]["spec"]) - _fields_in(reply.obj["spec"])):
        text = f"a pod is admitted without its {', '.join(dropped)}"
        lab.record("pod-fields-dropped", text, bad=True, webhooks=mutated_by, fields=dropped)


def _record_not_tried(lab: Lab, pod: Object, why: str, message: str) -> None:
    text = f"hookrace did not test a pod with recent fields, because {why}: {message}"
    lab.record("not-tried", text, what=f"a pod with recent fields in {namespace_of(pod)}", why=why)


def _with_recent_fields(original: Object) -> Object:
    """Add only fields without which the pod is still valid, so that their loss is silent."""
    spec = deepcopy(original)
    first = spec["containers"][0]
    sidecar = {
        "name": _SIDECAR,
        "image": first.get("image"),
        "restartPolicy": "Always",
        "securityContext": (first.get("securityContext") or {}) | {"appArmorProfile": {"type": "RuntimeDefault"}},
    }
    spec["initContainers"] = [*(spec.get("initContainers") or []), sidecar]
    spec["schedulingGates"] = [*(spec.get("schedulingGates") or []), _GATE]
    spec.pop("nodeName", None)  # A pod with a scheduling gate may not have a node.
    return spec


def _fields_in(spec: Object) -> set[str]:
    """Return which of the added fields the spec has."""
    containers = [*spec.get("initContainers", []), *spec.get("containers", [])]
    sidecar = next((container for container in containers if container["name"] == _SIDECAR), None)
    is_present = {
        "spec.initContainers[].restartPolicy": dig(sidecar, "restartPolicy"),
        "spec.initContainers[].securityContext.appArmorProfile": dig(sidecar, "securityContext", "appArmorProfile"),
        "spec.schedulingGates": _GATE in spec.get("schedulingGates", []),
    }
    return {field for field, value in is_present.items() if value}
