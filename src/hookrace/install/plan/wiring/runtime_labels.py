"""Recognises a Service that selects a label which the program puts on its own pod at run time, as a leader does."""

from hookrace.core.kube import labels_of, reference
from hookrace.install.plan.similar_names import differ_by_a_typo
from hookrace.install.plan.workloads import workloads_in
from hookrace.manifests.manifest import Document, Manifest
from hookrace.manifests.pod_templates import template_of
from hookrace.manifests.rbac import AccountPermissions
from hookrace.manifests.routing import selects, serving_workloads

# Kubernetes' controllers set these labels, so a program does not choose their values.
_CONTROLLER_LABELS = (
    "pod-template-hash",
    "pod-template-generation",
    "controller-revision-hash",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
)


def selected_at_run_time(manifest: Manifest, service: Document) -> list[Document]:
    """For a Service that selects no pod, return the workloads that can add the missing labels to their own pods."""
    if any(selects(service.obj, workload.obj) for workload in workloads_in(manifest)):
        return []
    candidates = serving_workloads(manifest, service.ref.namespace)
    return [workload for workload in candidates if runtime_labels(manifest, service, workload)]


def runtime_labels(manifest: Manifest, service: Document, workload: Document) -> dict[str, str]:
    """Return the labels of the Service's selector that the workload's program is assumed to add to its own pods.

    The result is empty if the pod template lacks no label, or if the difference looks like a mistake.
    """
    selector, written = service.obj["spec"].get("selector") or {}, labels_of(template_of(workload.obj))
    shared_keys = selector.keys() & written.keys()
    if not shared_keys or any(selector[key] != written[key] for key in shared_keys):
        return {}
    missing = {key: value for key, value in selector.items() if key not in written}
    if not missing or any(key in _CONTROLLER_LABELS for key in missing):
        return {}
    if any(differ_by_a_typo(key, written_key) for key in missing for written_key in written):
        return {}
    any_pod = reference("v1", "Pod", namespace=workload.ref.namespace)
    return missing if AccountPermissions.of(manifest, workload.obj).allows(any_pod, "patch", "update") else {}
