"""Supplies placeholders for objects that an install uses but does not create, so that the install can be tested.

Placeholders do not hide faults: an object that a default cluster would lack is also reported as missing.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hookrace.core.kube import Object, ObjectRef, dig, name_of, namespace_of
from hookrace.install.plan.assumptions import substitution
from hookrace.install.plan.install_programs import InstallPrograms
from hookrace.install.plan.missing.required_objects import (
    is_created_by_kubernetes,
    required_object,
    requirements_of,
    secret_filled_by,
)
from hookrace.install.plan.missing.runtime_writers import RuntimeWriters
from hookrace.install.plan.workloads import REQUIRED_NODE_AFFINITY
from hookrace.manifests.kinds import BUILT_IN_GROUPS, INITIAL_NAMESPACES
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.pod_templates import pod_spec_of
from hookrace.manifests.reading.required_kinds import defined_kinds, permissive_crd, undefined_kinds

_REQUIRED_FIELDS: dict[str, Object] = {"PriorityClass": {"value": 0}, "RuntimeClass": {"handler": "runc"}}
_LABELS_OF_THE_KUBELET = ("kubernetes.io/", "beta.kubernetes.io/")


@dataclass(frozen=True)
class Placeholders:
    """The objects to create before the install, in order, and the sentences that tell the user about them."""

    objects: Sequence[Object]
    substitutions: Sequence[str]


@dataclass(frozen=True)
class NodeLabels:
    """The labels to give the node, and the sentences that tell the user about them."""

    labels: Mapping[str, str]
    substitutions: Sequence[str]


def placeholders_for(manifest: Manifest, workloads: Sequence[Object]) -> Placeholders:
    """Return placeholders for the objects that `workloads` need, assuming that no program creates them at run time."""
    return plan_placeholders(RuntimeWriters(InstallPrograms(manifest)), workloads)


def plan_placeholders(
    writers: RuntimeWriters,
    workloads: Sequence[Object],
    added_servers: Sequence[Object] = (),
    serving_secrets: Collection[ObjectRef] = (),
) -> Placeholders:
    """Return the placeholders that `workloads` need, followed by `added_servers` (hookrace's stand-in servers).

    `serving_secrets` are filled at run time, so they get no placeholder.
    """
    manifest = writers.programs.manifest
    custom_objects = [document.obj for document in manifest.documents if document.ref.group not in BUILT_IN_GROUPS]
    crds = [permissive_crd(kind) for kind in undefined_kinds(custom_objects, defined_kinds(manifest)).values()]
    required = _placeholders_for_requirements(writers, workloads, serving_secrets)
    namespaces = _namespaces_to_create_first(manifest, [*required, *added_servers])

    why_crd = "supplied with a permissive schema, because the input has objects of this kind but not their CRD"
    why_required = "supplied as a placeholder, because the input uses it but does not create it"
    substitutions = [substitution(crd, why_crd) for crd in crds]
    substitutions += [substitution(obj, why_required) for obj in required]
    for namespace in namespaces:
        is_in_the_input = manifest.find("Namespace", name_of(namespace))
        why = (
            "because hookrace supplies objects in this namespace"
            if is_in_the_input
            else "because the input does not create it"
        )
        substitutions.append(substitution(namespace, f"created first, {why}"))
    return Placeholders((*namespaces, *crds, *required, *added_servers), tuple(substitutions))


def plan_node_labels(manifest: Manifest) -> NodeLabels:
    """Return the node labels that the DaemonSets select. Without a matching node, a DaemonSet creates no pod."""
    labels: dict[str, str] = {}
    substitutions = []
    for daemon_set in manifest.of_kind("DaemonSet"):
        selected = _selected_node_labels(pod_spec_of(daemon_set.obj))
        if selected:
            change = f"hookrace gives the node the labels that this DaemonSet selects: {', '.join(selected)}"
            substitutions.append(substitution(daemon_set.obj, change))
        labels = selected | labels
    return NodeLabels(labels, substitutions)


def _selected_node_labels(pod: Object) -> dict[str, str]:
    labels = dict(pod.get("nodeSelector", {}))
    first_term = next(iter(dig(pod, *REQUIRED_NODE_AFFINITY, default=[])), None)
    for expression in dig(first_term, "matchExpressions", default=[]):
        if expression.get("operator") in ("In", "Exists"):
            labels[expression["key"]] = next(iter(expression.get("values", [])), "")
    return {key: value for key, value in labels.items() if not key.startswith(_LABELS_OF_THE_KUBELET)}


def _namespaces_to_create_first(manifest: Manifest, supplied: Sequence[Object]) -> list[Object]:
    """Return the Namespaces to create before the install.

    A Namespace that the install defines is included only if hookrace supplies an object in it.
    """
    needed_early = [namespace_of(obj) for obj in supplied]
    used = [document.ref.namespace for document in manifest.documents]
    namespaces_in_input = {namespace.ref.name for namespace in manifest.of_kind("Namespace")}
    return [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        for name in dict.fromkeys([*needed_early, *used])
        if name and name not in INITIAL_NAMESPACES and (name in needed_early or name not in namespaces_in_input)
    ]


def _placeholders_for_requirements(
    writers: RuntimeWriters, workloads: Sequence[Object], serving_secrets: Collection[ObjectRef]
) -> list[Object]:
    programs = writers.programs
    filled_later = {
        *serving_secrets,
        *(secret_filled_by(certificate) for certificate in programs.issuers.certificates),
        *(ObjectRef.of(certgen.secret) for certgen in programs.certgens.values()),
    }
    placeholders: dict[ObjectRef, Object] = {}
    for dependent in [*workloads, *programs.issuers.certificates]:
        for requirement in requirements_of(dependent):
            obj = required_object(dependent, requirement)
            ref = ObjectRef.of(obj)
            is_in_the_input = programs.manifest.find(ref.kind, ref.name, ref.namespace, ref.group)
            if is_in_the_input or ref in filled_later or is_created_by_kubernetes(ref):
                continue
            # A PersistentVolumeClaim needs no placeholder, because hookrace replaces its volume with an emptyDir.
            if ref.kind == "PersistentVolumeClaim" or writers.only_real_programs_create(obj):
                continue
            placeholder = placeholders.setdefault(ref, obj | _REQUIRED_FIELDS.get(ref.kind, {}))
            if requirement.keys:
                placeholder.setdefault("data", {}).update(dict.fromkeys(requirement.keys, ""))
    return list(placeholders.values())
