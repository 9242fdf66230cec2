"""Deletes a lab's objects from a cluster that will be used again."""

from contextlib import suppress
from functools import partial

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core.kube import CONFIGURATION_KINDS, Object, dig, name_of
from hookrace.core.polling import poll
from hookrace.driver.writer import Writer
from hookrace.recording.object_events import ROLLOUT_KINDS
from hookrace.recording.recorder import Recorder

# Objects of these kinds can block the deletion of other objects, so they are deleted first.
_BLOCKING_KINDS = (*CONFIGURATION_KINDS, "ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicyBinding")
_FINALIZER_SECONDS = 5


def delete_lab_objects(api: Api, recorder: Recorder, writer: Writer) -> None:
    """Delete the lab's cluster-scoped objects, workloads and Services. Namespaces are slow to delete, so they stay."""
    cluster_scoped = sorted(writer.cluster_scoped_objects.values(), key=lambda obj: obj["kind"] not in _BLOCKING_KINDS)
    bare_pods = [pod for pod in recorder.objects_of_kind("Pod") if not dig(pod, "metadata", "ownerReferences")]
    for obj in [*cluster_scoped, *recorder.objects_of_kind(*ROLLOUT_KINDS, "Service"), *bare_pods]:
        if obj["kind"] != "Namespace":
            with suppress(RequestRefused):
                api.delete(obj)
    # No controller would remove these finalizers, so they would block the deletion of their namespace forever.
    for obj in writer.objects_with_finalizers:
        what = f"the finalizers of {name_of(obj)} to be removed"
        poll(partial(_remove_finalizers, api, obj), what, _FINALIZER_SECONDS)


def _remove_finalizers(api: Api, obj: Object) -> bool:
    try:
        api.patch(obj, {"metadata": {"finalizers": None}})
    except RequestRefused as refusal:  # a webhook may still be called just after its deletion, so retry unless 404
        return refusal.code == 404
    return True
