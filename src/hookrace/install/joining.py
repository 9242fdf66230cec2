"""Joins the manifests of several releases into one."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.core.errors import InputError
from hookrace.core.kube import ObjectRef, describe, labels_of
from hookrace.installers.reading.rendered_release import RenderedRelease
from hookrace.manifests.manifest import Document, Manifest, Webhook


def join_releases(releases: Sequence[RenderedRelease]) -> Manifest:
    """Return one manifest for all releases.

    Each document records its release, and is ordered after the documents of the releases that it waits for.
    """
    if len(releases) == 1 and not releases[0].spec.name:
        return releases[0].manifest
    documents = _staged_documents(releases)
    webhooks: dict[str, Webhook] = {}
    for release in releases:
        for webhook in release.manifest.webhooks:
            configuration = documents[webhook.configuration.ref]
            if configuration.obj == webhook.configuration.obj:
                webhooks[webhook.key] = replace(webhook, configuration=configuration)
    return Manifest(
        documents=list(documents.values()),
        webhooks=list(webhooks.values()),
        namespace=releases[0].manifest.namespace if releases else "default",
        notes=[note for release in releases for note in release.manifest.notes],
        charts=[chart for release in releases for chart in release.manifest.charts],
        samples=[sample for release in releases for sample in release.manifest.samples],
        release_namespaces={release.spec.name: release.manifest.namespace for release in releases},
    )


def _staged_documents(releases: Sequence[RenderedRelease]) -> dict[ObjectRef, Document]:
    """Return all documents, with their stages (steps of the install order) renumbered across the releases."""
    documents: dict[ObjectRef, Document] = {}
    first_stage = next_free_stage = 0
    for release in releases:
        if release.spec.waits_for_earlier_releases:
            first_stage = next_free_stage
        for document in release.manifest.documents:
            origin = replace(document.origin, release=release.spec.name)
            staged = replace(document, stage=first_stage + document.stage, origin=origin)
            duplicate = documents.get(staged.ref)
            documents[staged.ref] = _merge_duplicate(duplicate, staged) if duplicate else staged
            # Leave one stage free for the webhook configurations that servers register at run time.
            next_free_stage = max(next_free_stage, staged.stage + 2)
    return documents


def _merge_duplicate(first: Document, later: Document) -> Document:
    """Keep one document for an object that two releases have. Each release's tool still applies its own copy."""
    origin = replace(first.origin, later_copies=(*first.origin.later_copies, later))
    if first.obj["kind"] == "Namespace":
        metadata = first.obj["metadata"] | {"labels": labels_of(first.obj) | labels_of(later.obj)}
        origin = replace(origin, object_before_server_rewrote_it=origin.object_before_server_rewrote_it or first.obj)
        return replace(first, obj=first.obj | {"metadata": metadata}, origin=origin)
    if first.obj != later.obj and not all(map(_is_never_overwritten, (first, later))):
        raise InputError(
            f"{later.file}:{later.line}: the releases {first.origin.release} and {later.origin.release} both define "
            f"{describe(later.obj)}, with different contents. Remove the object from one of the releases."
        )
    return replace(first, origin=origin)


def _is_never_overwritten(document: Document) -> bool:
    """Return True if Helm refuses or skips a second release's copy, so that the cluster can show the collision.

    Helm recreates a hook, and a GitOps controller takes an object over.
    """
    tool = document.origin.deploy_tool
    return tool.installs_chart and not tool.is_simulated_controller and not document.hooks
