"""Waits for an install's Jobs, and ends the run if a Job that runs its real command keeps failing."""

from hookrace.core import events
from hookrace.core.errors import NotInstallable
from hookrace.core.kube import Object, describe, dig, has_condition
from hookrace.driver.connection import Connection
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.installers.apply_status import rejection_of
from hookrace.installers.job_failures import JobFailures
from hookrace.recording.recorder import Recorder

# With the kubelet's backoff, a container's third exit comes after about 15 s.
_FAILED_EXITS = 3
_FAILED_EXITS_AT_THE_TIMEOUT = 2
_TIMEOUT_SECONDS = 45


class InstallJobs:
    """The install's ordinary Jobs. Hook Jobs are excluded, because the deploy tool runs and awaits them."""

    def __init__(
        self, connection: Connection, recorder: Recorder, waiter: Waiter, install: Install, failures: JobFailures
    ) -> None:
        self._connection = connection
        self._recorder = recorder
        self._waiter = waiter
        self._failures = failures
        workloads = {stand_in.workload.ref: stand_in.workload for stand_in in install.plan.stand_ins}
        self._jobs = [job.obj for job in workloads.values() if job.obj["kind"] == "Job" and not job.hooks]

    def raise_if_failing(self, exits: int = _FAILED_EXITS, *, may_wait: bool = True) -> None:
        """Record a rejection and raise NotInstallable if a Job's container has failed this many times in a row."""
        if failure := self._failures.find_failing(exits, may_wait=may_wait):
            rejection = rejection_of(failure.document, failure.message, by="its own container")
            self._recorder.add(rejection)
            raise NotInstallable(f"{rejection.text}. Fix the Job, and run hookrace again.")

    def wait_until_ended(self) -> None:
        """Wait up to 45 s for the Jobs to finish. A Job that is still running after that is not a failure."""

        def have_ended() -> bool:
            self.raise_if_failing()
            jobs = self._live_jobs()
            if any(has_condition(job, "Failed") for job in jobs):
                self.raise_if_failing(exits=1)
            return all(map(_has_ended, jobs))

        if not self._waiter.holds_within(_TIMEOUT_SECONDS, have_ended, poll=0.3):
            # A Job waits 10, 20 and 40 s between pods, so a Job that always fails may not have failed three times yet.
            # Accept fewer failures as proof.
            self.raise_if_failing(_FAILED_EXITS_AT_THE_TIMEOUT, may_wait=False)

    def delete_expiring(self) -> None:
        """Delete finished Jobs that set ttlSecondsAfterFinished. In practice, they expire long before an upgrade."""
        for job in self._live_jobs():
            if _has_ended(job) and dig(job, "spec", "ttlSecondsAfterFinished") is not None:
                self._recorder.add(
                    events.Action(
                        text=f"{describe(job)} is deleted, to simulate the expiry of its ttlSecondsAfterFinished"
                    )
                )
                self._connection.diagnostic_api.delete(job)

    def _live_jobs(self) -> list[Object]:
        return list(filter(None, map(self._connection.api.find, self._jobs)))


def _has_ended(job: Object) -> bool:
    return any(has_condition(job, condition) for condition in ("Complete", "Failed", "Suspended"))
