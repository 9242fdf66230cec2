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
    """One installer for each batch, in install order. A batch is the set of objects that one tool applies at a time."""

    all: Sequence[Installer]
    # Writes directly to the API server, without a deploy tool. Used for prerequisites and for ordered installs.
    direct_installer: DirectInstaller
    # The name of the release under test, which is stopped, upgraded and uninstalled. Empty means all releases.
    targeted_release: str

    def without_tools(self) -> Self:
        """Return a copy that writes every object directly to the API server, without any deploy tool."""
        return replace(self, all=[self.direct_installer])

    @property
    def targeted_installers(self) -> list[Installer]:
        """The installers of the release under test."""
        return [installer for installer in self.all if self.targeted_release in ("", installer.batch.release.name)]

    @property
    def documents_of_other_releases(self) -> list[Document]:
        """The documents of all releases other than the release under test."""
        in_focus = self.targeted_installers
        others = [installer for installer in self.all if installer not in in_focus]
        return [document for installer in others for document in installer.batch.documents]

    @property
    def removed_documents(self) -> list[Document]:
        """The documents that an uninstall deletes."""
        return [document for installer in self.targeted_installers for document in installer.removed_documents]

    @property
    def kept_reasons(self) -> dict[ObjectRef, str]:
        """For each document that an uninstall does not delete, the reason why it is kept."""
        reasons: dict[ObjectRef, str] = {}
        for installer in self.targeted_installers:
            reasons |= {document.ref: installer.kept_reason(document) for document in installer.batch.documents}
        removed = {document.ref for document in self.removed_documents}
        return {ref: reason for ref, reason in reasons.items() if reason and ref not in removed}

    def installer_of(self, configuration: Object) -> Installer:
        """Return the first installer that writes this webhook configuration."""
        for installer in self.all:
            if any(document.ref == ObjectRef.of(configuration) for document in installer.configurations):
                return installer
        return self.direct_installer
