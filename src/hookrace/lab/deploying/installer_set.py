"""The installers of an install's releases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from hookrace.core.kube import Object, ObjectRef
from hookrace.installers.base import Installer
from hookrace.installers.direct.installer import DirectInstaller
from hookrace.manifests.manifest import Document


@dataclass(frozen=True)
class InstallerSet:
    """One installer for each batch of documents, in install order."""

    all: Sequence[Installer]
    direct: DirectInstaller  # writes straight to the API server: prerequisites, and the phases of an ordering
    focus: str  # the release that is stopped, upgraded and uninstalled. If it is empty, all releases are

    def without_tools(self) -> Self:
        """Return the set for an install that is written directly, and that no deploy tool knows of."""
        return replace(self, all=[self.direct])

    @property
    def in_focus(self) -> list[Installer]:
        return [installer for installer in self.all if self.focus in ("", installer.batch.release.name)]

    @property
    def documents_out_of_focus(self) -> list[Document]:
        in_focus = self.in_focus
        others = [installer for installer in self.all if installer not in in_focus]
        return [document for installer in others for document in installer.batch.documents]

    @property
    def removed_documents(self) -> list[Document]:
        """The documents that an uninstall deletes."""
        return [document for installer in self.in_focus for document in installer.removed_documents]

    @property
    def kept_reasons(self) -> dict[ObjectRef, str]:
        """Why an uninstall leaves each of the documents that it does not delete."""
        reasons: dict[ObjectRef, str] = {}
        for installer in self.in_focus:
            reasons |= {document.ref: installer.kept_reason(document) for document in installer.batch.documents}
        removed = {document.ref for document in self.removed_documents}
        return {ref: reason for ref, reason in reasons.items() if reason and ref not in removed}

    def installer_of(self, configuration: Object) -> Installer:
        """Return the first installer that writes this webhook configuration."""
        for installer in self.all:
            if any(document.ref == ObjectRef.of(configuration) for document in installer.configurations):
                return installer
        return self.direct
