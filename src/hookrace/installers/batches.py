"""Divides the documents of an install among the runs of its tools."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace.installers.kubectl.annotation_limit import is_too_large_for_client_side_apply
from hookrace.installers.kubectl.tool import KUBECTL, KUBECTL_SERVER_SIDE
from hookrace.installers.release_spec import ReleaseSpec
from hookrace.manifests.deploy_tool import REGISTERED_BY_SERVER, DeployTool
from hookrace.manifests.manifest import Document


@dataclass(frozen=True)
class Batch:
    """What one tool installs at one time. A release has several if it has --then parts, or charts beside files."""

    deploy_tool: DeployTool
    documents: Sequence[Document]
    release: ReleaseSpec = field(default_factory=ReleaseSpec)
    stage: int = 0  # It is installed once the webhooks of the earlier stages answer.
    chart_index: int = 0  # which of the release's charts it is

    @property
    def is_one_kubectl_apply(self) -> bool:
        """True if the user runs `kubectl apply` on the batch, which keeps the order of the files and retries nothing.

        Objects that lie beside GitOps declarations are applied with kubectl only because their real tool is unknown.
        """
        return self.deploy_tool in (KUBECTL, KUBECTL_SERVER_SIDE) and not self.release.build.declares_releases

    @property
    def chart(self) -> Path | None:
        """The chart that renders the documents. None for Helm's piped output, and if hookrace changed a document."""
        is_as_rendered = all(document.origin.chart for document in self.documents)
        return self.documents[0].origin.chart if is_as_rendered else None


def batches_in(documents: Sequence[Document], releases: Sequence[ReleaseSpec]) -> list[Batch]:
    """Return the batches of all the releases, in the order in which they are installed."""
    documents_by_release: dict[str, list[Document]] = {release.name: [] for release in releases}
    for document in documents:
        # An object that several releases share is installed by each of them.
        for copy in (document, *document.origin.again):
            documents_by_release.setdefault(copy.origin.release, []).append(copy)
    batches: list[Batch] = []
    for release in releases:
        batches += _batches_of(release, documents_by_release[release.name])
    return sorted(batches, key=lambda batch: batch.stage)


def too_large_to_apply(documents: Iterable[Document]) -> Document | None:
    """Return the first document that is meant for a client-side `kubectl apply`, and is too large for one."""
    for document in documents:
        if _tool_of(document) == KUBECTL and is_too_large_for_client_side_apply(document.obj):
            return document
    return None


def _batches_of(release: ReleaseSpec, documents: Sequence[Document]) -> Iterator[Batch]:
    """Yield what the user deploys, and then what the release's servers register."""
    deployed = [_as_shipped(document) for document in documents if _tool_of(document) != REGISTERED_BY_SERVER]
    deployed.sort(key=lambda document: document.stage)
    groups = itertools.groupby(deployed, lambda document: (_tool_of(document), document.stage, document.origin.number))
    for (tool, stage, chart_index), group in groups:
        members = list(group)
        yield Batch(KUBECTL_SERVER_SIDE if too_large_to_apply(members) else tool, members, release, stage, chart_index)
    registered = [replace(document, raw=None) for document in documents if document.is_registered]
    if registered:
        last_stage = max(document.stage for document in deployed or documents)
        yield Batch(REGISTERED_BY_SERVER, registered, release, last_stage + 1)


def _tool_of(document: Document) -> DeployTool:
    """Return the document's tool. kubectl applies a document that names none."""
    tool = document.origin.deploy_tool
    return tool if tool.name else KUBECTL


def _as_shipped(document: Document) -> Document:
    """Return a configuration that its server rewrites as the input has it. Any other document stays the same."""
    return replace(document, obj=document.origin.shipped) if document.origin.shipped else document
