"""Collects the outcomes from the scheduler's threads, delivers one for each variant, and shows the progress."""

import threading
from collections.abc import Callable, Sequence

from hookrace.analysis import stalls
from hookrace.cluster.settings import ClusterSettings
from hookrace.core import clock, progress, stop
from hookrace.core.errors import Interrupted, RejectedInput
from hookrace.core.result import Outcome, Span
from hookrace.install.model import Install
from hookrace.privacy.redaction import redacted_text
from hookrace.runner.variant_run import VariantRun, error_outcome, skipped_outcome
from hookrace.runner.variants import Variant


class OutcomeCollector:
    """Delivers outcomes one at a time.

    If a node stall invalidated a first attempt, its outcome is dropped for a retry.
    """

    def __init__(
        self, settings: ClusterSettings, on_span: Callable[[Span], None], on_outcome: Callable[[Outcome], None]
    ) -> None:
        self._settings = settings
        self._on_span = on_span
        self._on_outcome = on_outcome
        self._lock = threading.Lock()
        self._running: set[VariantRun] = set()
        self._first_stalls: dict[str, str] = {}  # the summary of the stall, by the id of the variant
        # By install. The key None is the built-in sample webhook.
        self._rejections: dict[Install | None, RejectedInput] = {}
        self._expected = 0
        self._delivered = 0
        self._any_interrupted = False
        self._shows_bar = False
        self._last_line_at = clock.monotonic()

    @property
    def is_complete(self) -> bool:
        """True if every variant has an outcome, and no variant was interrupted."""
        return self._delivered >= self._expected and not self._any_interrupted

    def begin(self, to_run: Sequence[Variant], skipped: Sequence[Variant]) -> None:
        """Deliver the skipped variants at once. They do not count in the progress."""
        for variant in skipped:
            self._on_outcome(skipped_outcome(variant, self._settings, variant.skip_reason))
        self._expected = len(to_run)
        progress.mark_waiting([variant.id for variant in to_run])

    def run_and_collect(self, run: VariantRun, cluster_will_be_reused: Callable[[], bool] = lambda: False) -> None:
        stop.raise_if_requested()
        self._running.add(run)
        progress.set_state(run.variant.id, "running")
        self._collect(run, run.run(cluster_will_be_reused))

    def conclude_running(self, interrupt: Interrupted) -> None:
        """Deliver the running variants as interrupted, without waiting for their threads."""
        for run in list(self._running):
            self._collect(run, run.conclude(interrupt))

    def skip(self, variants: Sequence[Variant], reason: str) -> None:
        with self._lock:
            for variant in variants:
                self._deliver(skipped_outcome(variant, self._settings, reason))

    def fail_if_install_was_rejected(self, variant: Variant) -> bool:
        """If the API server has rejected the variant's install before, deliver the same error and return True."""
        with self._lock:
            rejection = self._rejections.get(variant.loaded_install)
            if rejection:
                self._deliver(error_outcome(variant, self._settings, rejection))
            return rejection is not None

    def has_stalled(self, variant: Variant) -> bool:
        return variant.id in self._first_stalls

    def show_progress_bar(self) -> None:
        self._shows_bar = True
        progress.say(progress.bar(0, self._expected))

    def remind_if_silent(self) -> None:
        """Show that the run is alive if no variant has ended for a while."""
        if clock.monotonic() - self._last_line_at > progress.REMINDER_SECONDS:
            running = [run.variant.id for run in list(self._running)]
            if running:
                self._say(f"still running: {min(running)}" + (f" and {len(running) - 1} more" if running[1:] else ""))

    def _collect(self, run: VariantRun, outcome: Outcome) -> None:
        with self._lock:
            if run not in self._running:  # After an interrupt, two threads may collect the same run.
                return
            self._running.remove(run)
            self._on_span(run.span)
            if outcome.cause and outcome.cause.id == stalls.STALL_CAUSE_ID and not self.has_stalled(run.variant):
                self._first_stalls[outcome.id] = outcome.cause.summary
                progress.set_state(outcome.id, "waiting")
                progress.say(f"{outcome.id} will run again. {redacted_text(outcome.cause.summary, [outcome])}")
                return
            outcome.ran_again = self._first_stalls.get(outcome.id)
            self._any_interrupted |= outcome.verdict == "error" and stop.requested.is_set()
            self._deliver(outcome)
            self._say(f"{outcome.id}: {_summary(outcome, run.variant)}")
            if outcome.rejected_input:
                rejection = RejectedInput(redacted_text(outcome.rejected_input, [outcome]))
                self._rejections[run.variant.loaded_install] = rejection

    def _deliver(self, outcome: Outcome) -> None:
        self._delivered += 1
        progress.set_state(outcome.id, "done")
        self._on_outcome(outcome)

    def _say(self, text: str) -> None:
        self._last_line_at = clock.monotonic()
        if self._shows_bar:
            position = progress.bar(self._delivered, self._expected)
        else:
            position = f"[{self._delivered}/{self._expected}]"
        progress.say(f"{position} {text}", routine=True)


def _summary(outcome: Outcome, variant: Variant) -> str:
    if outcome.skipped:
        return f"skipped, because {redacted_text(outcome.skipped, [outcome])}"
    if variant.judges_the_install and outcome.verdict != "error":  # A check reports findings, and not verdicts.
        return f"done, {outcome.seconds} s"
    cause = f" ({outcome.cause.id})" if outcome.cause else ""
    return f"{outcome.verdict}{cause}, {outcome.seconds} s"
