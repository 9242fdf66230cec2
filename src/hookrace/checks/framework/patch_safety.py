"""Decides whether a rule's patch may be offered to the user."""

from dataclasses import dataclass

from hookrace.checks.framework.problems import Patch
from hookrace.core.kube import Object, ObjectRef, describe
from hookrace.manifests.manifest import Manifest
from hookrace.manifests.selectors import labels_matching
from hookrace.manifests.strategic_merge import combine_patches, patched_object


@dataclass(frozen=True)
class NoPatch:
    """Why a finding comes without a patch."""

    reason: str  # It completes the sentence "There is no patch: ...".
    safer_advice: str = ""  # Replaces the rule's advice, if following that advice would do harm.


def why_not_offered(patch: Patch, manifest: Manifest) -> NoPatch | None:
    """Return why the patch is not offered, or None if the patch is safe and applies to the user's own files."""
    documents = {document.ref: document for document in manifest.documents} if patch.objects else {}
    for obj in reversed(patch.objects):
        document = documents.get(ObjectRef.of(obj))
        if document and document.is_created_or_rewritten_by_server and document.origin.object_before_server_rewrote_it:
            return NoPatch(f"a program rewrites {describe(obj)} at run time, and may undo a change to your manifests")
        if document is None or document.is_created_or_rewritten_by_server:
            return NoPatch(f"{describe(obj)} is created by a program at run time, and is not in your manifests")
        if not document.is_in_the_files and document.ref.kind != "CustomResourceDefinition":
            return NoPatch(f"OLM generates {describe(obj)}, so make the change in the ClusterServiceVersion")
    if patch.no_patch_reason or not patch.objects:
        return NoPatch(patch.no_patch_reason or "there is nothing to change in your manifests")
    for obj in reversed(combine_patches(patch.objects)):
        if name := webhook_disabled_by(obj, documents[ObjectRef.of(obj)].obj):
            return NoPatch(
                f"the namespaceSelector of the webhook {name} would no longer match any namespace",
                f"The webhook {name} matches only the namespaces that would have to be excluded, so excluding them "
                "would disable the webhook. Use an objectSelector or a matchCondition to exclude only the requests "
                "that must get through.",
            )
    return None


def webhook_disabled_by(patch: Object, configuration: Object) -> str:
    """Return the name of a webhook whose namespaceSelector matches nothing once the patch is applied, or else ""."""
    patched_webhooks = patched_object(configuration, patch).get("webhooks", [])
    for before, after in zip(configuration.get("webhooks", []), patched_webhooks, strict=False):
        if _matches_some_namespace(before) and not _matches_some_namespace(after):
            return str(before["name"])
    return ""


def _matches_some_namespace(webhook: Object) -> bool:
    return labels_matching(webhook.get("namespaceSelector")) is not None
