"""Installs with `kubectl apply`, on the documents as the user wrote them."""

from collections.abc import Sequence

from hookrace.core import events
from hookrace.driver.retry import Retry
from hookrace.installers.apply_errors import ApplyError
from hookrace.installers.base import Installer, before_first_configuration
from hookrace.installers.kubectl.applying import RETRY_SECONDS, ApplyingInstaller
from hookrace.installers.kubectl.kubectl_runner import CONTROLLER_APPLY_FLAGS, without_failed
from hookrace.installers.steps import POLL_SECONDS, Steps
from hookrace.manifests.manifest import Document


class KubectlInstaller(ApplyingInstaller):
    """A client-side `kubectl apply`. It keeps the order of the files, has no hooks and prunes nothing."""

    field_manager = "kubectl"
    apply_flags: Sequence[str] = ()

    def apply(self, documents: Sequence[Document], timeout: float, *extra_flags: str) -> list[ApplyError]:
        return self._kubectl.run(["apply", *self.apply_flags, *extra_flags], documents, timeout)

    def install(self, timeout: float) -> Steps[None]:
        self._record_command()
        for run in self._kubectl.split_into_runs(self.batch.documents):
            event_count_before = len(self._context.recorder.recorded_events)
            errors = self.apply(run, timeout)
            self._record_command_failure(errors)
            self._retry_in_background(run, errors, timeout)
            self._kubectl.wait_until_effective(without_failed(run, errors), event_count_before)
        yield from ()  # This makes the method a generator, although kubectl never waits for the cluster.

    def install_halfway(self, timeout: float) -> None:
        self._record_command()
        self.apply(before_first_configuration(self.batch.documents), timeout)

    def upgrade(self, earlier: Sequence[Installer], timeout: float) -> list[ApplyError]:
        self._record_command()
        errors = self.apply(self.batch.documents, timeout)
        self._record_command_failure(errors)

        def needs_no_retry() -> bool:
            return not errors or not all(error.is_transient for error in errors)

        def apply_failed_documents() -> bool:
            nonlocal errors
            errors = self.apply([error.document for error in errors], timeout)
            return needs_no_retry()

        if not needs_no_retry():
            retry = Retry(apply_failed_documents, RETRY_SECONDS, delay_first_attempt=True)
            self._context.waiter.holds_within(timeout, retry.poll, poll=POLL_SECONDS)
        return [error for error in errors if not error.is_transient] or errors

    def uninstall(self, timeout: float) -> None:
        self._kubectl.delete(self.removed_documents, timeout)

    def _record_command(self) -> None:
        self._context.recorder.add(events.Action(text=" ".join(["kubectl apply", *self.apply_flags])))

    def _record_command_failure(self, errors: Sequence[ApplyError]) -> None:
        """Record that the user's own `kubectl apply` would exit with status 1, as it does if any object fails.

        hookrace splits the apply into several kubectl runs and waits between them, but that does not cause the
        failure. Even within a single run, a new webhook configuration already intercepts the next object.
        """
        if self.batch.is_one_kubectl_apply:
            for error in errors:
                self._context.apply_status.record_tool_failure("kubectl apply", error)


class ServerSideInstaller(KubectlInstaller):
    """`kubectl apply --server-side`."""

    apply_flags: Sequence[str] = ("--server-side",)


class ControllerApplyInstaller(KubectlInstaller):
    """Applies objects in the order of their files, as a controller would: server-side, with --force-conflicts."""

    apply_flags: Sequence[str] = CONTROLLER_APPLY_FLAGS
