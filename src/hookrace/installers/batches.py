"""The documents of a subject, as its tools get them."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hookrace.installers.release_spec import ReleaseSpec as Input
from hookrace.installers.tools import TOOLS
from hookrace.manifests.deploy_tool import DeployTool
from hookrace.manifests.manifest import Document, ToolName

# `kubectl apply` keeps a copy of each object in an annotation, and annotations hold 256 KiB.
_LARGEST_APPLY = 256 * 1024


@dataclass(frozen=True)
class Batch:
    """What one tool puts in at one time. A release has several if it has `--then` parts, or charts beside files."""

    tool: ToolName
    documents: Sequence[Document]
    release: Input = field(default_factory=Input)
    stage: int = 0
    number: int = 0  # which of its release's charts

    @property
    def deploy_tool(self) -> DeployTool:
        return next(known for tool in TOOLS for known in tool.installers if known.name == self.tool)

    @property
    def is_one_kubectl_apply(self) -> bool:
        """True if the user runs `kubectl apply` on it, which keeps the order of the files and retries nothing.

        Objects that lie beside Applications or HelmReleases are applied with kubectl only for want of a known tool.
        """
        return self.tool in (ToolName.KUBECTL, ToolName.SERVER_SIDE) and not self.release.build.declares_releases

    @property
    def chart(self) -> Path | None:
        """None for Helm's piped output, and for a copy that the matrix or a proof has changed."""
        return self.documents[0].origin.chart if all(each.origin.chart for each in self.documents) else None


def batches_in(documents: Sequence[Document], releases: Sequence[Input]) -> list[Batch]:
    """In the order in which they go in."""
    written = [one for each in documents for one in (each, *each.origin.again)]
    batches = [
        batch
        for release in releases
        for batch in _batches_of(release, [each for each in written if each.origin.release == release.name])
    ]
    return sorted(batches, key=lambda each: each.stage)


def _batches_of(release: Input, documents: Sequence[Document]) -> Iterator[Batch]:
    """What a server registers comes after all that the user deploys."""
    deployed = [
        replace(each, obj=each.origin.shipped) if each.origin.shipped else each
        for each in documents
        if each.origin.tool is not ToolName.SERVER
    ]
    deployed.sort(key=lambda each: each.stage)
    groups = itertools.groupby(deployed, lambda each: (each.origin.tool, each.stage, each.origin.number))
    for (tool, stage, number), group in groups:
        batch = Batch(tool, list(group), release, stage, number)
        yield replace(batch, tool=ToolName.SERVER_SIDE) if too_large_to_apply(batch.documents) else batch
    if registered := [replace(each, raw=None) for each in documents if each.is_registered]:
        yield Batch(ToolName.SERVER, registered, release, max(each.stage for each in deployed or documents) + 1)


def too_large_to_apply(documents: Sequence[Document]) -> Document | None:
    by_kubectl = (each for each in documents if each.origin.tool is ToolName.KUBECTL)
    return next(filter(is_too_large, by_kubectl), None)


def is_too_large(document: Document) -> bool:
    """For a client-side apply. Go writes each of three characters as an escape."""
    text = json.dumps(document.obj, separators=(",", ":"), ensure_ascii=False, default=str)
    return len(text.encode(errors="replace")) + 5 * sum(map(text.count, "<>&")) + 1024 >= _LARGEST_APPLY
