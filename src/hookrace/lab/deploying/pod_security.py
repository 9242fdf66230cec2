"""Checks the user's pod templates against Pod Security admission.

The stand-in pods that replace the user's pods satisfy every Pod Security level, so their admission proves nothing.
"""

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core.error_classifier import WriteError
from hookrace.core.kube import Object, dig, labels_of, name_of, namespace_of, reference
from hookrace.install.model import Install
from hookrace.installers.apply_status import rejection_of
from hookrace.manifests.pod_templates import is_workload, template_of
from hookrace.recording.recorder import Recorder

_ENFORCE_LABEL = "pod-security.kubernetes.io/enforce"


def record_pod_security_violations(api: Api, recorder: Recorder, install: Install) -> None:
    """Dry-run a pod from each workload whose namespace enforces a Pod Security level, and record each violation."""
    for document in install.documents:
        if not is_workload(document.obj) or not document.is_in_first_install:
            continue
        namespace = recorder.latest_state(reference("v1", "Namespace", namespace_of(document.obj)))
        if _ENFORCE_LABEL not in labels_of(namespace or {}):
            continue
        try:
            api.create(_pod_from_template(document.obj), dry_run=True)
        except RequestRefused as refusal:
            if WriteError.POD_SECURITY in refusal.classified.write_errors:
                recorder.add(rejection_of(document, refusal.message, by="Pod Security admission"))


def _pod_from_template(workload: Object) -> Object:
    template = template_of(workload)
    identity = {"name": f"{name_of(workload)[:50]}-0", "namespace": namespace_of(workload)}
    metadata = dig(template, "metadata", default={}) | identity
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}
