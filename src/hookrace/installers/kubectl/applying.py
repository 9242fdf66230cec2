"""The base class of the installers that write with the kubectl runner."""

from abc import abstractmethod
from collections.abc import Sequence

from hookrace.driver.retry import Retry
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.base import Installer
from hookrace.installers.batches import Batch
from hookrace.installers.context import InstallContext
from hookrace.installers.kubectl.kubectl_runner import DRY_RUN_FLAG, KubectlRunner, without_failed
from hookrace.manifests.manifest import Document

RETRY_SECONDS = 2
_PREREQUISITE_KINDS = ("Namespace", "CustomResourceDefinition")


class ApplyingInstaller(Installer):
    """An installer that can apply any subset of its documents. Subclasses choose the kubectl flags."""

    def __init__(self, batch: Batch, context: InstallContext) -> None:
        super().__init__(batch, context)
        self._kubectl = KubectlRunner(context)

    @abstractmethod
    def apply(self, documents: Sequence[Document], timeout: float, *extra_flags: str) -> list[ApplyError]:
        """Apply the documents once, and return an error for each that failed."""

    def restore_configurations(self, timeout: float) -> None:
        configurations = self.configurations
        self._retry_in_background(configurations, self.apply(configurations, timeout), timeout)

    def dry_run(self, timeout: float) -> list[ApplyError]:
        errors = self.apply(self.batch.documents, timeout, DRY_RUN_FLAG)
        return [error for error in errors if not error.is_transient and not error.classified.denied]

    def _retry_in_background(self, documents: Sequence[Document], errors: Sequence[ApplyError], timeout: float) -> None:
        """Record the result of a first apply, and queue a retry for the failed documents that may still succeed."""
        pending = self._record_result(documents, errors)

        def apply_pending() -> bool:
            nonlocal pending
            pending = self._record_result(pending, self.apply(pending, timeout))
            return not pending

        if pending:
            self._context.retry_queue.put(pending[0].obj, Retry(apply_pending, RETRY_SECONDS, delay_first_attempt=True))

    def _record_result(self, documents: Sequence[Document], errors: Sequence[ApplyError]) -> list[Document]:
        """Update the install's status after an apply, and return the documents to try again."""
        status = self._context.apply_status
        status.mark_applied(without_failed(documents, errors))
        # Handle Namespaces and CRDs first. If one is rejected, the objects that need it are left out too.
        ordered = sorted(errors, key=lambda error: error.document.ref.kind not in _PREREQUISITE_KINDS)
        return [error.document for error in ordered if status.should_retry(error)]
