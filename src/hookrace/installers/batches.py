"""Divides the documents of an install into batches, each of which one deploy tool applies at one time."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace.installers.kubectl.annotation_limit import is_too_large_for_client_side_apply
from hookrace.installers.kubectl.tool import KUBECTL, KUBECTL_SERVER_SIDE
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.deploy_tool import SELF_REGISTRATION_TOOL, DeployTool
from hookrace.manifests.manifest import Document


@dataclass(frozen=True)
class Batch:
    """The documents that one tool installs at one time.

    A release has several batches if it has --then parts, or if it combines charts with plain manifests.
    """

    deploy_tool: DeployTool
    documents: Sequence[Document]
    release: ReleaseSpec = field(default_factory=ReleaseSpec)
    stage: int = 0  # The batch is installed once the webhooks of all lower stages answer.
    chart_index: int = 0  # the index of the batch's chart among the release's charts

    @property
    def is_one_kubectl_apply(self) -> bool:
        """True if the user runs `kubectl apply` on the batch, which keeps the order of the files and retries nothing.

        False if the objects share their files or folders with declarations of GitOps releases. The
        user probably deploys such objects with a GitOps tool, which would reorder and retry them. hookrace applies them
        with kubectl only because it does not know the real tool.
        """
        return self.deploy_tool in (KUBECTL, KUBECTL_SERVER_SIDE) and not self.release.build.declares_releases

    @property
    def chart(self) -> Path | None:
        """The chart that renders the documents.

        None if the documents were piped in from Helm, or if hookrace changed any of them.
        """
        is_as_rendered = all(document.origin.chart for document in self.documents)
        return self.documents[0].origin.chart if is_as_rendered else None


def batches_in(documents: Sequence[Document], releases: Sequence[ReleaseSpec]) -> list[Batch]:
    """Return the batches of all the releases, in the order in which they are installed."""
    documents_by_release: dict[str, list[Document]] = {release.name: [] for release in releases}
    for document in documents:
        # An object that several releases share is installed by each of them.
        for copy in (document, *document.origin.later_copies):
            documents_by_release.setdefault(copy.origin.release, []).append(copy)
    batches: list[Batch] = []
    for release in releases:
        batches += _batches_of(release, documents_by_release[release.name])
    return sorted(batches, key=lambda batch: batch.stage)


def too_large_to_apply(documents: Iterable[Document]) -> Document | None:
    """Return the first document that would be applied client-side, but exceeds the annotation size limit."""
    for document in documents:
        if _tool_of(document) == KUBECTL and is_too_large_for_client_side_apply(document.obj):
            return document
    return None


def _batches_of(release: ReleaseSpec, documents: Sequence[Document]) -> Iterator[Batch]:
    """Yield the batches that the user deploys, then a batch of the configurations that servers create at run time."""
    deployed = [_as_in_the_input(document) for document in documents if _tool_of(document) != SELF_REGISTRATION_TOOL]
    deployed.sort(key=lambda document: document.stage)
    groups = itertools.groupby(
        deployed, lambda document: (_tool_of(document), document.stage, document.origin.chart_index)
    )
    for (tool, stage, chart_index), group in groups:
        members = list(group)
        yield Batch(KUBECTL_SERVER_SIDE if too_large_to_apply(members) else tool, members, release, stage, chart_index)
    registered = [
        replace(document, uncleaned_object=None) for document in documents if document.is_created_or_rewritten_by_server
    ]
    if registered:
        last_stage = max(document.stage for document in deployed or documents)
        yield Batch(SELF_REGISTRATION_TOOL, registered, release, last_stage + 1)


def _tool_of(document: Document) -> DeployTool:
    """Return the document's deploy tool, which defaults to kubectl."""
    tool = document.origin.deploy_tool
    return tool if tool.name else KUBECTL


def _as_in_the_input(document: Document) -> Document:
    """Return the input's version of a webhook configuration that a server rewrites, or else the document itself."""
    return (
        replace(document, obj=document.origin.object_before_server_rewrote_it)
        if document.origin.object_before_server_rewrote_it
        else document
    )
