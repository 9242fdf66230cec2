"""Runs one variant on one cluster: creates a Lab, calls the scenario, and derives a verdict from the timeline.

The outcomes from this module are not redacted yet. They carry the secret values that the later redaction removes.
"""

import threading
from collections.abc import Callable
from contextlib import suppress

from hookrace.analysis.judge import judge, never_came_up
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock, events, stop
from hookrace.core.errors import (
    HookraceError,
    Interrupted,
    MachineError,
    NotInstallable,
    RejectedInput,
    describe_internal_error,
)
from hookrace.core.result import Outcome, Span
from hookrace.core.scenario_spec.scenario import where_raised
from hookrace.core.timeline import Timeline
from hookrace.driver.scenario_errors import ScenarioHung, ScenarioSkipped, WaitFailed
from hookrace.lab.deploying.slow_leases import LeaseSharing, SlowLease
from hookrace.lab.handover import Handover
from hookrace.lab.lifecycle import LabLifecycle
from hookrace.privacy.redaction import UnredactedOutcome
from hookrace.recording import cluster_dump
from hookrace.recording.observer import Observer
from hookrace.runner.variants import Variant

_SUPERVISION_SECONDS = 0.2
_SHORTEST_REPORTED_WAIT_SECONDS = 0.5


class VariantRun:
    """One attempt at a variant. Afterwards, the scheduler reads `handover` and `install_never_came_up`."""

    def __init__(
        self,
        variant: Variant,
        observer: Observer,
        settings: ClusterSettings,
        run_id: str,
        inherited: Handover | None = None,
        slow_leases: dict[str, SlowLease] | None = None,
    ) -> None:
        """`inherited` is the `handover` of the variant that ran on this exclusive cluster before.

        The variants of one check share `slow_leases`.
        """
        self.variant = variant
        self.handover: Handover | None = None  # The running install, if the next variant can reuse it.
        self.install_never_came_up = False
        self._observer = observer
        self._settings = settings
        self._slow_leases = slow_leases
        self._lifecycle = LabLifecycle(
            observer, settings, run_id, has_cluster_to_itself=variant.needs_own_cluster, inherited=inherited
        )
        self._started = clock.monotonic()
        self._started_at = clock.now()
        self._is_in_scenario = False
        self._skip_reason: str | None = None
        self._prepared_handover: Handover | None = None
        self._failure: BaseException | None = None
        self._outcome: Outcome | None = None
        self._outcome_lock = threading.Lock()

    def run(self, cluster_will_be_reused: Callable[[], bool]) -> Outcome:
        """Run the scenario in a thread of its own, so that a scenario which never returns can be abandoned.

        Preparing a handover takes time, so it is done only if `cluster_will_be_reused()` when the scenario ends.
        """
        ended = threading.Event()
        threading.Thread(target=self._drive, args=(cluster_will_be_reused, ended), name="scenario", daemon=True).start()
        try:
            while not ended.is_set():
                stop.raise_if_requested()
                self._observer.health.raise_if_failed()
                if self._is_in_scenario:
                    self._lifecycle.raise_if_scenario_hangs()
                clock.wait(ended, _SUPERVISION_SECONDS)
            outcome = self.conclude(self._failure)
        except HookraceError as error:
            outcome = self.conclude(error)
        self.install_never_came_up = never_came_up(outcome)
        if outcome.verdict != "error":
            self.handover = self._prepared_handover
        return outcome

    def conclude(self, failure: BaseException | None) -> Outcome:
        """Close the Lab and derive the outcome from its timeline. Later calls return the same outcome."""
        with self._outcome_lock:
            if self._outcome is None:
                self._lifecycle.close()
                try:
                    self._outcome = self._judge(failure)
                except Exception as error:
                    message = f"hookrace failed while judging the timeline: {describe_internal_error(error)}"
                    self._outcome = error_outcome(self.variant, self._settings, MachineError(message))
            return self._outcome

    @property
    def span(self) -> Span:
        """How long the run has taken, and what it waited for."""
        waits = {
            what: round(seconds, 1)
            for what, seconds in self._lifecycle.seconds_waited.items()
            if seconds >= _SHORTEST_REPORTED_WAIT_SECONDS
        }
        return Span(name=self.variant.id, start=self._started, seconds=clock.monotonic() - self._started, waits=waits)

    @property
    def left_finalizers(self) -> bool:
        return self._lifecycle.left_finalizers

    def clean_up(self) -> None:
        """Delete the variant's workloads and webhooks from a shared cluster."""
        if not self._observer.health.failure:
            with suppress(MachineError):
                self._lifecycle.clean_up()

    def _drive(self, cluster_will_be_reused: Callable[[], bool], ended: threading.Event) -> None:
        try:
            met_its_deadlines = self._call_scenario()
            can_hand_over = self.variant.needs_own_cluster and self.variant.scenario.leaves == "installed"
            has_successor = met_its_deadlines and can_hand_over and cluster_will_be_reused()
            if self.variant.judges_the_install:
                self._lifecycle.record_untested_configurations(is_last_on_cluster=not has_successor)
            if has_successor:
                self._prepared_handover = self._lifecycle.hand_over()
            self._lifecycle.finish_recording()
        except BaseException as error:  # sys.exit and pytest.fail raise errors that are not an Exception.
            self._failure = error
        finally:
            ended.set()

    def _call_scenario(self) -> bool:
        """Run the scenario. Return False if it ended by missing a deadline, which the timeline records."""
        lab = self._lifecycle.open()
        if self.variant.judges_the_install and self._slow_leases is not None:
            self._lifecycle.share_slow_leases(LeaseSharing(self.variant.id, self._slow_leases))
        self._is_in_scenario = True
        try:
            self.variant.scenario(lab, **self.variant.arguments())
            lab.wait_for_rollouts()
        except WaitFailed:
            return False
        except ScenarioSkipped as skip:
            self._skip_reason = str(skip)
        finally:
            self._is_in_scenario = False
        return True

    def _judge(self, failure: BaseException | None) -> Outcome:
        recorder = self._lifecycle.recorder
        original_names = self._lifecycle.renaming.without_prefix
        files = {original_names(name): original_names(text) for name, text in cluster_dump.files(recorder).items()}
        if isinstance(failure, MachineError):
            files |= self._observer.health.node_logs()
        if failure:
            self._record_failure(failure)
        recorder.add(*self._observer.stalls_since(self._started_at))
        outcome = judge(self._lifecycle.timeline())
        seconds = round(clock.monotonic() - self._started, 1)
        details = {"files": files, "skipped": self._skip_reason, "seconds": seconds}
        outcome = outcome.model_copy(update=self.variant.outcome_fields(self._settings) | details)
        return UnredactedOutcome.of(outcome, cluster_dump.private_values(recorder) | self.variant.private_values)

    def _record_failure(self, failure: BaseException) -> None:
        if isinstance(failure, NotInstallable) and self.variant.judges_the_install:
            self._lifecycle.record_rejection()
        else:
            of_the_machine = isinstance(failure, MachineError | ScenarioHung) and not self._observer.health.failure
            self._lifecycle.recorder.add(_harness_error(failure, self.variant, of_the_machine=of_the_machine))


def error_outcome(variant: Variant, settings: ClusterSettings, failure: HookraceError) -> Outcome:
    """Return the outcome of a variant that could not run because of a failure."""
    event = _harness_error(failure, variant).model_copy(update={"t": 0.0, "index": 0})
    outcome = judge(Timeline([event])).model_copy(update=variant.outcome_fields(settings))
    return UnredactedOutcome.of(outcome, variant.private_values)


def skipped_outcome(variant: Variant, settings: ClusterSettings, reason: str | None) -> Outcome:
    return judge(Timeline()).model_copy(update=variant.outcome_fields(settings) | {"skipped": reason})


def _harness_error(failure: BaseException, variant: Variant, *, of_the_machine: bool = False) -> events.HarnessError:
    if isinstance(failure, MachineError | Interrupted | RejectedInput | ScenarioHung):
        text = str(failure)
    else:  # The scenario's own code is at fault, so include the file and line.
        exception_type = "" if isinstance(failure, HookraceError) else f"{type(failure).__name__}: "
        text = f"{where_raised(failure, variant.scenario.file)}: {exception_type}{failure}"
    return events.HarnessError(
        lane="cluster",
        text=text,
        bad=True,
        interrupted=isinstance(failure, Interrupted),
        bad_input=isinstance(failure, RejectedInput),
        of_the_machine=of_the_machine,
    )
