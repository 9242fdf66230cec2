"""The base class for simulated GitOps controllers. They write to the cluster with the real kubectl."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from hookrace.cluster.api import RequestRefused
from hookrace.core import clock, events
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig
from hookrace.driver.retry import Retry
from hookrace.driver.scenario_errors import WaitFailed
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.apply_status import location_of
from hookrace.installers.base import Installer, before_first_configuration
from hookrace.installers.context import InstallContext
from hookrace.installers.gitops.drift import Drift, drift_of, with_ignored_fields_from
from hookrace.installers.gitops.sync_policy import SyncPolicy
from hookrace.installers.kubectl.applying import RETRY_SECONDS, ApplyingInstaller
from hookrace.installers.kubectl.kubectl_runner import without_failed
from hookrace.installers.steps import Steps, YieldReason, poll_until, run_to_completion
from hookrace.installers.webhook_servers import STANDSTILL_SECONDS
from hookrace.manifests.deploy_tool import DeployTool
from hookrace.manifests.manifest import Document

# hookrace checks for drift only in objects that a webhook depends on: these kinds, the server's workload, and CRDs with
# a conversion webhook.
_KINDS_WATCHED_FOR_DRIFT = (*CONFIGURATION_KINDS, "APIService", "Secret", "Service")

ApplyAttempt = Callable[[Sequence[Document], float], list[ApplyError]]


class _UpgradeFailed(Exception):
    """Aborts the sync of an upgrade when it meets errors that a retry cannot fix."""

    def __init__(self, errors: list[ApplyError]) -> None:
        super().__init__()
        self.errors = errors


class GitOpsInstaller(ApplyingInstaller):
    """A simulated controller. It performs both installs and upgrades as a sync, and retries a sync that fails."""

    forces_conflicts = True
    _is_upgrading = False

    @abstractmethod
    def _sync(self, to_prune: Sequence[Document], timeout: float) -> Steps[None]:
        """Apply the batch in the controller's order, and delete the documents to prune."""

    @abstractmethod
    def _in_sync_order(self, documents: Sequence[Document]) -> list[Document]:
        """Return the documents in the order in which a sync applies them."""

    @property
    def _policy(self) -> SyncPolicy:
        """The release's sync policy.

        If --tool selected the controller, the default is to prune and to correct drift.
        """
        return self.batch.release.sync_policy or SyncPolicy()

    def _may_prune(self, document: Document) -> bool:
        return self._policy.prunes and not document.hooks

    def _desired_documents(self) -> list[Document]:
        """Return the documents that the controller keeps in sync, in the form in which it compares them."""
        return [document for document in self.batch.documents if not document.hooks]

    def install(self, timeout: float) -> Steps[None]:
        self._record_action("syncs")
        yield from self._sync([], timeout)

    def install_halfway(self, timeout: float) -> None:
        self._record_action("syncs")
        installed = [document for document in self.batch.documents if document.is_in_first_install]
        self.apply(before_first_configuration(self._in_sync_order(installed)), timeout)

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        self._record_action("syncs")
        to_prune: list[Document] = []
        for installer in earlier:
            if type(installer) is type(self):  # A controller prunes only what it applied itself.
                dropped = [
                    document
                    for document in installer.batch.documents
                    if not self._context.apply_status.includes(document)
                ]
                to_prune += filter(self._may_prune, dropped)
        self._is_upgrading = True
        try:
            run_to_completion(self._sync(to_prune, timeout), self._context.waiter)
        except _UpgradeFailed as failure:
            return failure.errors
        return []

    def find_drift(self) -> list[Drift]:
        if not self._policy.corrects_drift:
            return []
        drifts: list[Drift] = []
        for document in filter(self._is_watched_for_drift, self._desired_documents()):
            if live := self._find_live(document):
                drifts += drift_of(document, live, self._policy)
        return drifts

    def correct_drift(self, drifts: Sequence[Drift], timeout: float) -> None:
        drifted = {drift.document.ref: drift.document for drift in drifts}
        self.apply(list(drifted.values()), timeout)

    def recreates(self, ref: ObjectRef) -> bool:
        return self._policy.corrects_drift and any(document.ref == ref for document in self._desired_documents())

    def recreate(self, deleted: Collection[ObjectRef], timeout: float) -> list[ApplyError]:
        return self.apply([document for document in self._desired_documents() if document.ref in deleted], timeout)

    def not_pruned_reason(self, document: Document) -> str:
        return f"the new version no longer contains it, and {self.tool.display_name} does not prune it"

    def _is_watched_for_drift(self, document: Document) -> bool:
        obj = document.obj
        if obj["kind"] == "CustomResourceDefinition":
            return bool(dig(obj, "spec", "conversion", "webhook"))
        return obj["kind"] in _KINDS_WATCHED_FOR_DRIFT or self._context.servers.includes(obj)

    def _record_action(self, verb: str) -> None:
        text = f"the stand-in for {self.tool.display_name} {verb} {self.batch.release.name}"
        self._context.recorder.add(events.Action(text=text.strip()))

    def _find_live(self, document: Document) -> Object | None:
        """Return the live object. Return None if it is absent, or unreadable because its conversion webhook is down."""
        try:
            return self._context.connection.api.find(document.obj)
        except RequestRefused:
            return None

    def _with_ignored_fields_kept(self, document: Document) -> Document:
        """Return the document with the live values of the fields that the policy ignores."""
        live = self._find_live(document) if self._policy.ignore_rules else None
        if not live:
            return document
        return document.with_obj(with_ignored_fields_from(live, document.obj, self._policy))

    def _apply_and_wait_until_effective(self, documents: Sequence[Document], timeout: float) -> list[ApplyError]:
        """Apply the documents once, waiting for each webhook configuration and server to take effect along the way."""
        all_errors: list[ApplyError] = []
        for group in self._kubectl.split_into_runs(documents):
            event_count_before = len(self._context.recorder.recorded_events)
            errors = self.apply(group, timeout)
            applied = without_failed(group, errors)
            self._context.apply_status.mark_applied(applied)
            self._kubectl.wait_until_effective(applied, event_count_before)
            all_errors += errors
        return all_errors

    def _retry_until_applied(
        self, attempt: ApplyAttempt, documents: Sequence[Document], step_name: str, timeout: float
    ) -> Steps[None]:
        """Call `attempt` on the documents until it returns no error. Raise WaitFailed if the sync stalls."""
        started_at = clock.now()

        def try_once() -> bool:
            errors = self._retryable_errors_of(attempt, documents, timeout)
            if errors and is_stalled(self._context, started_at, timeout):
                raise sync_stalled(self._context, self.tool, step_name, errors[0].document, errors[0].message)
            return not errors

        retry = Retry(try_once, RETRY_SECONDS)
        while not retry.poll():
            yield YieldReason.WAITING

    def _retryable_errors_of(
        self, attempt: ApplyAttempt, documents: Sequence[Document], timeout: float
    ) -> list[ApplyError]:
        """Call `attempt` on the documents that are not left out, and return the errors that a retry may fix."""
        rejected = () if self._is_upgrading else self._context.apply_status.rejected_documents
        while True:
            errors = attempt([document for document in documents if document.ref not in rejected], timeout)
            retryable = self._retryable_errors(errors)
            # If every failed document was left out, retry at once, because those documents may have prevented the
            # remaining documents from being applied.
            if retryable or not errors:
                return retryable

    def _retryable_errors(self, errors: Sequence[ApplyError]) -> list[ApplyError]:
        """Return the errors that a retry may fix.

        A permanent error fails an upgrade. During an install, the rejected document is left out and the sync continues.
        """
        if not self._is_upgrading:
            return [error for error in errors if self._context.apply_status.should_retry(error)]
        if permanent_errors := [error for error in errors if not error.is_transient]:
            raise _UpgradeFailed(permanent_errors)
        return list(errors)

    def _delete_until_gone(self, documents: Sequence[Document], timeout: float) -> Steps[bool]:
        """Delete the documents, retrying if a webhook refuses. Return True if all are gone within the timeout."""
        remaining = list(documents)

        def delete_remaining() -> bool:
            nonlocal remaining
            for document in remaining:
                with suppress(RequestRefused):  # The refusal is recorded from the audit log.
                    self._context.connection.api.delete(document.obj)
            remaining = [document for document in remaining if self._find_live(document)]
            return not remaining

        return (yield from poll_until(delete_remaining, timeout))


def is_stalled(context: InstallContext, started_at: float, timeout: float) -> bool:
    """Return True if it is pointless to go on with a wait that began at `started_at`."""
    return clock.now() - started_at > timeout or context.servers.is_at_a_standstill(started_at)


def sync_stalled(context: InstallContext, tool: DeployTool, step_name: str, document: Document, why: str) -> WaitFailed:
    """Record that a controller cannot get past a step because of one document, and return the exception to raise."""
    program = tool.display_name
    text = f"{program} does not get past {step_name} because of {describe(document.obj)}: {why}"
    context.recorder.add(
        events.SyncStalled(text=text, bad=True, program=program, where=step_name, error=why, **location_of(document))
    )
    return context.waiter.record_failed_wait(
        text, reason=events.GITOPS_SYNC_STALLED, about=document.obj, waited=STANDSTILL_SECONDS
    )
