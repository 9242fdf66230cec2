"""Defines the interface of all installers, and selects the installer for a batch."""

import itertools
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence

from hookrace.core.kube import CONFIGURATION_KINDS, ObjectRef, name_of
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.gitops.drift import Drift
from hookrace.installers.steps import Steps
from hookrace.installers.tools import TOOLS
from hookrace.manifests.deploy_tool import DeployTool
from hookrace.manifests.kinds import INITIAL_NAMESPACES
from hookrace.manifests.manifest import Document

_INSTALLER_CLASSES = {deploy_tool: name for tool in TOOLS for deploy_tool, name in tool.installers.items()}


class Installer(ABC):
    """Installs, upgrades and removes one batch (the documents that one deploy tool applies together).

    Each `timeout` is in seconds. It limits each individual wait, not the whole call.
    """

    # The tool's field manager in a server-side apply.
    field_manager = "hookrace"
    # True if the tool always takes a field over from another manager, and so never reports a conflict.
    forces_conflicts = False

    def __init__(self, batch: Batch, context: InstallContext) -> None:
        self.batch = batch
        self._context = context

    @property
    def tool(self) -> DeployTool:
        return self.batch.deploy_tool

    @abstractmethod
    def install(self, timeout: float) -> Steps[None]:
        """Install the batch. Writes that a webhook refused may still be in the retry queue when the generator ends."""

    @abstractmethod
    def install_halfway(self, timeout: float) -> None:
        """Simulate an interrupted install: stop before the first webhook configuration, and retry nothing."""

    @abstractmethod
    def restore_configurations(self, timeout: float) -> None:
        """Write only the webhook configurations, as they would appear in a backup of an install by this tool."""

    @abstractmethod
    def upgrade(self, earlier: Sequence["Installer"], timeout: float) -> list[ApplyError]:
        """Upgrade from what the `earlier` installers installed. Return the errors that made the upgrade fail."""

    @abstractmethod
    def uninstall(self, timeout: float) -> None:
        """Delete `removed_documents`. Some of the objects may still be terminating when this method returns."""

    def upgrade_halfway(self, earlier: Sequence["Installer"], timeout: float) -> list[ApplyError]:
        """Upgrade, but stop before the post-upgrade hooks if the tool has such hooks."""
        return self.upgrade(earlier, timeout)

    def roll_back(self, later: Sequence["Installer"], timeout: float) -> list[ApplyError]:
        """Undo the upgrade by the `later` installers. Return the errors that made the rollback fail."""
        return self.upgrade([self], timeout)

    def dry_run(self, timeout: float) -> list[ApplyError]:
        """Return the permanent errors from a dry run of the batch, which a real run's first failure could hide."""
        return []

    def find_drift(self) -> list[Drift]:
        """Return the live fields that the tool would revert to the values in the documents."""
        return []

    def correct_drift(self, drifts: Sequence[Drift], timeout: float) -> None:
        """Revert the drifted fields once. A subclass must implement this if its `find_drift` can report drift."""
        raise NotImplementedError

    def recreates(self, ref: ObjectRef) -> bool:
        """Return True if the tool corrects drift in this object, and so creates it again after someone deletes it."""
        return False

    def recreate(self, deleted: Collection[ObjectRef], timeout: float) -> list[ApplyError]:
        """Try once to create the objects again. A subclass must implement this if its `recreates` can be True."""
        raise NotImplementedError

    def kept_reason(self, document: Document) -> str:
        """Return why an uninstall leaves the document on the cluster, or an empty string if it is deleted."""
        return ""

    def not_pruned_reason(self, document: Document) -> str:
        """Return why the document stays on the cluster after an upgrade to a version that no longer contains it."""
        return self.kept_reason(document) or "the new version no longer contains it, and kubectl apply does not prune"

    @property
    def removed_documents(self) -> list[Document]:
        """The documents that an uninstall deletes."""
        return [
            document
            for document in self.batch.documents
            if not self._is_system_namespace(document) and not self.kept_reason(document)
        ]

    @property
    def configurations(self) -> list[Document]:
        """The webhook configurations that an install creates."""
        return [
            document for document in self.batch.documents if is_configuration(document) and document.is_in_first_install
        ]

    def _is_system_namespace(self, document: Document) -> bool:
        if document.obj["kind"] != "Namespace":
            return False
        return self._context.scope.renaming.without_prefix(name_of(document.obj)) in INITIAL_NAMESPACES


def installer_for(batch: Batch, context: InstallContext) -> Installer:
    """Return the installer for the batch's deploy tool."""
    installer_class: type[Installer] = pkgutil.resolve_name(_INSTALLER_CLASSES[batch.deploy_tool])
    return installer_class(batch, context)


def is_configuration(document: Document) -> bool:
    """Return True for a MutatingWebhookConfiguration or a ValidatingWebhookConfiguration."""
    return document.obj["kind"] in CONFIGURATION_KINDS


def before_first_configuration(documents: Iterable[Document]) -> list[Document]:
    """Return the documents that precede the first webhook configuration."""
    return list(itertools.takewhile(lambda document: not is_configuration(document), documents))
