"""Waits until the API server can call an install's webhooks successfully."""

from collections.abc import Sequence
from dataclasses import replace

from hookrace.core import clock, events
from hookrace.core.error_classifier import ERRORS_BEFORE_ARRIVAL, WRONG_ANSWER_ERRORS, CallError, classify_error
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.install.probes import Probe
from hookrace.lab.probing.issued_names import webhooks_with_a_wrong_name
from hookrace.lab.probing.probe_confirmation import ProbeConfirmation
from hookrace.lab.probing.prober import Prober
from hookrace.lab.probing.webhook_status import WebhookStatus
from hookrace.lab.servers.startup_failures import StartupFailures
from hookrace.recording.recorder import Recorder

# How long to retry a failing webhook before continuing without it. A real server may always fail on an object that
# hookrace generated, and that must not prevent the other webhooks from being tested.
PATIENCE_SECONDS = 20
# The last seconds of a timeout are reserved for confirming the webhooks that do answer.
_RESERVED_SECONDS = 10


class AnswerWait:
    """Waits for webhooks to answer test requests (probes).

    The first wait also confirms which webhooks each probe reaches. Later waits send only the confirmed probes.
    """

    def __init__(
        self,
        recorder: Recorder,
        waiter: Waiter,
        install: Install,
        prober: Prober,
        confirmation: ProbeConfirmation,
        status: WebhookStatus,
        failures: StartupFailures,
    ) -> None:
        self._recorder = recorder
        self._waiter = waiter
        self._install = install
        self._prober = prober
        self._confirmation = confirmation
        self._status = status
        self._failures = failures
        self._tried_labels: set[str] = set()
        self._events_at_last_answer: int | None = None

    def wait(
        self, probes: Sequence[Probe], timeout: float | None, patience: float | None, *, needs_an_answer: bool = True
    ) -> None:
        """Wait until the probes succeed. After `patience` seconds, a webhook that still fails is left untested.

        A real server that cannot be reached gets nearly the whole timeout, because it may be waiting for a leader
        election Lease. With `needs_an_answer`, the wait fails if no webhook answers at all.
        """
        began = clock.monotonic()
        probes = self._without_broken_webhooks(probes)
        targets = {key for probe in probes for key in probe.target_webhook_keys}

        def is_within_patience() -> bool:
            if patience is None:
                return True
            all_have_a_wrong_name = bool(targets) and targets <= self._webhooks_with_wrong_certificate_name()
            return clock.monotonic() - began < patience and not all_have_a_wrong_name

        def is_worth_waiting_for(error: str) -> bool:
            has_time = clock.monotonic() - began < (timeout or 0) - _RESERVED_SECONDS
            return self._may_succeed_later(error, needs_an_answer=needs_an_answer, has_time=has_time)

        def are_answering() -> bool:
            within_patience, untried = is_within_patience(), self._untried(probes)
            # Confirming probes is slow, so it starts only once the simple CREATE requests succeed.
            if within_patience and any(self._prober.call_fails(probe) for probe in untried if probe.is_creation):
                return False
            errors = self._confirmation.confirm(untried)
            if errors and (within_patience or any(map(is_worth_waiting_for, errors))):
                return False
            self._tried_labels.update(probe.label for probe in untried)
            return bool(untried) or self._prober.all_answer()

        abort_if = self._failures.abort_check(timeout)
        what = "the webhooks to answer"
        self._waiter.wait(are_answering, timeout, what=what, reason="answer", poll=0.5, abort_if=abort_if)
        self._events_at_last_answer = len(self._recorder.recorded_events)

    def webhooks_still_answer(self) -> bool:
        """Return True if the webhooks answer. No probe is sent if nothing has happened since the last wait ended."""
        if self._events_at_last_answer is not None:
            since = self._recorder.recorded_events[self._events_at_last_answer :]
            if not any(event.bad or isinstance(event, events.Action) for event in since):
                return True
        return self._prober.all_answer()

    def _untried(self, probes: Sequence[Probe]) -> list[Probe]:
        tried = self._tried_labels | {probe.label for probe in self._status.usable_probes}
        return [probe for probe in probes if probe.label not in tried]

    def _without_broken_webhooks(self, probes: Sequence[Probe]) -> list[Probe]:
        """Remove broken webhooks from each probe's targets, and drop probes that target only broken webhooks."""
        remaining = []
        for probe in probes:
            working = [key for key in probe.target_webhook_keys if key not in self._status.broken_keys]
            if working or not probe.target_webhook_keys:
                remaining.append(replace(probe, target_webhook_keys=working))
        return remaining

    def _may_succeed_later(self, error: str, *, needs_an_answer: bool, has_time: bool) -> bool:
        """Return True if a failed call is worth retrying even after `patience` seconds have passed."""
        call_error, failing = classify_error(error).call_error, self._install.webhooks_named_in(error)
        if call_error is CallError.CERTIFICATE_WRONG_NAME and failing & self._webhooks_with_wrong_certificate_name():
            return False
        if needs_an_answer and not self._status.confirmed_probes and call_error not in WRONG_ANSWER_ERRORS:
            return True
        is_real = any(
            server.runs_real_image and failing.intersection(server.webhook_keys) for server in self._install.servers
        )
        return is_real and call_error in ERRORS_BEFORE_ARRIVAL and has_time

    def _webhooks_with_wrong_certificate_name(self) -> set[str]:
        return webhooks_with_a_wrong_name(self._recorder, self._install)
