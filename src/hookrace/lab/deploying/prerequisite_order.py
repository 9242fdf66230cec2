"""Decides which batch starts next.

A release of a GitOps tree waits only for its own prerequisites. Any other release waits for every earlier stage.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from hookrace.core.kube import CONFIGURATION_KINDS
from hookrace.installers.base import Installer
from hookrace.manifests.manifest import Document


class _Wait(NamedTuple):
    """One earlier batch that a batch waits for."""

    installer: Installer
    documents: Sequence[Document]  # those of its documents that must be healthy
    must_finish: bool  # False if it is enough that the earlier batch has started


class PrerequisiteOrder:
    """The batches of an install, with the earlier batches that each waits for."""

    def __init__(self, installers: Sequence[Installer], *, wait_for_other_releases: bool = True) -> None:
        find_waits = _waits_of if wait_for_other_releases else _waits_within_release
        self._waits = {installer: list(find_waits(installer, installers)) for installer in installers}

    def next_to_start(self, unstarted: Sequence[Installer], running: Collection[Installer]) -> Installer | None:
        """Return a batch whose earlier batches are applied, or None if every batch still has to wait.

        Waiting until a batch's documents are healthy blocks all the other batches. So the batch that waits for the
        fewest webhooks goes first. Otherwise its race with those webhooks would be hidden.
        """
        ready = [
            installer
            for installer in unstarted
            if not any(
                wait.installer in unstarted or (wait.must_finish and wait.installer in running)
                for wait in self._waits[installer]
            )
        ]
        return min(ready, key=self._count_awaited_configurations, default=None)

    def awaited_documents(self, installer: Installer) -> list[Document]:
        """Return the documents that must be healthy before the batch starts."""
        return [document for wait in self._waits[installer] for document in wait.documents]

    def _count_awaited_configurations(self, installer: Installer) -> int:
        return sum(document.ref.kind in CONFIGURATION_KINDS for document in self.awaited_documents(installer))


def _waits_of(installer: Installer, installers: Sequence[Installer]) -> Iterator[_Wait]:
    batch = installer.batch
    for other in installers[: installers.index(installer)]:
        documents = other.batch.documents
        if batch.release.prerequisites is None or other.batch.release.name == batch.release.name:
            if other.batch.stage < batch.stage:
                yield _Wait(other, documents, must_finish=True)
            continue
        for prerequisite in batch.release.prerequisites:
            if prerequisite.release != other.batch.release.name:
                continue
            refs = prerequisite.healthy_objects
            awaited = [document for document in documents if refs is None or document.ref in refs]
            yield _Wait(other, awaited, must_finish=prerequisite.is_dependency or bool(awaited))


def _waits_within_release(installer: Installer, installers: Sequence[Installer]) -> Iterator[_Wait]:
    for other in installers:
        if other.batch.release.name == installer.batch.release.name and other.batch.stage < installer.batch.stage:
            yield _Wait(other, other.batch.documents, must_finish=False)
